package cli

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode/utf16"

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
	encoded, err := json.Marshal(value)
	if err != nil {
		p.err = err
		return
	}
	// JSON itself escapes only the C0 controls.
	var line strings.Builder
	for _, r := range string(encoded) {
		if strconv.IsPrint(r) {
			line.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&line, `\u%04x`, unit)
		}
	}
	fmt.Fprintln(p.out, line.String())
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

func orDash(n *int64) string {
	if n == nil {
		return "-"
	}
	return strconv.FormatInt(*n, 10)
}
