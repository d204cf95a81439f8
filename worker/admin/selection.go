package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"example.com/onceward/internal/plaintext"
	"example.com/onceward/store"
)

// Selection is a set of letters as they were when they were picked. An action on it touches no
// other letter, and skips one that has changed since, so what an operator confirmed is what is done.
type Selection struct {
	scope       LetterScope
	description string
	// picks are by partition, and then in the order read.
	picks   []pick
	skipped []Skipped
}

// Len is the number of letters that were in scope when they were picked.
func (s Selection) Len() int { return len(s.picks) }

// Skipped lists the ids that were asked for and were not in scope.
func (s Selection) Skipped() []Skipped { return slices.Clone(s.skipped) }

// Sample keeps n letters, spread evenly over partitions and time.
func (s Selection) Sample(n int) Selection {
	if n >= len(s.picks) {
		return s
	}
	all := s.picks
	s.picks = make([]pick, max(n, 0))
	for i := range s.picks {
		s.picks[i] = all[i*len(all)/n]
	}
	s.description = fmt.Sprintf("a sample of %d in %d: %s", len(s.picks), len(all), s.description)
	return s
}

func (s Selection) require(scope LetterScope) error {
	if s.scope != scope {
		return inputErrorf("this action takes letters of scope %q, and the selection has %q", scope, s.scope)
	}
	return nil
}

// pick is kept small: a selection may hold millions.
type pick struct {
	id                       uuid.UUID
	place                    int64
	partition, size, version int32
}

func pickOf(row store.PickLettersRow) pick {
	return pick{id: row.ID, place: row.Place, partition: row.PartitionID, size: row.Size, version: row.Version}
}

func pickID(p pick) uuid.UUID { return p.id }

func inOrderRead(p, q pick) int {
	return cmp.Or(cmp.Compare(p.partition, q.partition), cmp.Compare(p.place, q.place))
}

// Skipped is a letter that an action left alone.
type Skipped struct {
	ID  uuid.UUID `json:"id"`
	Why string    `json:"why"`
}

// SelectAll picks every open dead letter.
func (a *Admin) SelectAll(ctx context.Context) (Selection, error) {
	return a.SelectWhere(ctx, Filter{})
}

// SelectWhere picks the letters that match, except those that have been erased.
func (a *Admin) SelectWhere(ctx context.Context, filter Filter) (Selection, error) {
	return look(ctx, a, func(q *store.Queries, group layout) (Selection, error) {
		m, err := filter.matcher(group)
		if err != nil {
			return Selection{}, err
		}
		rows, err := q.PickMatchingLetters(ctx, m)
		selection := Selection{scope: filter.Scope, description: cmp.Or(filter.String(), "all"), picks: make([]pick, 0, len(rows))}
		for _, row := range rows {
			if !row.Erased {
				selection.picks = append(selection.picks, pickOf(store.PickLettersRow(row)))
			}
		}
		slices.SortFunc(selection.picks, inOrderRead)
		return selection, err
	})
}

// Select picks open dead letters by id; see SelectIn.
func (a *Admin) Select(ctx context.Context, ids ...uuid.UUID) (Selection, error) {
	return a.SelectIn(ctx, ScopeOpen, ids...)
}

// SelectIn picks letters by id. One that is not in scope shows up as skipped in the action's result.
func (a *Admin) SelectIn(ctx context.Context, scope LetterScope, ids ...uuid.UUID) (Selection, error) {
	if err := scope.check(); err != nil {
		return Selection{}, err
	}
	return look(ctx, a, func(q *store.Queries, group layout) (Selection, error) {
		rows, err := lookUp(ctx, q, group.ID, ids)
		selection, seen := Selection{scope: scope}, map[uuid.UUID]bool{}
		for _, id := range ids {
			if seen[id] {
				continue
			}
			seen[id] = true
			if why := scope.whyNot(rows[id]); why != "" {
				selection.skipped = append(selection.skipped, Skipped{id, why})
			} else {
				selection.picks = append(selection.picks, pickOf(rows[id]))
			}
		}
		selection.description = plaintext.Count(len(seen), "letter") + " by id"
		slices.SortFunc(selection.picks, inOrderRead)
		return selection, err
	})
}

