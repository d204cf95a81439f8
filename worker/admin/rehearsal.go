package admin

import (
	"cmp"
	"context"
	"math/big"
	"slices"

	"github.com/google/uuid"

	"example.com/onceward/store"
	"example.com/onceward/worker"
)

// Rehearsal is what a dry run found.
type Rehearsal struct {
	Selected  int                     `json:"selected"`
	Forecasts map[worker.Forecast]int `json:"forecasts"`
	WouldMove Money                   `json:"would_move"`
	// Failures lists the first of the letters that would fail again.
	Failures []worker.Trial `json:"failures"`
	Skipped  []Skipped      `json:"skipped,omitempty"`
}

const examplesShown = 100

// DryRun is worker.DryRun on a selection. each, unless it is nil, is told of every letter as it is tried.
// Nothing is changed, but the handler takes its locks, so a viewer may not ask for it.
func (a *Admin) DryRun(ctx context.Context, service worker.Service, selection Selection, each func(worker.Trial)) (Rehearsal, error) {
	if err := cmp.Or(a.mayAct(), selection.require(ScopeOpen)); err != nil {
		return Rehearsal{}, err
	}
	result := Rehearsal{
		Selected: selection.Len() + len(selection.skipped), Skipped: selection.Skipped(),
		Forecasts: map[worker.Forecast]int{}, Failures: []worker.Trial{},
	}
	ids, err := look(ctx, a, func(q *store.Queries, group layout) (ids []uuid.UUID, err error) {
		for chunk := range slices.Chunk(selection.picks, chunkRows) {
			unchanged, skipped, err := sortOut(ctx, q, group.ID, chunk, whyNotReplay)
			if err != nil {
				return nil, err
			}
			ids, result.Skipped = append(ids, unchanged...), append(result.Skipped, skipped...)
		}
		return ids, nil
	})
	if err != nil {
		return Rehearsal{}, err
	}
	config := a.cfg
	config.Metrics, config.Tracing = nil, nil
	tried := make(map[uuid.UUID]bool, len(ids))
	err = worker.DryRun(ctx, config, service, ids, func(trial worker.Trial) {
		tried[trial.ID] = true
		result.Forecasts[trial.Forecast]++
		if trial.Forecast == worker.WouldApply {
			result.WouldMove.add(trial.Currency, big.NewInt(trial.Amount))
		} else if trial.Forecast == worker.WouldFail && len(result.Failures) < examplesShown {
			result.Failures = append(result.Failures, trial)
		}
		if each != nil {
			each(trial)
		}
	})
	for _, id := range ids {
		if err == nil && !tried[id] {
			result.Skipped = append(result.Skipped, Skipped{id, changedMeanwhile + "it is no longer dead"})
		}
	}
	return result, err
}
