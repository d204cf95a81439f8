package admin

import (
	"context"
	"errors"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"example.com/onceward/store"
)

const (
	idleInterval = time.Second
	busyInterval = 100 * time.Millisecond
	// stepBudget is how long one run queues letters before it takes stock and lets others have a turn.
	stepBudget = 500 * time.Millisecond
)

// Drive keeps the group's stored runs going until the context ends. Any number of processes may do so at once.
func (a *Admin) Drive(ctx context.Context) {
	for trouble := ""; ; {
		pause := idleInterval
		runs, more, err := a.driveAll(ctx)
		switch {
		case ctx.Err() != nil:
			return
		case err == nil && runs > 0:
			trouble, pause = "", pauseAfter(more)
		case err == nil:
			trouble = ""
		// With no run in sight, a database that is down or not set up is for others to report.
		case runs > 0 && err.Error() != trouble:
			trouble = err.Error()
			a.cfg.Logger.Warn("a replay run will go on later", "error", err)
		}
		if sleep(ctx, pause) != nil {
			return
		}
	}
}

func pauseAfter(more bool) time.Duration {
	if more {
		return 0
	}
	return busyInterval
}

func (a *Admin) driveAll(ctx context.Context) (runs int, more bool, err error) {
	ids, err := store.New(a.pool).OpenRuns(ctx, a.cfg.Group)
	if err != nil || len(ids) == 0 {
		return 0, false, err
	}
	group, err := a.layout(ctx)
	if err != nil {
		return len(ids), false, err
	}
	for _, id := range ids {
		hasMore, failure := a.advance(ctx, group, id)
		more, err = more || hasMore, errors.Join(err, failure)
	}
	return len(ids), more, err
}

// Follow drives one run until it is done, and tells progress, unless that is nil, how it stands.
// If the context ends first the run stays stored, and the last that was seen of it is returned with the error.
func (a *Admin) Follow(ctx context.Context, id uuid.UUID, progress func(Run)) (Run, error) {
	return a.driveUntil(ctx, id, func(run Run) bool {
		if progress != nil {
			progress(run)
		}
		return run.Done()
	})
}

// Replay starts a run that does not stop itself, and drives it until all its letters are queued.
// That needs a running worker only for more letters than a run may have on their way.
func (a *Admin) Replay(ctx context.Context, selection Selection, reason string) (Run, error) {
	run, err := a.StartRun(ctx, selection, RunOptions{Reason: reason, KeepGoing: true})
	if err != nil {
		return run, err
	}
	return a.driveUntil(ctx, run.ID, func(run Run) bool { return run.Unqueued == 0 })
}

func (a *Admin) driveUntil(ctx context.Context, id uuid.UUID, enough func(Run) bool) (Run, error) {
	last := Run{ID: id}
	group, err := a.layout(ctx)
	for more := false; err == nil; {
		var run Run
		if run, err = a.Run(ctx, id); err != nil {
			break
		}
		if last = run; enough(run) {
			break
		}
		if err = sleep(ctx, pauseAfter(more)); err == nil {
			more, err = a.advance(ctx, group, id)
		}
	}
	return last, err
}

// advance takes stock of a run, and queues as much of it as its window and its rate allow.
// It reports more if it stopped only because its time was up.
func (a *Admin) advance(ctx context.Context, group layout, id uuid.UUID) (more bool, err error) {
	// locked does nothing if the run has ended or another process is at work on it.
	locked := func(work func(*store.Queries, store.RunRow) error) error {
		return a.inTx(ctx, func(q *store.Queries) error {
			run, err := q.TryLockRun(ctx, store.TryLockRunParams{ID: id, GroupID: group.ID})
			if errors.Is(err, pgx.ErrNoRows) {
				return nil
			} else if err != nil {
				return err
			}
			return work(q, run)
		})
	}
	more, err = true, locked(func(q *store.Queries, run store.RunRow) error { return a.takeStock(ctx, q, run, false) })
	for started := time.Now(); err == nil && more && time.Since(started) < stepBudget; {
		more = false
		err = locked(func(q *store.Queries, run store.RunRow) (err error) {
			more, err = a.queueNext(ctx, q, group, run)
			return err
		})
	}
	return more, err
}

func (a *Admin) queueNext(ctx context.Context, q *store.Queries, group layout, run store.RunRow) (queued bool, err error) {
	next, err := q.NextRunPart(ctx, run.ID)
	if errors.Is(err, pgx.ErrNoRows) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	sum, err := sumRun(ctx, q, run.ID)
	if err != nil || !sum.hasRoomFor(next.Size, run.KeepGoing) {
		return false, err
	}
	p, err := loadPart(ctx, q, run, next.Number)
	if err != nil {
		return false, err
	}
	if err := a.queuePart(ctx, q, group, p); err != nil {
		return false, err
	}
	return true, q.PaceRun(ctx, store.PaceRunParams{ID: run.ID, Letters: float64(next.Size)})
}

// takeStock records what has become of a locked run's letters, stops the run if most fail, and ends it once
// nothing is left to wait for. Unless it is thorough, it passes over parts that are unlikely to have news.
func (a *Admin) takeStock(ctx context.Context, q *store.Queries, run store.RunRow, thorough bool) error {
	numbers, err := q.QueuedRunParts(ctx, store.QueuedRunPartsParams{RunID: run.ID, Every: thorough})
	if err != nil {
		return err
	}
	for _, number := range numbers {
		p, err := loadPart(ctx, q, run, number)
		if err != nil {
			return err
		}
		if err := p.settle(ctx, q); err != nil {
			return err
		}
	}
	sum, err := sumRun(ctx, q, run.ID)
	if err != nil || run.EndedAt != nil {
		return err
	}
	if !run.KeepGoing && sum.mostlyFails() {
		run.State, sum.Excluded, sum.Planned = string(RunStopped), sum.Excluded+sum.Planned, 0
		if err := q.HaltRun(ctx, store.HaltRunParams{ID: run.ID, State: run.State}); err != nil {
			return err
		}
	}
	if !sum.isOver(RunState(run.State)) {
		return nil
	}
	if run, err = q.EndRun(ctx, run.ID); err != nil {
		return err
	}
	// The outcome belongs to whoever started the run, whichever process sees it end.
	end := runOf(run, sum)
	return a.As(run.Operator).record(ctx, q, ActionEndReplay, run.Reason, map[string]any{
		"run": end.ID, "state": end.State, "selected": end.Selected, "applied": end.Applied, "duplicate": end.Duplicate,
		"ignored": end.Ignored, "failed": end.Failed, "excluded": end.Excluded, "pending": end.Pending, "released": end.Released,
	})
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
