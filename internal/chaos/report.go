package chaos

import (
	"fmt"
	"io"
	"time"

	"example.com/onceward/internal/chaos/check"
)

// Report is what a run did and found.
type Report struct {
	Options
	check.Result
	// Injected counts, by kind, the faults that struck. Overlapping of them began while another ran.
	Injected    map[string]int
	Overlapping int

	FaultTime, DrainTime time.Duration
	AppliedUnderFaults   int64
	// LongestPause is the longest time under faults in which no event was applied.
	LongestPause      time.Duration
	Replayed, Resumed int64
	// Troubles are failures that the checker cannot see, such as a worker that stopped by itself.
	Troubles []string
}

// Passed reports whether every promise held.
func (r Report) Passed() bool { return r.Clean() && len(r.Troubles) == 0 }

// Print writes the report for people.
func (r Report) Print(out io.Writer) {
	say := func(format string, args ...any) { fmt.Fprintf(out, format+"\n", args...) }
	const tenth = 100 * time.Millisecond
	say("\nFaults injected in %s", r.FaultTime.Round(tenth))
	injected := 0
	for _, kind := range faults {
		say("%8d  %s", r.Injected[kind.name], kind.name)
		injected += r.Injected[kind.name]
	}
	say("%8d  in all, of which %d began while another was running\n", injected, r.Overlapping)

	s := r.Sent
	say("Sent: %d records: %d events, %d duplicates, %d conflicts, %d poison", s.Records, s.Events, s.Duplicates, s.Conflicts, s.Poison)
	say("Held behind poison for good: %d events", s.Jammed)
	say("Applied while faults ran: %d events (%d%%); longest pause %s; the rest took %s",
		r.AppliedUnderFaults, 100*r.AppliedUnderFaults/int64(max(r.Books.Expected, 1)), r.LongestPause.Round(tenth), r.DrainTime.Round(tenth))
	say("Operator: %d letters replayed, calls resumed %d times", r.Replayed, r.Resumed)
	say("Repeated under the same id, as allowed: %d outbox records, %d partner calls\n", r.RepeatedOutputs, r.RepeatedCalls)

	const row = "%-14s%10v%10v%10v%10v%10v"
	say(row, "", "expected", "lost", "doubled", "reordered", "wrong")
	var sum check.Tally
	for _, area := range []struct {
		name string
		check.Tally
	}{{"books", r.Books}, {"dead letters", r.Letters}, {"outbox", r.Outbox}, {"partner calls", r.Calls}} {
		say(row, area.name, area.Expected, area.Lost, area.Doubled, area.Reordered, area.Wrong)
		sum.Lost, sum.Doubled = sum.Lost+area.Lost, sum.Doubled+area.Doubled
		sum.Reordered, sum.Wrong = sum.Reordered+area.Reordered, sum.Wrong+area.Wrong
		sum.Examples = append(sum.Examples, area.Examples...)
	}
	for _, finding := range append(sum.Examples, r.Troubles...) {
		say("  ! %s", finding)
	}
	verdict := "FAIL"
	if r.Passed() {
		verdict = "PASS"
	}
	say("\n%s: seed %d, %d faults, %d events: %d lost, %d doubled, %d reordered, %d wrong",
		verdict, r.Seed, injected, s.Events, sum.Lost, sum.Doubled, sum.Reordered, sum.Wrong)
}
