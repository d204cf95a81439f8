package admin

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math/big"
	"time"

	"github.com/google/uuid"

	"example.com/onceward/store"
)

// Letter is a dead letter, or another row of the inbox. Its text comes from records and errors, and is not to be trusted.
type Letter struct {
	ID uuid.UUID `json:"id"`
	// EventID is empty if the record did not decode.
	EventID     string      `json:"event_id"`
	State       store.State `json:"state"`
	Class       string      `json:"class"`
	Error       string      `json:"error"`
	ErrorType   string      `json:"error_type"`
	Cause       string      `json:"cause"`
	EventType   string      `json:"event_type"`
	AggregateID string      `json:"aggregate_id"`
	Amount      int64       `json:"amount"`
	Currency    string      `json:"currency"`
	Topic       string      `json:"topic"`
	Partition   int32       `json:"partition"`
	Offset      int64       `json:"offset"`
	// Key is the start of the record's key, made fit to show. It is nil for Kafka's null.
	Key *string `json:"key"`
	// HoldsKey is true if later events of the key wait for this one.
	HoldsKey bool       `json:"holds_key"`
	Attempts int32      `json:"attempts"`
	FailedAt time.Time  `json:"failed_at,omitzero"`
	DueAt    *time.Time `json:"due_at,omitempty"`
	ClosedAt *time.Time `json:"closed_at,omitempty"`
	Partner  string     `json:"partner,omitempty"`
	// Edited: an edit is in force. EditPending: one awaits approval.
	Edited      bool `json:"edited"`
	EditPending bool `json:"edit_pending"`
	Erased      bool `json:"erased"`
}

// Position is where the record was read.
func (l Letter) Position() string { return positionOf(l.Topic, l.Partition, l.Offset) }

// Money is the event's amount, if it has one.
func (l Letter) Money() (money Money) {
	money.add(l.Currency, big.NewInt(l.Amount))
	return money
}

func positionOf(topic string, partition int32, offset int64) string {
	return fmt.Sprintf("%s/%d@%d", topic, partition, offset)
}

func letterID(letter Letter) uuid.UUID { return letter.ID }

// List is one page of the letters that match, oldest first.
func (a *Admin) List(ctx context.Context, filter Filter, page Page) (Paged[Letter], error) {
	return look(ctx, a, func(q *store.Queries, group layout) (Paged[Letter], error) {
		return pageOf(page, func(rows int32) ([]store.ListLettersRow, error) {
			return listLetters(ctx, q, group, filter, page.After, rows)
		}, group.letterOf, letterID)
	})
}

// Letters yields every open dead letter; see LettersWhere.
func (a *Admin) Letters(ctx context.Context) iter.Seq2[Letter, error] {
	return a.LettersWhere(ctx, Filter{})
}

var errEnough = errors.New("the caller has seen enough")

// LettersWhere yields every letter that matches, oldest first, in constant memory. An error ends the sequence.
func (a *Admin) LettersWhere(ctx context.Context, filter Filter) iter.Seq2[Letter, error] {
	return func(yield func(Letter, error) bool) {
		err := a.eachPage(ctx, filter, func(group layout, rows []store.ListLettersRow) error {
			for _, row := range rows {
				if !yield(group.letterOf(row), nil) {
					return errEnough
				}
			}
			return nil
		})
		if err != nil && !errors.Is(err, errEnough) {
			yield(Letter{}, err)
		}
	}
}

// eachPage reads each page in a transaction that has ended when use is called, so that a slow reader holds nothing up.
func (a *Admin) eachPage(ctx context.Context, filter Filter, use func(layout, []store.ListLettersRow) error) error {
	for after := uuid.Nil; ; {
		var rows []store.ListLettersRow
		group, err := look(ctx, a, func(q *store.Queries, group layout) (_ layout, err error) {
			rows, err = listLetters(ctx, q, group, filter, after, MaxPageRows)
			return group, err
		})
		if err != nil {
			return err
		}
		if err := use(group, rows); err != nil || len(rows) < MaxPageRows {
			return err
		}
		after = rows[len(rows)-1].ID
	}
}

func listLetters(ctx context.Context, q *store.Queries, group layout, filter Filter, after uuid.UUID, rows int32) ([]store.ListLettersRow, error) {
	m, err := filter.matcher(group)
	if err != nil {
		return nil, err
	}
	return q.ListLetters(ctx, store.ListLettersParams{PartitionIds: m.PartitionIds, Filter: m.Filter, After: after, MaxRows: rows})
}

// letters describes those of the rows that exist, in the order they were parked.
func (l layout) letters(ctx context.Context, q *store.Queries, ids []uuid.UUID) ([]Letter, error) {
	rows, err := q.LettersByID(ctx, store.LettersByIDParams{GroupID: l.ID, Ids: ids})
	return mapped(rows, func(row store.LettersByIDRow) Letter { return l.letterOf(store.ListLettersRow(row)) }), err
}

func (l layout) lettersByID(ctx context.Context, q *store.Queries, ids []uuid.UUID) (map[uuid.UUID]*Letter, error) {
	letters, err := l.letters(ctx, q, ids)
	byID := make(map[uuid.UUID]*Letter, len(letters))
	for i := range letters {
		byID[letters[i].ID] = &letters[i]
	}
	return byID, err
}

func (l layout) letterOf(row store.ListLettersRow) Letter {
	partition := l.partitions[row.PartitionID]
	letter := Letter{
		ID: row.ID, EventID: row.EventID, State: row.State, Class: row.ErrorClass, Error: row.ErrorMessage, ErrorType: row.ErrorType,
		EventType: row.EventType, AggregateID: row.AggregateID, Amount: row.Amount, Currency: row.Currency,
		Topic: partition.Topic, Partition: partition.Partition, Offset: row.SourceOffset,
		HoldsKey: row.InLine, Attempts: row.Attempts, DueAt: utc(row.DueAt), ClosedAt: utc(row.ClosedAt), Partner: row.Partner,
		Edited: row.Edited, EditPending: row.EditPending, Erased: row.Erased,
	}
	if row.FailedAt != nil {
		letter.FailedAt, letter.Cause = row.FailedAt.UTC(), causeID(row.Cause)
	}
	if row.KeyStart != nil {
		letter.Key = new(store.Text(string(row.KeyStart), 3*len(row.KeyStart)))
	}
	return letter
}
