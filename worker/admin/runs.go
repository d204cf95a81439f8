package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"example.com/onceward/store"
	"example.com/onceward/worker"
)

// RunOptions may be left zero.
type RunOptions struct {
	Reason string
	// Rate is the most letters a second. Zero is no limit.
	Rate float64
	// KeepGoing keeps the run from stopping itself when most of it fails again.
	KeepGoing bool
}

// Check refuses options that StartRun would refuse.
func (o RunOptions) Check() error {
	if inRange := o.Rate >= 0.01 && o.Rate <= 1e6; o.Rate != 0 && !inRange {
		return InputError("the rate must be from 0.01 to 1000000 letters a second")
	}
	return nil
}

// RunState says how a run stands.
type RunState string

// The states of a run.
const (
	RunRunning   RunState = "running"
	RunFinished  RunState = "finished"
	RunCancelled RunState = "cancelled"
	RunStopped   RunState = "stopped" // most of what was tried failed again
)

// Run is a stored replay. Workers run its letters, with a fresh set of attempts.
type Run struct {
	ID        uuid.UUID `json:"run"`
	State     RunState  `json:"state"`
	Operator  string    `json:"operator"`
	Reason    string    `json:"reason"`
	Selection string    `json:"selection"`
	Rate      float64   `json:"rate"`
	StartedAt time.Time `json:"started_at"`
	// EndedAt is nil while letters are on their way.
	EndedAt *time.Time `json:"ended_at"`

	// Selected is the sum of the next six.
	Selected  int64 `json:"selected"`
	Applied   int64 `json:"applied"`
	Duplicate int64 `json:"duplicate"`
	Ignored   int64 `json:"ignored"`
	Failed    int64 `json:"failed"`
	Excluded  int64 `json:"excluded"`
	Pending   int64 `json:"pending"`
	// Of the pending letters, Unqueued have not been sent yet, Retrying have failed again but have attempts
	// left, and Blocked are held behind another event that has failed.
	Unqueued int64 `json:"unqueued"`
	Retrying int64 `json:"retrying"`
	Blocked  int64 `json:"blocked"`
	// Released counts the events that were held behind its letters when those were queued, and have run since.
	Released int64 `json:"released"`
}

// Queued counts the letters that were handed to the workers.
func (r Run) Queued() int64 { return r.Selected - r.Excluded - r.Unqueued }

// Done reports that the run has nothing more to wait for. Blocked letters are still pending then,
// and so are the retrying ones of a run that was cancelled or stopped.
func (r Run) Done() bool { return r.EndedAt != nil }

func runOf(row store.RunRow, t tally) Run {
	return Run{
		ID: row.ID, State: RunState(row.State), Operator: row.Operator, Reason: row.Reason, Selection: row.Selection, Rate: row.Rate,
		StartedAt: row.StartedAt.UTC(), EndedAt: utc(row.EndedAt),
		Selected: t.Selected, Applied: t.Applied, Duplicate: t.Duplicate, Ignored: t.Ignored, Failed: t.Failed, Excluded: t.Excluded,
		Pending:  t.Selected - t.Applied - t.Duplicate - t.Ignored - t.Failed - t.Excluded,
		Unqueued: t.Planned, Retrying: t.Retrying, Blocked: t.Blocked, Released: t.Released,
	}
}

func sumRun(ctx context.Context, q *store.Queries, id uuid.UUID) (tally, error) {
	sum, err := q.SumRun(ctx, id)
	return tally(sum), err
}

func readRun(ctx context.Context, q *store.Queries, group layout, id uuid.UUID) (Run, error) {
	row, err := q.FindRun(ctx, store.FindRunParams{ID: id, GroupID: group.ID})
	if err != nil {
		return Run{}, explainNoRun(err, id)
	}
	sum, err := sumRun(ctx, q, id)
	return runOf(row, sum), err
}

func explainNoRun(err error, id uuid.UUID) error {
	if errors.Is(err, pgx.ErrNoRows) {
		return refusef(ErrNotFound, "there is no replay run %s", id)
	}
	return err
}

