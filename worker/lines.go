package worker

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/google/uuid"

	"example.com/onceward/store"
)

// heldLines finds the keys of fresh records that have an earlier event waiting in the inbox.
func (t *turn) heldLines(ctx context.Context) (map[line]bool, error) {
	held := map[line]bool{}
	for _, share := range t.shares {
		if t.parked || !share.hasParked {
			continue
		}
		params := store.HeldKeysParams{PartitionID: share.part.id}
		for _, it := range share.items {
			if it.inLine() {
				params.KeyHashes = append(params.KeyHashes, it.line().keyHash)
			}
		}
		slices.Sort(params.KeyHashes)
		params.KeyHashes = slices.Compact(params.KeyHashes)
		hashes, err := t.queries.HeldKeys(ctx, params)
		if err != nil {
			return nil, fmt.Errorf("looking up held keys: %w", err)
		}
		for _, hash := range hashes {
			held[line{share.part.id, hash}] = true
		}
	}
	return held, nil
}

// candidate is an inbox row that may run in this turn. One in no line has no key.
type candidate struct {
	id  uuid.UUID
	key *int64
}

// findRunnable lists the partition's ready inbox rows, and the held ones right behind them in their order.
func (t *turn) findRunnable(ctx context.Context) (found []candidate, anyReady bool, err error) {
	partitionID, breadth := t.shares[0].part.id, int32(t.breadth) // Settings bound the size.
	ready, err := t.queries.ReadyRows(ctx, store.ReadyRowsParams{PartitionID: partitionID, MaxRows: breadth})
	if err != nil {
		return nil, false, err
	}
	unreached, keys := map[uuid.UUID]bool{}, map[int64]bool{}
	for _, row := range ready {
		if row.InLine {
			unreached[row.ID], keys[*row.KeyHash] = true, true
		} else {
			found = append(found, candidate{id: row.ID})
		}
	}
	if len(keys) == 0 {
		return found, len(ready) > 0, nil
	}
	fronts, err := t.queries.LineFronts(ctx, store.LineFrontsParams{
		PartitionID: partitionID, KeyHashes: slices.Collect(maps.Keys(keys)),
		PerKey: breadth / int32(len(keys)), // There are at most breadth keys.
	})
	if err != nil {
		return nil, false, err
	}
	for _, row := range fronts {
		if row.State != store.StateReady && row.State != store.StateHeld {
			keys[*row.KeyHash] = false
		} else if keys[*row.KeyHash] {
			found = append(found, candidate{row.ID, row.KeyHash})
			delete(unreached, row.ID)
		}
	}
	// A dead letter that was replayed ahead of an earlier one of its key waits for that one.
	if len(unreached) > 0 {
		err = t.queries.HoldRows(ctx, slices.Collect(maps.Keys(unreached)))
	}
	return found, true, err
}

// keepSuspects holds a search for a culprit to the rows that it began with. Left alone, a long line would
// keep filling the search's small turns with rows that were never in the failed one.
func (l *lane) keepSuspects(found []candidate) []candidate {
	cutOff := map[int64]bool{}
	kept := slices.DeleteFunc(slices.Clone(found), func(c candidate) bool {
		if c.key == nil {
			return !l.suspectRows[c.id]
		}
		cutOff[*c.key] = cutOff[*c.key] || !l.suspectRows[c.id]
		return cutOff[*c.key]
	})
	if len(kept) > 0 {
		return kept
	}
	l.suspectRows = make(map[uuid.UUID]bool, len(found))
	for _, c := range found {
		l.suspectRows[c.id] = true
	}
	return found
}

// loadParked takes the inbox rows that can run, and those whose calls have ended.
func (t *turn) loadParked(ctx context.Context) error {
	share, limit := t.shares[0], int32(t.limit) // Settings bound the size.
	found, anyReady, err := t.findRunnable(ctx)
	if err != nil {
		return err
	}
	answered, err := t.endCalls(ctx)
	if err != nil || (!anyReady && len(answered) == 0) {
		return err
	}
	// Whatever this turn leaves, the next one looks at.
	t.woken = append(t.woken, share.part.id)

	for id := range answered {
		found = append(found, candidate{id: id})
	}
	if t.limit < t.breadth {
		found = share.lane.keepSuspects(found)
	} else {
		share.lane.suspectRows = nil
	}
	ids := make([]uuid.UUID, len(found))
	for i, c := range found {
		ids[i] = c.id
	}
	rows, err := t.queries.LoadInbox(ctx, store.LoadInboxParams{Ids: ids, MaxRows: limit, MaxBytes: int64(t.engine.config.BatchBytes)})
	for i := range rows {
		it := itemOfRow(share.part, &rows[i])
		it.call = answered[rows[i].ID]
		share.items = append(share.items, it)
	}
	return err
}

// loosenLines frees the keys that a stricter ordering policy left held.
func (e *Engine) loosenLines(ctx context.Context, queries *store.Queries, partitionID int32) error {
	for e.config.Ordering != OrderStrict {
		hashes, err := queries.LeaveLines(ctx, store.LeaveLinesParams{PartitionID: partitionID, RetryingToo: e.config.Ordering == OrderNone})
		if err != nil || len(hashes) == 0 {
			return err
		}
		params := store.PromoteLinesParams{PartitionID: partitionID}
		for _, hash := range hashes {
			params.KeyHashes = append(params.KeyHashes, *hash)
		}
		if _, err := queries.PromoteLines(ctx, params); err != nil {
			return err
		}
	}
	return nil
}
