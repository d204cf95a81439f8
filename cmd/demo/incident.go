package main

import (
	"bytes"
	"context"
	"fmt"
	"slices"
)

// incidentAttempts lets a transient failure become a dead letter within a second.
const incidentAttempts = 4

// playIncident leaves what an on-call engineer finds after a bad hour: dead letters whose causes are gone,
// events held behind them, a record that an edit can mend, and one that nothing can.
func (d *demo) playIncident(ctx context.Context) error {
	samples, err := d.samples()
	if err != nil {
		fmt.Fprintf(d.out, "\nSending only %d poison records: %v.\n", len(poison), err)
		_, err := d.settle(ctx, joinLines(poison))
		return err
	}
	last := bytes.TrimSpace(samples[len(samples)-1])
	samples = samples[:len(samples)-1]
	quarter := func(i int) [][]byte { return samples[i*len(samples)/4 : (i+1)*len(samples)/4] }

	fmt.Fprintln(d.out, "\nSending the sample events through an incident: a bad constraint, a lock that is not released, and two broken records.")
	for _, phase := range []struct {
		lines [][]byte
		fault *fault
	}{
		{lines: slices.Concat(quarter(0), quarter(0))},
		{lines: quarter(1), fault: &badConstraint},
		{lines: quarter(2), fault: &stuckLock},
		{lines: slices.Concat(quarter(3), [][]byte{poison[0], last[:len(last)-1]})},
	} {
		if len(phase.lines) == 0 {
			continue
		}
		status, err := d.settleUnder(ctx, phase.fault, joinLines(phase.lines))
		if err != nil {
			return err
		}
		d.printCounts(status)
	}
	fmt.Fprint(d.out, `
The constraint and the lock are gone. In the console:
  1. Replay the dead letters that they caused, which releases the events held behind them.
  2. Edit the record that lost its closing brace, and replay it.
  3. Discard the HTML error page.
`)
	return nil
}