func lookUp(ctx context.Context, q *store.Queries, group int16, ids []uuid.UUID) (map[uuid.UUID]store.PickLettersRow, error) {
	rows, err := q.PickLetters(ctx, store.PickLettersParams{GroupID: group, Ids: ids})
	byID := make(map[uuid.UUID]store.PickLettersRow, len(rows))
	for _, row := range rows {
		byID[row.ID] = row
	}
	return byID, err
}

// objection says why an action must leave a row alone, or is empty. The zero row stands for none.
type objection func(store.PickLettersRow) string

func (s LetterScope) whyNot(row store.PickLettersRow) string {
	switch row.State {
	case "":
		if s == ScopeRetrying {
			return "no such event is waiting"
		}
		return "there is no such dead letter"
	case store.StateDead:
		if s == ScopeOpen {
			return ""
		}
		return "it is an open dead letter; replay or discard it"
	case store.StateDiscarded, store.StateApplied, store.StateIgnored, store.StateDuplicate:
		switch {
		case s == ScopeClosed && row.Erased:
			return "it has already been erased"
		case s == ScopeClosed:
			return ""
		case row.State == store.StateDuplicate:
			return "it has already been closed as a duplicate"
		}
		return "it has already been " + string(row.State)
	default:
		switch {
		case s == ScopeRetrying && row.State == store.StateRetrying:
			return ""
		case s == ScopeOpen:
			return "it is not dead but waiting to run (" + string(row.State) + ")"
		}
		return "it is waiting to run (" + string(row.State) + ")"
	}
}

func whyNotReplay(row store.PickLettersRow) string {
	if row.EditPending {
		return "its edit awaits approval"
	}
	return ScopeOpen.whyNot(row)
}

const (
	changedMeanwhile = "it changed meanwhile: "
	otherVersion     = "it was edited or failed again"
)

// sortOut tells the letters that are still as they were picked from the rest.
func sortOut(ctx context.Context, q *store.Queries, group int16, picks []pick, objects objection) (unchanged []uuid.UUID, skipped []Skipped, err error) {
	rows, err := lookUp(ctx, q, group, mapped(picks, pickID))
	if err != nil {
		return nil, nil, err
	}
	for _, picked := range picks {
		row := rows[picked.id]
		switch why := objects(row); {
		case row.Version != picked.version || (why != "" && !row.EditPending):
			skipped = append(skipped, Skipped{picked.id, changedMeanwhile + cmp.Or(why, otherVersion)})
		case why != "":
			skipped = append(skipped, Skipped{picked.id, why})
		default:
			unchanged = append(unchanged, picked.id)
		}
	}
	return unchanged, skipped, nil
}

// lockUnchanged is sortOut under the partition's lock, so that its answer holds until the transaction ends.
func lockUnchanged(ctx context.Context, q *store.Queries, partition store.Partition, picks []pick, objects objection) ([]uuid.UUID, []Skipped, error) {
	if _, err := q.LockPartitions(ctx, []int32{partition.ID}); err != nil {
		return nil, nil, err
	}
	return sortOut(ctx, q, partition.GroupID, picks, objects)
}

const (
	chunkRows  = 1000
	chunkBytes = 8 << 20
)

// fitting is how many of the first items make one chunk: at least one.
func fitting[T any](items []T, most int, size func(T) int32) (n int) {
	for bytes := 0; n < min(len(items), most) && bytes < chunkBytes; n++ {
		bytes += int(size(items[n]))
	}
	return n
}

// chunks splits the selection into transactions of one partition each. Partitions take turns, which keeps
// all workers busy, and each goes in the order read. rows bounds a chunk, given how many letters come before it.
func (s Selection) chunks(rows func(before int) int) (chunks [][]pick) {
	var partitions [][]pick
	for start, end := 0, 0; start < len(s.picks); start = end {
		for end < len(s.picks) && s.picks[end].partition == s.picks[start].partition {
			end++
		}
		partitions = append(partitions, s.picks[start:end])
	}
	for before := 0; len(partitions) > 0; {
		for i, left := range partitions {
			n := fitting(left, rows(before), func(p pick) int32 { return p.size })
			chunks, partitions[i], before = append(chunks, left[:n]), left[n:], before+n
		}
		partitions = slices.DeleteFunc(partitions, func(left []pick) bool { return len(left) == 0 })
	}
	return chunks
}
