package admin

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"example.com/onceward/store"
)

// Attempt is one failure of an event.
type Attempt struct {
	Class    string    `json:"class"`
	Type     string    `json:"type"`
	Error    string    `json:"error"`
	Stack    string    `json:"stack"`
	FailedAt time.Time `json:"failed_at"`
}

// Detail is all that is known of a row of the inbox.
type Detail struct {
	Record
	// Version changes whenever an operator acts on the letter.
	Version int64 `json:"version"`
	// History has the first failure and the latest hundred, oldest first.
	History []Attempt `json:"history"`
	Edits   []Edit    `json:"edits"`
	// HeldCount counts the events that are held behind it, and Held lists the first of them.
	HeldCount int64    `json:"held_count"`
	Held      []Letter `json:"held"`
	// Behind is the first of its line, if it is held itself.
	Behind *Letter `json:"behind,omitempty"`
	// CallInDoubt: a call to the partner may have had an effect that was not recorded.
	CallInDoubt bool `json:"call_in_doubt"`
}

const heldShown = 20

// Show describes a dead letter, open or closed, or any other row of the inbox.
func (a *Admin) Show(ctx context.Context, id uuid.UUID) (Detail, error) {
	return look(ctx, a, func(q *store.Queries, group layout) (Detail, error) {
		row, err := loadLetter(ctx, q, group, id)
		if err != nil {
			return Detail{}, err
		}
		letters, err := group.letters(ctx, q, []uuid.UUID{id})
		if err != nil {
			return Detail{}, err
		}
		detail := Detail{Version: int64(row.Version), Held: []Letter{}, CallInDoubt: row.CallInDoubt}
		detail.Record = recordOf(letters[0], store.LoadRecordsRow{
			TimestampMs: row.TimestampMs, Key: row.Key, Value: row.Value, EditedValue: row.EditedValue,
			HeaderKeys: row.HeaderKeys, HeaderValues: row.HeaderValues,
		})
		if detail.History, err = historyOf(row); err != nil {
			return Detail{}, err
		}
		edits, err := q.EditsOfLetter(ctx, id)
		if detail.Edits = mapped(edits, editOf); err != nil || !row.InLine {
			return detail, err
		}
		return detail, detail.readLine(ctx, q, group, row)
	})
}

func historyOf(row store.InboxRow) (history []Attempt, err error) {
	err = json.Unmarshal(row.EarlierFailures, &history)
	if row.FailedAt != nil && !row.Erased {
		history = append(history, Attempt{row.ErrorClass, row.ErrorType, row.ErrorMessage, row.ErrorStack, *row.FailedAt})
	}
	for i := range history {
		history[i].FailedAt = history[i].FailedAt.UTC()
	}
	return history, err
}

func (d *Detail) readLine(ctx context.Context, q *store.Queries, group layout, row store.InboxRow) error {
	holders, err := group.holdersOf(ctx, q, []uuid.UUID{row.ID})
	if err != nil {
		return err
	}
	d.Behind = holders[row.ID]
	held, err := q.HeldBehind(ctx, store.HeldBehindParams{PartitionID: row.PartitionID, KeyHash: row.KeyHash, Place: row.Place, MaxRows: heldShown})
	if err != nil || len(held) == 0 {
		return err
	}
	d.HeldCount = held[0].Total
	d.Held, err = group.letters(ctx, q, mapped(held, func(h store.HeldBehindRow) uuid.UUID { return h.ID }))
	return err
}

func loadLetter(ctx context.Context, q *store.Queries, group layout, id uuid.UUID) (store.InboxRow, error) {
	row, err := q.LoadLetter(ctx, store.LoadLetterParams{GroupID: group.ID, ID: id})
	if errors.Is(err, pgx.ErrNoRows) {
		err = refusef(ErrNotFound, "there is no dead letter %s", id)
	}
	return row, err
}

// holdersOf finds what each of the rows waits for, if it is held.
func (l layout) holdersOf(ctx context.Context, q *store.Queries, ids []uuid.UUID) (map[uuid.UUID]*Letter, error) {
	pairs, err := q.HoldersOf(ctx, ids)
	if err != nil || len(pairs) == 0 {
		return nil, err
	}
	fronts, err := l.lettersByID(ctx, q, mapped(pairs, func(pair store.HoldersOfRow) uuid.UUID { return pair.Holder }))
	holders := map[uuid.UUID]*Letter{}
	for _, pair := range pairs {
		holders[pair.ID] = fronts[pair.Holder]
	}
	return holders, err
}
