package main

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"
)

// drain times a backlog from the start of the first transaction that commits to the last commit or published
// record, which leaves out starting a process and joining a group. The score is records a second.
func (t *trial) drain(ctx context.Context) (result, error) {
	earlier, _ := t.outcomes(t.prelude)
	entries, dead := t.outcomes(len(t.sent))
	if t.prelude > 0 {
		contestant, err := t.settlePrelude(ctx)
		if err != nil {
			return result{}, err
		}
		if err := contestant.stop(); err != nil {
			return result{}, err
		}
		if _, err := t.publish(ctx, t.topic, t.stream, t.sent[t.prelude:], 0); err != nil {
			return result{}, err
		}
	}

	before, err := t.serverUsage(ctx)
	if err != nil {
		return result{}, err
	}
	contestant, err := t.start(ctx)
	if err != nil {
		return result{}, err
	}
	cutAt, err := t.awaitEntries(ctx, entries, t.limit)
	if err != nil {
		return result{}, err
	}
	var published time.Time
	for topic, records := range map[string]int{t.dlqTopic: dead, t.outboxTopic: entries} {
		if topic != "" && records > 0 && cutAt.IsZero() {
			last, err := t.awaitRecords(ctx, topic, t.partitions, records)
			if err != nil {
				return result{}, err
			}
			published = later(published, last)
		}
	}
	used, books, err := t.finish(ctx, contestant, before, cutAt.IsZero())
	if err != nil {
		return result{}, err
	}

	books = books[earlier:]
	started, ended, inTime := books[0].begun, later(published, cutAt), 0
	for _, entry := range books {
		if entry.begun.Before(started) {
			started = entry.begun
		}
		if cutAt.IsZero() || entry.committed.Before(cutAt) {
			ended, inTime = later(ended, entry.committed), inTime+1
		}
	}
	recordsPerEntry := float64(len(t.sent)-t.prelude) / float64(entries-earlier)
	r := used.perEvent(recordsPerEntry * float64(len(books)))
	r.Score = recordsPerEntry * float64(inTime) / ended.Sub(started).Seconds()
	return r, nil
}

// pace publishes at a steady rate. The score is the 99th percentile from produce to commit, in milliseconds.
func (t *trial) pace(ctx context.Context) (result, error) {
	before, err := t.serverUsage(ctx)
	if err != nil {
		return result{}, err
	}
	contestant, err := t.settlePrelude(ctx)
	if err != nil {
		return result{}, err
	}
	sentAt, err := t.publish(ctx, t.topic, t.stream, t.sent[t.prelude:], t.workload.rate)
	if err != nil {
		return result{}, err
	}
	if _, err := t.awaitEntries(ctx, len(t.sent), 0); err != nil {
		return result{}, err
	}
	used, books, err := t.finish(ctx, contestant, before, true)
	if err != nil {
		return result{}, err
	}

	var delays []float64
	for _, entry := range books {
		// In the first fifth, connections are opened and statements prepared.
		if n := int(entry.step); n >= len(sentAt)/5 && n < len(sentAt) {
			delays = append(delays, entry.committed.Sub(sentAt[n]).Seconds()*1000)
		}
	}
	r := used.perEvent(float64(len(books)))
	r.Score, r.MedianDelay = quantile(delays, 0.99), quantile(delays, 0.5)
	return r, nil
}

// rest watches a contestant that has nothing to do. The score is its use of one core, in per cent.
func (t *trial) rest(ctx context.Context) (result, error) {
	contestant, err := t.settlePrelude(ctx)
	if err != nil {
		return result{}, err
	}
	if err := sleep(ctx, t.window/2); err != nil {
		return result{}, err
	}
	before, _, err := processUsage(contestant.pids)
	if err != nil {
		return result{}, err
	}
	if err := sleep(ctx, 2*t.window); err != nil {
		return result{}, err
	}
	used, _, err := t.finish(ctx, contestant, usage{}, true)
	busy := used.cpu + contestant.earlierCPU - before
	return result{Score: 100 * busy.Seconds() / (2 * t.window.Seconds()), PeakMB: float64(used.peakBytes) / 1e6}, err
}

func (t *trial) settlePrelude(ctx context.Context) (running, error) {
	if _, err := t.publish(ctx, t.topic, t.stream, t.sent[:t.prelude], 0); err != nil {
		return running{}, err
	}
	contestant, err := t.start(ctx)
	if err != nil {
		return running{}, err
	}
	entries, _ := t.outcomes(t.prelude)
	_, err = t.awaitEntries(ctx, entries, 0)
	return contestant, err
}

// finish stops the contestant, and returns what the trial used and the ledger, which it has checked.
func (t *trial) finish(ctx context.Context, contestant running, before usage, whole bool) (usage, []entry, error) {
	cpu, peak, cpuErr := processUsage(contestant.pids)
	used, serverErr := t.serverUsage(ctx)
	if err := errors.Join(cpuErr, serverErr, contestant.stop()); err != nil {
		return usage{}, nil, err
	}
	used = usage{
		cpu: cpu - contestant.earlierCPU, peakBytes: peak, postgresCPU: used.postgresCPU - before.postgresCPU,
		walBytes: used.walBytes - before.walBytes, tableBytes: used.tableBytes - before.tableBytes,
	}
	books, err := t.checkBooks(ctx, whole)
	if err == nil && t.contestant.verify != nil {
		err = t.contestant.verify(ctx, t)
	}
	return used, books, err
}

// quantile goes by nearest rank, so it is always a value that was measured.
func quantile(values []float64, q float64) float64 {
	return slices.Sorted(slices.Values(values))[max(0, int(math.Ceil(q*float64(len(values))))-1)]
}
