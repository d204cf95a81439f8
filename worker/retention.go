package worker

import (
	"context"
	"slices"
	"time"

	"example.com/onceward/store"
	"example.com/onceward/worker/internal/cluster"
)

const prunePage = 2000

// retentionInterval is a tenth of the shortest time that anything is kept, and at most an hour.
func (c Config) retentionInterval() time.Duration {
	interval := time.Hour
	for _, keep := range []time.Duration{c.KeepIDs, c.KeepLetters} {
		if keep > 0 {
			interval = min(interval, max(keep/10, time.Second))
		}
	}
	return interval
}

// retain prunes what the settings let go, in small transactions.
func (e *Engine) retain(ctx context.Context) {
	var last time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
		owned := e.scheduler.takenByID()
		if len(owned) == 0 || time.Since(last) < e.config.retentionInterval() {
			continue
		}
		last = time.Now()
		for id, p := range owned {
			err := e.pruneLetters(ctx, id)
			// Ids are the whole group's, so one worker sees to them.
			if err == nil && p.name == (cluster.Partition{Topic: e.topics.Main[0]}) {
				err = e.pruneIDs(ctx)
			}
			if err != nil && ctx.Err() == nil {
				e.log.Warn("retention will go on later", "error", err)
			}
		}
	}
}

func (e *Engine) pruneLetters(ctx context.Context, partitionID int32) error {
	for more := e.config.KeepLetters > 0; more; {
		err := store.InTx(ctx, e.pool, store.Brief, func(q *store.Queries) error {
			if _, err := q.LockPartitions(ctx, []int32{partitionID}); err != nil {
				return err
			}
			states, err := q.PruneLetters(ctx, store.PruneLettersParams{
				PartitionID: partitionID, Cutoff: time.Now().Add(-e.config.KeepLetters), MaxRows: prunePage,
			})
			if more = len(states) == prunePage; err != nil {
				return err
			}
			discards := slices.DeleteFunc(states, func(state store.State) bool { return state != store.StateDiscarded })
			return q.CountPrunedDiscards(ctx, store.CountPrunedDiscardsParams{ID: partitionID, N: int64(len(discards))})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// pruneIDs walks the ids in key order: an index on time would slow every event down.
func (e *Engine) pruneIDs(ctx context.Context) error {
	if e.config.KeepIDs == 0 {
		return nil
	}
	page := store.PageOfIDsParams{GroupID: e.groupID, Cutoff: time.Now().Add(-e.config.KeepIDs), MaxRows: prunePage}
	var horizon time.Time
	for {
		rows, err := e.queries.PageOfIDs(ctx, page)
		if err != nil || len(rows) == 0 {
			return err
		}
		page.After = rows[len(rows)-1].EventID
		rows = slices.DeleteFunc(rows, func(row store.PageOfIDsRow) bool { return !row.Expired })
		if len(rows) == 0 {
			continue
		}
		// The horizon rises no further than it must, so that a backlog is not refused for its age.
		newest := *slices.MaxFunc(rows, func(a, b store.PageOfIDsRow) int { return a.EventTime.Compare(*b.EventTime) }).EventTime
		if !newest.Before(horizon) {
			if horizon = newest.Add(time.Minute); horizon.After(page.Cutoff) {
				horizon = page.Cutoff
			}
			if err := e.raiseHorizon(ctx, horizon); err != nil {
				return err
			}
		}
		if err := e.deleteIDs(ctx, rows); err != nil {
			return err
		}
	}
}

// raiseHorizon commits before any id goes, and with the gate closed, so that no batch
// can miss an id while it still goes by the old horizon.
func (e *Engine) raiseHorizon(ctx context.Context, horizon time.Time) error {
	return store.InTx(ctx, e.pool, store.Brief, func(q *store.Queries) error {
		if err := q.CloseGate(ctx, e.groupID); err != nil {
			return err
		}
		return q.RaiseHorizon(ctx, store.RaiseHorizonParams{ID: e.groupID, Horizon: horizon})
	})
}

func (e *Engine) deleteIDs(ctx context.Context, rows []store.PageOfIDsRow) error {
	var partitions []int32
	params := store.PruneIDsParams{GroupID: e.groupID}
	for _, row := range rows {
		if params.EventIds = append(params.EventIds, row.EventID); row.PartitionID != nil {
			partitions = append(partitions, *row.PartitionID)
		}
	}
	return store.InTx(ctx, e.pool, store.Brief, func(q *store.Queries) error {
		if _, err := q.LockPartitions(ctx, partitions); err != nil {
			return err
		}
		return q.PruneIDs(ctx, params)
	})
}
