package admin

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"strings"

	"example.com/onceward/internal/plaintext"
	"example.com/onceward/store"
)

// Equation shows how the run's letters add up.
func (r Run) Equation() string {
	return fmt.Sprintf("%d selected = %d applied + %d duplicate + %d ignored + %d failed again + %d excluded + %d pending",
		r.Selected, r.Applied, r.Duplicate, r.Ignored, r.Failed, r.Excluded, r.Pending)
}

// WriteText writes the report for people, safe for a terminal.
func (r Report) WriteText(w io.Writer) error {
	var text strings.Builder
	linef := func(format string, args ...any) {
		text.WriteString(plaintext.Line(fmt.Sprintf(format, args...)) + "\n")
	}
	linef("Run        %s, %s", r.ID, r.State)
	linef("Started    %s by %s", moment(&r.StartedAt), r.Operator)
	if r.Done() {
		linef("Ended      %s", moment(r.EndedAt))
	}
	if r.Reason != "" {
		linef("Reason     %s", r.Reason)
	}
	linef("Selection  %s", r.Selection)
	linef("Letters    %s", r.Equation())
	if r.Pending > 0 {
		linef("Pending    %d not yet queued, %d being retried, %d held behind another failure", r.Unqueued, r.Retrying, r.Blocked)
	}
	linef("Released   %s", plaintext.Count(r.Released, "held event"))
	linef("Moved      %s by the letters, %s by the released events", r.Moved.orNothing(), r.MovedByReleased.orNothing())
	if r.Verification.OK {
		linef("Verify     the books are right (%s)", plaintext.Count(len(r.Verification.Checks), "check"))
	}
	for _, check := range r.Verification.Checks {
		if check.Fault != "" {
			linef("Verify     FAULT: %s: %s", check.Name, check.Fault)
		}
	}
	const listed = 20
	for i, left := range r.LeftOut[:min(len(r.LeftOut), listed)] {
		if i == 0 {
			linef("")
			linef("Left out:")
		}
		linef("  %s  %-8s  %s  %s", left.Letter, left.Outcome, plaintext.Shorten(left.EventID, 64), plaintext.Shorten(left.Note, 200))
	}
	if more := r.Failed + r.Excluded + r.Blocked - listed; more > 0 {
		linef("  and %d more; the report as CSV has them all", more)
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func (s Money) orNothing() string {
	if len(s) == 0 {
		return "nothing"
	}
	return s.String()
}

// WriteReportCSV writes the totals of a report's run and then a row for each letter, in constant memory.
// All but the verification is read again, so that totals and rows agree even while the run goes on.
func (a *Admin) WriteReportCSV(ctx context.Context, w io.Writer, report Report) error {
	sheet := csv.NewWriter(w)
	_, err := look(ctx, a, func(q *store.Queries, group layout) (Report, error) {
		now, err := readTotals(ctx, q, group, report.ID)
		if now.Verification = report.Verification; err != nil {
			return now, err
		}
		if err := sheet.WriteAll(now.totals()); err != nil {
			return now, err
		}
		return now, eachResult(ctx, q, group, now.Run, false, func(r Result) bool {
			// The writer keeps its first error.
			return nil == sheet.Write([]string{
				"letter", string(r.Outcome), "1", digitsOf(&r.Amount), cell(r.Currency), r.Letter.String(), cell(r.EventID), cell(r.Note),
			})
		})
	})
	sheet.Flush()
	return errors.Join(err, sheet.Error())
}

func (r Report) totals() [][]string {
	rows := [][]string{
		{"row", "outcome", "count", "amount", "currency", "id", "event_id", "note"},
		{"run", string(r.State), "", "", "", r.ID.String(), "", cell(fmt.Sprintf("%s at %s: %s", r.Operator, moment(&r.StartedAt), r.Reason))},
	}
	total := func(name LetterOutcome, n int64) {
		rows = append(rows, []string{"total", string(name), digitsOf(&n), "", "", "", "", ""})
	}
	total("selected", r.Selected)
	total(OutcomeApplied, r.Applied)
	total(OutcomeDuplicate, r.Duplicate)
	total(OutcomeIgnored, r.Ignored)
	total(OutcomeFailed, r.Failed)
	total(OutcomeExcluded, r.Excluded)
	total(OutcomePending, r.Pending)
	total("released", r.Released)
	money := func(name string, sums Money) {
		for _, m := range sums {
			rows = append(rows, []string{"money", name, "", m.Minor.String(), cell(m.Currency), "", "", ""})
		}
	}
	money("applied", r.Moved)
	money("released", r.MovedByReleased)
	for _, check := range r.Verification.Checks {
		verdict, note := "ok", check.Name
		if check.Fault != "" {
			verdict, note = "fault", check.Name+": "+check.Fault
		}
		rows = append(rows, []string{"check", verdict, "", "", "", "", "", cell(note)})
	}
	return rows
}
