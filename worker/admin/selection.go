package admin

import (
	"cmp"
	"context"
	"slices"

	"github.com/google/uuid"

	"example.com/onceward/store"
)

// Selection is a set of dead letters as they were when they were picked. An action on it touches no
// other letter, and skips one that has changed since, so what an operator confirmed is what is done.
type Selection struct {
	picks   []pick
	skipped []Skipped
}

// Len is the number of letters that were open when they were picked.
func (s Selection) Len() int { return len(s.picks) }

// pick is kept small: a selection may hold millions.
type pick struct {
	id              uuid.UUID
	place, failedAt int64
	partition, size int32
}

func pickOf(row store.PickLettersRow) pick {
	return pick{id: row.ID, place: row.Place, failedAt: row.FailedAt.UnixMicro(), partition: row.PartitionID, size: row.Size}
}

// Skipped is a letter that an action left alone.
type Skipped struct {
	ID  uuid.UUID `json:"id"`
	Why string    `json:"why"`
}

// SelectAll picks every open dead letter.
func (a *Admin) SelectAll(ctx context.Context) (Selection, error) {
	group, err := a.group(ctx)
	if err != nil {
		return Selection{}, err
	}
	var selection Selection
	for after := uuid.Nil; ; {
		rows, err := store.New(a.pool).PickDeadLetters(ctx, store.PickDeadLettersParams{GroupID: group.ID, After: after, MaxRows: pageRows})
		if err != nil {
			return Selection{}, err
		}
		for _, row := range rows {
			after, selection.picks = row.ID, append(selection.picks, pickOf(store.PickLettersRow(row)))
		}
		if len(rows) < pageRows {
			return selection, nil
		}
	}
}

// Select picks letters by id. One that is not open shows up as skipped in the action's result.
func (a *Admin) Select(ctx context.Context, ids ...uuid.UUID) (Selection, error) {
	group, err := a.group(ctx)
	if err != nil {
		return Selection{}, err
	}
	rows, err := lookUp(ctx, store.New(a.pool), group.ID, ids)
	if err != nil {
		return Selection{}, err
	}
	var selection Selection
	seen := map[uuid.UUID]bool{}
	for _, id := range ids {
		if seen[id] {
			continue
		}
		seen[id] = true
		if why := whyNotOpen(rows[id]); why != "" {
			selection.skipped = append(selection.skipped, Skipped{id, why})
		} else {
			selection.picks = append(selection.picks, pickOf(rows[id]))
		}
	}
	return selection, nil
}

func lookUp(ctx context.Context, q *store.Queries, group int16, ids []uuid.UUID) (map[uuid.UUID]store.PickLettersRow, error) {
	rows, err := q.PickLetters(ctx, store.PickLettersParams{GroupID: group, Ids: ids})
	byID := make(map[uuid.UUID]store.PickLettersRow, len(rows))
	for _, row := range rows {
		byID[row.ID] = row
	}
	return byID, err
}

// whyNotOpen is empty for an open dead letter. The zero row stands for none.
func whyNotOpen(row store.PickLettersRow) string {
	switch row.State {
	case store.StateDead:
		return ""
	case "":
		return "there is no such dead letter"
	case store.StateDiscarded, store.StateApplied, store.StateIgnored:
		return "it has already been " + string(row.State)
	case store.StateDuplicate:
		return "it has already been closed as a duplicate"
	default:
		return "it is not dead but waiting to run (" + string(row.State) + ")"
	}
}

const (
	chunkRows  = 1000
	chunkBytes = 8 << 20
)

// chunks splits the selection into transactions: one partition each, bounded, in the order read.
func (s Selection) chunks() [][]pick {
	picks := slices.Clone(s.picks)
	slices.SortFunc(picks, func(p, q pick) int {
		return cmp.Or(cmp.Compare(p.partition, q.partition), cmp.Compare(p.place, q.place))
	})
	var chunks [][]pick
	for len(picks) > 0 {
		n, size := 0, 0
		for n < min(len(picks), chunkRows) && size < chunkBytes && picks[n].partition == picks[0].partition {
			size += int(picks[n].size)
			n++
		}
		chunks, picks = append(chunks, picks[:n]), picks[n:]
	}
	return chunks
}
