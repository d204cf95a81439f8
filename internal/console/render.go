package console

import (
	"embed"
	"fmt"
	"html/template"
	"io"
	"io/fs"
	"maps"
	"math/big"
	"net/http"
	"net/url"
	"path"
	"reflect"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/google/uuid"

	"example.com/onceward/internal/plaintext"
	"example.com/onceward/worker/admin"
)

//go:embed assets templates
var files embed.FS

// pages holds a template for each file in templates/pages, by its name. Every command links this
// package, so they are parsed only once a page is asked for.
var pages = sync.OnceValue(parsePages)

func parsePages() map[string]*template.Template {
	shared := template.Must(template.New("layout.html").Funcs(functions).ParseFS(files, "templates/*.html"))
	parsed := map[string]*template.Template{}
	names, _ := fs.Glob(files, "templates/pages/*.html") // The pattern is well formed.
	for _, name := range names {
		parsed[strings.TrimSuffix(path.Base(name), ".html")] = template.Must(template.Must(shared.Clone()).ParseFS(files, name))
	}
	return parsed
}

// view is what every template gets.
type view struct {
	visitor
	Group string
	Path  string
	// Form is all that the request gave, and Query its filter and ids.
	Form, Query url.Values
	Page        any
}

// With is the view of a part of the page, for a template that several pages share.
func (v view) With(part any) view {
	v.Page = part
	return v
}

func (r *request) show(name string, page any) error { return r.render(http.StatusOK, name, page) }

// render relies on html/template to keep text from becoming markup. Control and direction characters pass
// through that, so they are spelt out here, for the whole page at once.
func (r *request) render(status int, name string, page any) error {
	var html strings.Builder
	err := pages()[name].Execute(&html, view{
		visitor: r.visitor, Group: r.console.Group, Path: r.URL.Path, Form: r.Form, Query: r.query(), Page: page,
	})
	if err != nil {
		return err
	}
	r.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	r.w.WriteHeader(status)
	_, _ = io.WriteString(r.w, plaintext.Block(html.String())) // It fails only if the browser has left.
	return nil
}

var functions = template.FuncMap{
	"ago":     humanize.Time,
	"amount":  amount,
	"bytes":   func(n int) string { return humanize.IBytes(uint64(n)) },
	"count":   count,
	"cut":     func(runes int, text string) string { return plaintext.Shorten(text, runes) },
	"first":   func(n int, items reflect.Value) reflect.Value { return items.Slice(0, min(n, items.Len())) },
	"inc":     func(n int) int { return n + 1 },
	"isZero":  func(id uuid.UUID) bool { return id == uuid.Nil },
	"link":    link,
	"list":    func(items ...string) []string { return items },
	"money":   money,
	"now":     time.Now,
	"number":  number,
	"payload": showPayload,
	"subject": subjectOf,
	"stamp":   func(t time.Time) string { return t.UTC().Format(time.DateTime) + " UTC" },
	"under":   strings.HasPrefix,
}

// number groups the digits of an integer of any type, or behind a pointer.
func number(n reflect.Value) string { return humanize.Comma(reflect.Indirect(n).Int()) }

// count writes "1 letter" and "2,000 letters".
func count(n reflect.Value, noun string) string {
	if reflect.Indirect(n).Int() != 1 {
		noun += "s"
	}
	return number(n) + " " + noun
}

var firstNumber = regexp.MustCompile(`\d+`)

// amount groups the digits before the point.
func amount(a admin.Amount) string {
	text := a.String()
	digits := firstNumber.FindString(text)
	whole, _ := new(big.Int).SetString(digits, 10) // An amount starts with a number.
	return strings.Replace(text, digits, humanize.BigComma(whole), 1)
}

func money(amounts admin.Money) string {
	texts := make([]string, len(amounts))
	for i, a := range amounts {
		texts[i] = amount(a)
	}
	return strings.Join(texts, " · ")
}

// link is a path with a query, changed by pairs of name and value. An empty value removes the name.
func link(path string, query url.Values, changes ...any) string {
	changed := url.Values{}
	maps.Copy(changed, query)
	for i := 0; i < len(changes); i += 2 {
		name, value := fmt.Sprint(changes[i]), fmt.Sprint(changes[i+1])
		if changed.Set(name, value); value == "" {
			changed.Del(name)
		}
	}
	return (&url.URL{Path: path, RawQuery: changed.Encode()}).String()
}
