package main

import (
	"cmp"
	"context"
	"fmt"
	"text/tabwriter"

	"example.com/onceward/internal/plaintext"
	"example.com/onceward/worker"
	"example.com/onceward/worker/admin"
)

const (
	shownRows    = 5
	shownLetters = 20
	cellWidth    = 40
	messageWidth = 200
)

func (d *demo) printCounts(s admin.Status) {
	fmt.Fprintf(d.out, "  read %d = applied %d + duplicate %d + ignored %d + held %d + dead %d, after %d retries\n",
		s.Read, s.Applied, s.Duplicate, s.Ignored, s.Held, s.Dead, retries(s))
}

func (d *demo) printLetters(ctx context.Context) error {
	rows := [][]string{{"event", "class", "error"}}
	total := 0
	for letter, err := range d.operator.Letters(ctx) {
		if err != nil {
			return err
		}
		if total++; total <= shownLetters {
			rows = append(rows, []string{cmp.Or(letter.EventID, "-"), letter.Class, letter.Error})
		}
	}
	return d.printExcerpt("Dead letters", excerpt{rows, total}, messageWidth)
}

func (d *demo) printTables(ctx context.Context) error {
	for _, table := range d.tables {
		e, err := d.excerptOf(ctx, table, shownRows)
		if err != nil {
			return err
		}
		if err := d.printExcerpt("Rows in "+table, e, cellWidth); err != nil {
			return err
		}
	}
	return nil
}

func (d *demo) printExcerpt(title string, e excerpt, width int) error {
	fmt.Fprintf(d.out, "\n%s: %d\n", title, e.total)
	if e.total == 0 {
		return nil
	}
	table := tabwriter.NewWriter(d.out, 0, 0, 2, ' ', 0)
	for _, row := range e.rows {
		for _, cell := range row {
			fmt.Fprint(table, "\t", plaintext.Shorten(plaintext.Line(cell), width))
		}
		fmt.Fprintln(table)
	}
	if more := e.total - (len(e.rows) - 1); more > 0 {
		fmt.Fprintf(table, "  and %d more\n", more)
	}
	return table.Flush()
}

func (d *demo) printChecks(checks []worker.Check) {
	fmt.Fprintln(d.out, "\nChecks")
	for _, check := range checks {
		if check.Fault == "" {
			fmt.Fprintf(d.out, "  ok     %s\n", check.Name)
		} else {
			fmt.Fprintf(d.out, "  FAULT  %s: %s\n", check.Name, plaintext.Shorten(plaintext.Line(check.Fault), messageWidth))
		}
	}
}