// StartRun stores a replay of the selection and queues its first letters. Drive or Follow sees to the rest.
// Beside an error, the run has an id if it was stored.
func (a *Admin) StartRun(ctx context.Context, selection Selection, options RunOptions) (Run, error) {
	if err := cmp.Or(a.mayAct(), options.Check(), selection.require(ScopeOpen)); err != nil {
		return Run{}, err
	}
	group, err := a.layout(ctx)
	if err != nil {
		return Run{}, err
	}
	params := store.InsertRunParams{
		ID: uuid.Must(uuid.NewV7()), GroupID: group.ID, Operator: store.Text(a.operator, worker.MaxIDBytes), Rate: options.Rate,
		Reason: store.Text(options.Reason, maxReasonBytes), Selection: store.Text(selection.description, maxReasonBytes), KeepGoing: options.KeepGoing,
	}
	chunks := selection.chunks(func(before int) int { return partSize(before, options.Rate) })
	err = a.inTx(ctx, func(q *store.Queries) error {
		if len(chunks) > 0 {
			if _, err := a.replayTopic(ctx, q, group.partitions[chunks[0][0].partition]); err != nil {
				return err
			}
		}
		if err := q.InsertRun(ctx, params); err != nil {
			return err
		}
		if err := storeParts(ctx, q, params.ID, selection.skipped, chunks); err != nil {
			return err
		}
		detail := map[string]any{"run": params.ID, "selection": params.Selection, "selected": selection.Len(), "rate": options.Rate}
		if selection.Len() <= examplesShown {
			detail["letters"] = mapped(selection.picks, pickID)
		}
		return a.record(ctx, q, ActionReplay, options.Reason, detail)
	})
	if err != nil {
		return Run{}, err
	}
	run := Run{ID: params.ID}
	if _, err = a.advance(ctx, group, run.ID); err == nil {
		run, err = a.Run(ctx, run.ID)
	}
	if err != nil {
		return Run{ID: params.ID}, fmt.Errorf("run %s is stored, and a worker or the console will go on with it: %w", params.ID, err)
	}
	return run, nil
}

// storeParts puts the letters that were out of scope from the start in a part of their own, number 0.
func storeParts(ctx context.Context, q *store.Queries, run uuid.UUID, skipped []Skipped, chunks [][]pick) error {
	partOf := func(number int, state string, entries []entry) store.InsertRunPartsParams {
		encoded, _ := json.Marshal(entries) // Texts and numbers always encode.
		//nolint:gosec // A selection fits in memory.
		return store.InsertRunPartsParams{RunID: run, Number: int32(number), State: state, Size: int32(len(entries)), Entries: encoded}
	}
	first := partOf(0, partSettled, mapped(skipped, func(s Skipped) entry { return entry{Letter: s.ID, Outcome: OutcomeExcluded, Note: s.Why} }))
	first.Excluded = first.Size
	parts, number := []store.InsertRunPartsParams{first}, 0
	for some := range slices.Chunk(chunks, 200) {
		for _, chunk := range some {
			number++
			part := partOf(number, partPlanned, mapped(chunk, func(p pick) entry { return entry{Letter: p.id, Version: p.version} }))
			part.PartitionID = chunk[0].partition
			parts = append(parts, part)
		}
		if _, err := q.InsertRunParts(ctx, parts); err != nil {
			return err
		}
		parts = nil
	}
	_, err := q.InsertRunParts(ctx, parts)
	return err
}

// Run says how a run stands.
func (a *Admin) Run(ctx context.Context, id uuid.UUID) (Run, error) {
	return look(ctx, a, func(q *store.Queries, group layout) (Run, error) { return readRun(ctx, q, group, id) })
}

// Runs lists the runs, newest first.
func (a *Admin) Runs(ctx context.Context, page Page) (Paged[Run], error) {
	return look(ctx, a, func(q *store.Queries, group layout) (Paged[Run], error) {
		return pageOf(page, func(limit int32) (runs []Run, err error) {
			rows, err := q.ListRuns(ctx, store.ListRunsParams{GroupID: group.ID, Before: page.before(), MaxRows: limit})
			for _, row := range rows {
				sum, err := sumRun(ctx, q, row.ID)
				if err != nil {
					return nil, err
				}
				runs = append(runs, runOf(row, sum))
			}
			return runs, err
		}, func(run Run) Run { return run }, func(run Run) uuid.UUID { return run.ID })
	})
}

// CancelRun leaves the letters that a run has not queued yet as they are. Those on their way still run.
func (a *Admin) CancelRun(ctx context.Context, id uuid.UUID, reason string) (Run, error) {
	group, err := a.layout(ctx)
	if err = cmp.Or(a.mayAct(), err); err != nil {
		return Run{}, err
	}
	err = a.inTx(ctx, func(q *store.Queries) error {
		row, err := q.LockRun(ctx, store.LockRunParams{ID: id, GroupID: group.ID})
		if err != nil {
			return explainNoRun(err, id)
		}
		sum, err := sumRun(ctx, q, id)
		switch {
		case err != nil:
			return err
		case RunState(row.State) != RunRunning:
			return refusef(ErrChanged, "run %s is already %s", id, row.State)
		case sum.Planned == 0:
			return refusef(ErrChanged, "run %s has queued all its letters, so there is nothing left to cancel", id)
		}
		if err := q.HaltRun(ctx, store.HaltRunParams{ID: id, State: string(RunCancelled)}); err != nil {
			return err
		}
		if err := a.record(ctx, q, ActionCancel, reason, map[string]any{"run": id, "unqueued": sum.Planned}); err != nil {
			return err
		}
		row.State = string(RunCancelled)
		return a.takeStock(ctx, q, row, false)
	})
	if err != nil {
		return Run{}, err
	}
	return a.Run(ctx, id)
}
