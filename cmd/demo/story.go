package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"example.com/onceward/worker"
	"example.com/onceward/worker/admin"
)

// poison is what no domain can decode or find a key in.
var poison = [][]byte{[]byte("<html>502 Bad Gateway</html>"), []byte(`{"cut off": "in mid-sen`)}

func (d *demo) samples() ([][]byte, error) {
	samples := slices.DeleteFunc(bytes.Split(d.spec.Samples, []byte("\n")), func(line []byte) bool { return len(bytes.TrimSpace(line)) == 0 })
	if len(samples) == 0 {
		return nil, fmt.Errorf("the domain %s has no Spec.Samples; add some, or name a file with --file", d.spec.Name)
	}
	return samples, nil
}

// playSamples shows the domain's samples surviving duplicates, poison and failures, and then a full resend.
func (d *demo) playSamples(ctx context.Context) error {
	samples, err := d.samples()
	if err != nil {
		return err
	}
	var stream [][]byte
	for _, sample := range samples {
		stream = append(stream, sample, sample)
	}
	stream = slices.Insert(stream, len(stream)/2, poison...)

	fmt.Fprintf(d.out, "\nSending %d sample events, each twice, with %d poison records among them.\n", len(samples), len(poison))
	first, err := d.settleUnderFailures(ctx, joinLines(stream))
	if err != nil {
		return err
	}
	before, err := d.digest(ctx)
	if err != nil {
		return err
	}

	fmt.Fprintf(d.out, "\nSending all %d again.\n", len(samples))
	second, err := d.settle(ctx, joinLines(samples))
	if err != nil {
		return err
	}
	d.printCounts(second)
	after, err := d.digest(ctx)
	if err != nil {
		return err
	}

	// A copy of an ignored event may be ignored in its turn, so duplicates have a range.
	copiesPassed := first.Applied <= first.Duplicate && first.Duplicate <= int64(len(samples))
	checks := []worker.Check{
		expect("every sample was applied or ignored", first.Applied > 0 && first.Waiting == 0 && first.Applied+first.Duplicate+first.Ignored >= int64(2*len(samples))),
		expect("every second copy was passed over", copiesPassed),
		expect("the failures were retried", retries(first) > 0),
		expect("the poison, and nothing else, is dead", second.Dead == int64(len(poison))),
		expect("sending everything again changed no table", second.Applied == first.Applied && slices.Equal(before, after)),
	}
	if d.partner != nil {
		more, err := d.partner.play(ctx, d)
		if err != nil {
			return err
		}
		checks = append(checks, more...)
	}
	return d.conclude(ctx, checks...)
}

// playFile sends the user's events as they are. Their dead letters are shown, and are no fault of the books.
func (d *demo) playFile(ctx context.Context, events io.Reader) error {
	fmt.Fprintln(d.out, "\nSending your events.")
	if _, err := d.settleUnderFailures(ctx, events); err != nil {
		return err
	}
	if d.sent == 0 {
		return errors.New("the file holds no events")
	}
	return d.conclude(ctx)
}

func (d *demo) settleUnderFailures(ctx context.Context, lines io.Reader) (admin.Status, error) {
	fmt.Fprintf(d.out, "Postgres will refuse the first %d writes to the domain's tables.\n", injectedFailures)
	status, err := d.settleUnder(ctx, &passingFault, lines)
	if err == nil {
		d.printCounts(status)
	}
	return status, err
}

// settleUnder is settle with a fault, if there is one, in force meanwhile.
func (d *demo) settleUnder(ctx context.Context, f *fault, lines io.Reader) (admin.Status, error) {
	if f == nil {
		return d.settle(ctx, lines)
	}
	if err := d.inject(ctx, *f); err != nil {
		return admin.Status{}, err
	}
	status, err := d.settle(ctx, lines)
	if err != nil {
		return status, err
	}
	return status, d.endFailures(ctx)
}

// conclude shows the books, and fails unless they pass the story's checks and those of `onceward verify`.
func (d *demo) conclude(ctx context.Context, checks ...worker.Check) error {
	if err := errors.Join(d.printLetters(ctx), d.printTables(ctx)); err != nil {
		return err
	}
	verified, err := d.operator.Verify(ctx)
	if err != nil {
		return err
	}
	checks = slices.Concat([]worker.Check{expect("every record was read", verified.Read >= d.sent)}, checks, verified.Checks)
	d.printChecks(checks)
	if slices.ContainsFunc(checks, func(c worker.Check) bool { return c.Fault != "" }) {
		return errors.New("the books are wrong")
	}
	fmt.Fprintln(d.out, "\nThe books are right.")
	return nil
}

func expect(name string, holds bool) worker.Check {
	if holds {
		return worker.Check{Name: name}
	}
	return worker.Check{Name: name, Fault: "it is not so"}
}

// retries counts the records on the retry topic, which started empty.
func retries(status admin.Status) (records int64) {
	for _, partition := range status.Partitions {
		if partition.Retry && partition.End != nil {
			records += *partition.End
		}
	}
	return records
}

func joinLines(lines [][]byte) io.Reader { return bytes.NewReader(bytes.Join(lines, []byte("\n"))) }
