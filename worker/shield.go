package worker

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
)

// While a batch handler often blames an event, it runs under a savepoint. A failure then undoes only the handler's
// writes, and it runs again at once without that event. The ids, the fence and the commit are paid for once.
const (
	// shieldedTurns is how long a lane keeps the savepoint after its last failure.
	shieldedTurns = 16
	// mostUndone bounds the passes of one batch. The next failure rolls it back, and makes batches smaller.
	mostUndone = 8
)

// applyShielded counts in r.undone the passes that it has taken back.
func (r *handlerRun) applyShielded(ctx context.Context, service Service) error {
	tx := r.tx
	// Its name is not that of Each's savepoints: a batch handler may wrap one.
	if err := tx.db.Send(ctx, "SAVEPOINT onceward_batch"); err != nil {
		return err
	}
	culprits := map[*item]error{}
	// A handler is never called with nothing to do.
	for ; slices.ContainsFunc(r.items, func(it *item) bool { return !r.stopped(it) }); r.undone++ {
		err := tx.settled(service.apply(ctx, r))
		if err == nil {
			break
		}
		blamed, named := errors.AsType[*blamedError](err)
		if !named || !slices.Contains(r.items, blamed.culprit) || culprits[blamed.culprit] != nil ||
			!tx.canGoOnAfter(err) || isTimeout(err) || r.undone == mostUndone || r.outOfTime() {
			return err
		}
		if err := tx.rollBackTo(ctx, "onceward_batch"); err != nil {
			return err
		}
		culprits[blamed.culprit] = err
		r.startOver(culprits)
	}
	return tx.db.Send(ctx, "RELEASE onceward_batch")
}

// startOver forgets what a pass decided, since that may have rested on a culprit's effects.
func (r *handlerRun) startOver(culprits map[*item]error) {
	for _, it := range r.items {
		it.rejection, it.postponed, it.emitted = nil, false, nil
	}
	clear(r.stops)
	r.reached, r.lateRejection = -1, false
	for _, it := range slices.SortedFunc(maps.Keys(culprits), func(a, b *item) int { return cmp.Compare(a.index, b.index) }) {
		r.reject(it, culprits[it])
	}
	r.watch.progress(nil)
}
