package console

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/google/uuid"

	"example.com/onceward/worker/admin"
)

// showFiltered shows a mistake in the filter beside its form, where it can be put right.
func showFiltered[T any](r *request, name string, read func(admin.Filter) (T, error)) error {
	var page struct {
		Filter  admin.Filter
		Found   T
		Problem string
	}
	var err error
	if page.Filter, err = r.filter(); err == nil {
		page.Found, err = read(page.Filter)
	}
	if err == nil {
		return r.show(name, page)
	}
	if statusOf(err) != http.StatusBadRequest {
		return err
	}
	page.Problem = err.Error()
	return r.render(http.StatusBadRequest, name, page)
}

func (r *request) causes() error {
	return showFiltered(r, "causes", func(filter admin.Filter) (admin.Summary, error) { return r.admin.Summary(r.Context(), filter) })
}

func (r *request) letters() error {
	page, err := r.page()
	if err != nil {
		return err
	}
	return showFiltered(r, "letters", func(filter admin.Filter) (admin.Paged[admin.Letter], error) {
		return r.admin.List(r.Context(), filter, page)
	})
}

func (r *request) detail() (admin.Detail, error) {
	id, err := r.pathID("id")
	if err != nil {
		return admin.Detail{}, err
	}
	return r.admin.Show(r.Context(), id)
}

type letterPage struct {
	admin.Detail
	// Changes are the edits, newest first.
	Changes []change
}

type change struct {
	admin.Edit
	Diff []diffLine
}

func (r *request) letter() error {
	detail, err := r.detail()
	if err != nil {
		return err
	}
	page := letterPage{Detail: detail}
	for _, edit := range slices.Backward(detail.Edits) {
		diff, err := diffPayloads(detail.Value, edit.Value)
		if err != nil {
			return err
		}
		page.Changes = append(page.Changes, change{edit, diff})
	}
	return r.show("letter", page)
}

// find takes whatever the visitor has at hand: a dead letter's id, an event id or a key.
func (r *request) find() error {
	var page struct {
		Text         string
		ByID, ForKey []admin.Sighting
	}
	if page.Text = strings.TrimSpace(r.FormValue("q")); page.Text == "" {
		return r.show("find", page)
	}
	if id, err := uuid.Parse(page.Text); err == nil {
		if _, err := r.admin.Show(r.Context(), id); err == nil {
			return r.redirect("/letters/" + id.String())
		} else if !errors.Is(err, admin.ErrNotFound) {
			return err
		}
	}
	var err error
	if page.ByID, err = r.admin.Event(r.Context(), page.Text); err != nil && !errors.Is(err, admin.ErrNotFound) {
		return err
	}
	if page.ForKey, err = r.admin.EventsOfKey(r.Context(), page.Text); err != nil && !errors.Is(err, admin.ErrNotFound) {
		return err
	}
	return r.show("find", page)
}

const csvType = "text/csv; charset=utf-8"

func (r *request) export() error {
	filter, err := r.filter()
	if err != nil {
		return err
	}
	format := admin.Format(r.PathValue("format"))
	write := func(w io.Writer) error {
		_, err := r.admin.Export(r.Context(), w, filter, format)
		return err
	}
	switch format {
	case admin.FormatCSV:
		return r.download("dead-letters.csv", csvType, write)
	case admin.FormatJSON:
		return r.download("dead-letters.jsonl", "application/jsonl", write)
	default:
		return errNoSuchPage
	}
}
