package cli

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"

	"golang.org/x/term"

	"example.com/onceward/internal/plaintext"
)

// printer writes results as text or JSON. Whatever comes from a record or an error stays text:
// no character that a terminal would act on gets through.
type printer struct {
	json  bool
	out   *bufio.Writer
	table *tabwriter.Writer
	err   error
}

func newPrinter(w io.Writer) *printer {
	out := bufio.NewWriter(w)
	return &printer{out: out, table: tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)}
}

// result prints a value as one line of JSON or, without --json, calls asText.
func (p *printer) result(value any, asText func()) {
	if !p.json {
		asText()
		return
	}
	p.asJSON(value)
}

func (p *printer) asJSON(value any) {
	encoded, err := json.Marshal(value)
	if err != nil {
		p.err = err
		return
	}
	fmt.Fprintln(p.out, plaintext.JSON(encoded))
}

func (p *printer) linef(format string, args ...any) {
	p.row(fmt.Sprintf(format, args...))
}

// row prints cells that line up with those of the rows around it.
func (p *printer) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = plaintext.Line(fmt.Sprint(cell))
	}
	fmt.Fprintln(p.table, strings.Join(texts, "\t"))
}

// heading starts a section.
func (p *printer) heading(format string, args ...any) {
	p.row()
	p.linef(format, args...)
}

// block prints text of any number of lines, each after the indent, so that none can pass for our own.
func (p *printer) block(indent, text string) {
	for line := range strings.Lines(text) {
		p.row(indent + strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "    "))
	}
}

// flush returns the first error that printing met.
func (p *printer) flush() error {
	if p.err == nil {
		p.err = p.table.Flush()
	}
	if p.err == nil {
		p.err = p.out.Flush()
	}
	return p.err
}

// notef tells the operator something on standard error, where it stays out of the result.
func (a *app) notef(format string, args ...any) {
	fmt.Fprintln(a.stderr, plaintext.Block(fmt.Sprintf(format, args...)))
}

// aside sends what write prints to standard error, at once.
func (a *app) aside(write func()) error {
	results := a.out
	a.out = newPrinter(a.stderr)
	defer func() { a.out = results }()
	write()
	return a.out.flush()
}

func isTerminal(stream any) bool {
	file, isFile := stream.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}

func orDash(n *int64) string {
	if n == nil {
		return "-"
	}
	return strconv.FormatInt(*n, 10)
}
