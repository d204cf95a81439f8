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

// loadParked takes the partition's ready inbox rows, the held ones right behind them, and those whose calls have ended.
func (t *turn) loadParked(ctx context.Context) error {
	share, limit := t.shares[0], int32(t.limit) //nolint:gosec // Settings bound the size.
	ready, err := t.queries.ReadyRows(ctx, store.ReadyRowsParams{PartitionID: share.part.id, MaxRows: limit})
	if err != nil {
		return err
	}
	answered, err := t.endCalls(ctx)
	if err != nil || len(ready)+len(answered) == 0 {
		return err
	}
	// Whatever this turn leaves, the next one looks at.
	t.woken = append(t.woken, share.part.id)

	ids := slices.Collect(maps.Keys(answered))
	unreached, keys := map[uuid.UUID]bool{}, map[int64]bool{}
	for _, row := range ready {
		if row.InLine {
			unreached[row.ID], keys[*row.KeyHash] = true, true
		} else {
			ids = append(ids, row.ID)
		}
	}
	if len(keys) > 0 {
		fronts, err := t.queries.LineFronts(ctx, store.LineFrontsParams{
			PartitionID: share.part.id, KeyHashes: slices.Collect(maps.Keys(keys)),
			PerKey: limit / int32(len(keys)), //nolint:gosec // There are at most limit keys.
		})
		if err != nil {
			return err
		}
		for _, row := range fronts {
			if row.State != store.StateReady && row.State != store.StateHeld {
				keys[*row.KeyHash] = false
			} else if keys[*row.KeyHash] {
				ids = append(ids, row.ID)
				delete(unreached, row.ID)
			}
		}
	}
	// A dead letter that was replayed ahead of an earlier one of its key waits for that one.
	if len(unreached) > 0 {
		if err := t.queries.HoldRows(ctx, slices.Collect(maps.Keys(unreached))); err != nil {
			return err
		}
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
