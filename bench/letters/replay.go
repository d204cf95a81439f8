package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"example.com/onceward/domain/settlement"
	"example.com/onceward/worker"
	"example.com/onceward/worker/admin"
)

// measureMainPath drains a backlog of payments into an empty database. The clock starts with the first
// transaction, so joining the group does not count against it.
func measureMainPath(ctx context.Context, on servers, events int) (rate float64, err error) {
	step("applying %d payments", events)
	g, err := on.setUp(ctx, "main")
	if err != nil {
		return 0, err
	}
	defer g.close()
	if err := g.send(ctx, func(w io.Writer) {
		for n := range events {
			writePayment(w, n)
		}
	}); err != nil {
		return 0, err
	}
	if _, err := g.Pause(ctx, ""); err != nil {
		return 0, err
	}
	err = g.withWorker(ctx, settlement.New(), func(ctx context.Context) error {
		if _, err := g.Resume(ctx, ""); err != nil {
			return err
		}
		if err := g.await(ctx, "SELECT sum(applied) = $1 FROM onceward_partitions", events); err != nil {
			return err
		}
		// Postgres shares this machine's clock.
		began, ended := time.Time{}, time.Now()
		err := g.db.QueryRow(ctx, "SELECT min(processed_at) FROM processed_events").Scan(&began)
		rate = float64(events) / ended.Sub(began).Seconds()
		return err
	})
	return rate, errors.Join(err, g.verify(ctx))
}

// The incident's causes. A tenth of the letters have the one that is mended, and few the rare one.
const (
	mendedError = "has no settlement account"
	rareError   = "is frozen"
)

func refusalOf(n int64, eventID string) error {
	switch {
	case n%10 == 0:
		return fmt.Errorf("merchant m%d %s", n%1000, mendedError)
	case n%10_000 == 9_999:
		return fmt.Errorf("merchant m%d %s", n%1000, rareError)
	case n%10 < 4:
		return fmt.Errorf("payment %s exceeds the limit by %d", eventID, n)
	default:
		return fmt.Errorf("no fee schedule covers event %s of merchant m%d", eventID, n%1000)
	}
}

// stageIncident leaves that many dead letters, a few conflicts, and a refund held behind one letter in 101.
func (g *group) stageIncident(ctx context.Context, letters int) error {
	step("making %d dead letters", letters)
	const conflicts = 20
	held := 0
	err := g.send(ctx, func(w io.Writer) {
		for n := range letters {
			// The tenth that is replayed gets its share of these.
			if writePayment(w, n); n%101 == 0 {
				writeEvent(w, idOf("refund", n), "order.refunded", n, 1)
				held++
			}
		}
		for n := range conflicts {
			writeEvent(w, idOf("event", n), "order.paid", n, n+2)
		}
	})
	if err != nil {
		return err
	}
	broken := settlement.New()
	broken.Apply = worker.Waves(func(_ context.Context, _ *worker.Tx, events []*worker.Event[settlement.Movement]) error {
		for _, e := range events {
			e.Reject(worker.Permanent(refusalOf(e.Amount-1, e.ID)))
		}
		return nil
	})
	err = g.withWorker(ctx, broken, func(ctx context.Context) error {
		if err := g.await(ctx, "SELECT sum(dead) = $1 AND sum(held) = $2 FROM onceward_partitions", letters+conflicts, held); err != nil {
			return err
		}
		return g.await(ctx, "SELECT NOT EXISTS (SELECT FROM onceward_outbox)")
	})
	// Autovacuum would do the same, in the middle of some measurement.
	for _, chore := range []string{"VACUUM ANALYZE", "CHECKPOINT"} {
		if err == nil {
			_, err = g.db.Exec(ctx, chore)
		}
	}
	return err
}

// measureReplay times all that `dlq replay --error TEXT --wait` does: selecting, storing the run, and following it to its end.
func (g *group) measureReplay(ctx context.Context, mainRate float64, results *table) error {
	step("replaying")
	var run admin.Run
	var took time.Duration
	err := g.withWorker(ctx, settlement.New(), func(ctx context.Context) error {
		started := time.Now()
		selection, err := g.SelectWhere(ctx, admin.Filter{Error: mendedError})
		if err != nil {
			return err
		}
		if run, err = g.StartRun(ctx, selection, admin.RunOptions{}); err != nil {
			return err
		}
		run, err = g.Follow(ctx, run.ID, nil)
		took = time.Since(started)
		return err
	})
	if err == nil && (run.Applied == 0 || run.Applied != run.Selected || run.Released == 0) {
		err = fmt.Errorf("the run came to %+v", run)
	}
	if err = errors.Join(err, g.verify(ctx)); err != nil {
		return fmt.Errorf("replaying: %w", err)
	}
	rate := float64(run.Applied) / took.Seconds()
	results.judge(fmt.Sprintf("Replay of %d, releasing %d", run.Applied, run.Released), fmt.Sprintf("%.0f a second", rate),
		fmt.Sprintf("%.2f of the main path", rate/mainRate), "0.25 or more", rate >= mainRate/4)
	return nil
}
