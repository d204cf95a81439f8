package admin

import (
	"context"
	"iter"
	"time"

	"github.com/google/uuid"

	"example.com/onceward/store"
)

// Letter is an open dead letter. Its text comes from records and errors, and is not to be trusted.
type Letter struct {
	ID uuid.UUID `json:"id"`
	// EventID is empty if the record did not decode.
	EventID     string `json:"event_id"`
	Class       string `json:"class"`
	Error       string `json:"error"`
	ErrorType   string `json:"error_type"`
	EventType   string `json:"event_type"`
	AggregateID string `json:"aggregate_id"`
	Amount      int64  `json:"amount"`
	Currency    string `json:"currency"`
	Topic       string `json:"topic"`
	Partition   int32  `json:"partition"`
	Offset      int64  `json:"offset"`
	// Key is the start of the record's key, made fit to show. It is nil for Kafka's null.
	Key *string `json:"key"`
	// HoldsKey is true if later events of the key wait for this one.
	HoldsKey bool      `json:"holds_key"`
	Attempts int32     `json:"attempts"`
	FailedAt time.Time `json:"failed_at"`
}

const pageRows = 1000

// Letters yields every open dead letter, oldest first, in constant memory. An error ends the sequence.
func (a *Admin) Letters(ctx context.Context) iter.Seq2[Letter, error] {
	return func(yield func(Letter, error) bool) {
		group, err := a.group(ctx)
		if err != nil {
			yield(Letter{}, err)
			return
		}
		for after := uuid.Nil; ; {
			rows, err := store.New(a.pool).ListLetters(ctx, store.ListLettersParams{GroupID: group.ID, After: after, MaxRows: pageRows})
			if err != nil {
				yield(Letter{}, err)
				return
			}
			for _, row := range rows {
				if after = row.ID; !yield(letterOf(row), nil) {
					return
				}
			}
			if len(rows) < pageRows {
				return
			}
		}
	}
}

func letterOf(row store.ListLettersRow) Letter {
	letter := Letter{
		ID: row.ID, EventID: row.EventID, Class: row.ErrorClass, Error: row.ErrorMessage, ErrorType: row.ErrorType,
		EventType: row.EventType, AggregateID: row.AggregateID, Amount: row.Amount, Currency: row.Currency,
		Topic: row.Topic, Partition: row.Partition, Offset: row.SourceOffset,
		HoldsKey: row.InLine, Attempts: row.Attempts, FailedAt: row.FailedAt.UTC(),
	}
	if row.KeyStart != nil {
		letter.Key = new(store.Text(string(row.KeyStart), 3*len(row.KeyStart)))
	}
	return letter
}
