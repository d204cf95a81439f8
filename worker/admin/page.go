package admin

import (
	"cmp"

	"github.com/google/uuid"
)

// MaxPageRows is the largest Page.Limit.
const MaxPageRows = 1000

const defaultPageRows = 50

// Page asks for part of a list. The zero value is the first 50 items.
type Page struct {
	// After is the Next of the page before.
	After uuid.UUID
	Limit int
}

// Paged is part of a list. Next is uuid.Nil on the last page.
type Paged[T any] struct {
	Items []T       `json:"items"`
	Next  uuid.UUID `json:"next"`
}

// before is the cursor of a list that has the newest first.
func (p Page) before() uuid.UUID { return cmp.Or(p.After, uuid.Max) }

// pageOf fetches one row more than it needs, to learn whether another page follows.
func pageOf[R, T any](page Page, fetch func(rows int32) ([]R, error), itemOf func(R) T, idOf func(T) uuid.UUID) (Paged[T], error) {
	limit := cmp.Or(page.Limit, defaultPageRows)
	if limit < 1 || limit > MaxPageRows {
		return Paged[T]{}, inputErrorf("a page has from 1 to %d rows", MaxPageRows)
	}
	rows, err := fetch(int32(limit) + 1)
	paged := Paged[T]{Items: mapped(rows[:min(len(rows), limit)], itemOf)}
	if len(rows) > limit {
		paged.Next = idOf(paged.Items[limit-1])
	}
	return paged, err
}

func mapped[From, To any](all []From, convert func(From) To) []To {
	converted := make([]To, len(all))
	for i, one := range all {
		converted[i] = convert(one)
	}
	return converted
}
