package console

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/google/uuid"

	"example.com/onceward/worker/admin"
)

// request is one exchange with a browser.
type request struct {
	*http.Request
	visitor
	w       http.ResponseWriter
	console *Console
}

// handler answers a request, or returns an error before it has written anything.
type handler func(*request) error

// refusal is an error with its own HTTP status.
type refusal struct {
	status  int
	message string
}

func (e refusal) Error() string { return e.message }

func (c *Console) handle(h handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, httpRequest *http.Request) {
		r := &request{Request: httpRequest, w: w, console: c}
		err := r.readForm()
		if err == nil {
			err = h(r)
		}
		if err == nil || r.Context().Err() != nil {
			return
		}
		status := statusOf(err)
		if status == http.StatusInternalServerError {
			c.Logger.Error("a console request failed", "route", r.Pattern, "error", err)
		}
		if err := r.render(status, "problem", problem{status, err.Error()}); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	})
}

type problem struct {
	Status  int
	Message string
}

// readForm refuses a form that it cannot read whole: a filter or an id that is lost would widen an action.
func (r *request) readForm() error {
	if r.ContentLength != 0 && !strings.HasPrefix(r.Header.Get("Content-Type"), "application/x-www-form-urlencoded") {
		return refusal{http.StatusUnsupportedMediaType, "The request must be a URL-encoded form."}
	}
	err := r.ParseForm()
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return refusal{http.StatusRequestEntityTooLarge, "The form is too large for the console. Use the command line."}
	} else if err != nil {
		return admin.InputError("the request cannot be read: " + err.Error())
	}
	return nil
}

func statusOf(err error) int {
	refused, isRefusal := errors.AsType[refusal](err)
	_, isInput := errors.AsType[admin.InputError](err)
	switch {
	case isRefusal:
		return refused.status
	case errors.Is(err, admin.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, admin.ErrChanged):
		return http.StatusConflict
	case errors.Is(err, admin.ErrForbidden):
		return http.StatusForbidden
	case isInput:
		return http.StatusBadRequest
	}
	return http.StatusInternalServerError
}

var errNoSuchPage = refusal{http.StatusNotFound, "There is no such page."}

func (r *request) noSuchPage() error { return errNoSuchPage }

func (r *request) redirect(path string) error {
	http.Redirect(r.w, r.Request, path, http.StatusSeeOther)
	return nil
}

func (r *request) pathID(name string) (uuid.UUID, error) {
	id, err := uuid.Parse(r.PathValue(name))
	if err != nil {
		return id, errNoSuchPage
	}
	return id, nil
}

func parseID(text string) (uuid.UUID, error) {
	id, err := uuid.Parse(text)
	if err != nil {
		return id, admin.InputError(fmt.Sprintf("%q is not an id", text))
	}
	return id, nil
}

func (r *request) page() (page admin.Page, err error) {
	if after := r.FormValue("after"); after != "" {
		page.After, err = parseID(after)
	}
	return page, err
}

// filter reads the fields that the command line takes as flags.
func (r *request) filter() (admin.Filter, error) {
	filter, err := admin.ParseFilter(r.FormValue)
	if err != nil {
		return filter, err
	}
	switch filter.Scope = admin.LetterScope(r.FormValue("scope")); filter.Scope {
	case admin.ScopeOpen, admin.ScopeRetrying, admin.ScopeClosed:
		return filter, nil
	default:
		return filter, admin.InputError("the scope must be retrying or closed, or left out")
	}
}

// query is the request's filter and ticked ids, for links and forms that carry them on.
func (r *request) query() url.Values {
	names := []string{"scope", "id"}
	for _, field := range admin.FilterFields {
		names = append(names, field.Name)
	}
	query := url.Values{}
	for _, name := range names {
		if r.FormValue(name) != "" {
			query[name] = r.Form[name]
		}
	}
	return query
}

// download sends a file. If writing fails halfway it breaks the connection, so that no part passes for the whole.
func (r *request) download(name, contentType string, write func(io.Writer) error) error {
	r.w.Header().Set("Content-Type", contentType)
	r.w.Header().Set("Content-Disposition", `attachment; filename="`+name+`"`)
	out := &watchedWriter{Writer: r.w}
	err := write(out)
	if err != nil && out.written {
		r.console.Logger.Warn("a download was cut short", "route", r.Pattern, "error", err)
		panic(http.ErrAbortHandler)
	} else if err != nil {
		r.w.Header().Del("Content-Disposition")
	}
	return err
}

type watchedWriter struct {
	io.Writer
	written bool
}

func (w *watchedWriter) Write(p []byte) (int, error) {
	w.written = true
	return w.Writer.Write(p)
}
