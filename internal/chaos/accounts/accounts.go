// Package accounts is the chaos run's domain. It has no defence of its own against a repeated or
// misplaced event, so every slip of the engine shows in its books.
package accounts

import (
	"context"
	"embed"
	"errors"
	"math/rand/v2"

	"example.com/onceward/internal/chaos/script"
	"example.com/onceward/worker"
)

//go:embed *.sql
var migrations embed.FS

// New returns the domain, with its partner at that URL.
func New(partnerURL string) worker.Domain[script.Event] {
	partner := newBank(partnerURL)
	return worker.Domain[script.Event]{
		Spec: worker.Spec{
			Name: script.Group, Topic: script.InputTopic, Migrations: migrations,
			Prepare: func(worker.Config) (worker.OwnTopics, error) {
				return worker.OwnTopics{Emits: []string{script.OutputTopic}}, nil
			},
		},
		Decode: decode,
		Apply: worker.Runs(func(ctx context.Context, tx *worker.Tx, batch *worker.Batch[script.Event]) error {
			return apply(ctx, tx, batch, partner)
		}),
		Partners: []worker.AnyPartner[script.Event]{partner},
	}
}

// Mend makes events that need mending succeed from now on.
func Mend(ctx context.Context, db worker.DB, numbers []int32) error {
	_, err := db.Exec(ctx, `INSERT INTO chaos_mended SELECT unnest($1::int[]) ORDER BY 1 ON CONFLICT DO NOTHING`, numbers)
	return err
}

func decode(_ context.Context, record *worker.Record) (worker.Event[script.Event], error) {
	e, err := script.Parse(record.Value)
	if err != nil {
		return worker.Event[script.Event]{}, err
	}
	return worker.Event[script.Event]{ID: e.ID(), Payload: e}, nil
}

// BookSQL writes a batch. The run aims faults at the transactions that hold it.
const BookSQL = `
WITH entries AS (
    INSERT INTO chaos_entries (event, account, amount, receipt)
    SELECT * FROM unnest($1::int[], $2::int[], $3::int[], $4::bigint[])
    RETURNING account, amount
)
INSERT INTO chaos_balances AS b SELECT account, sum(amount) FROM entries GROUP BY account ORDER BY account
ON CONFLICT (account) DO UPDATE SET balance = b.balance + excluded.balance`

func apply(ctx context.Context, tx *worker.Tx, batch *worker.Batch[script.Event], partner *bank) error {
	for e := range batch.All() {
		if err := misbehave(ctx, tx, e); err != nil {
			return err
		}
	}
	var numbers, accounts, amounts []int32
	var receipts []int64
	for e := range batch.All() {
		p := e.Payload
		numbers, accounts, amounts = append(numbers, p.Number), append(accounts, p.Account), append(amounts, p.Amount)
		var receipt int64
		if partner.Needs(e) {
			receipt = partner.Answer(e)
		}
		receipts = append(receipts, receipt)
		if p.Emits {
			tx.Emit(e, worker.Message{Topic: script.OutputTopic, Key: e.Record.Key, Value: e.Record.Value})
		}
	}
	if len(numbers) == 0 {
		return nil
	}
	_, err := tx.Exec(ctx, BookSQL, numbers, accounts, amounts, receipts)
	return err
}

var errScripted = errors.New("the script has this event fail")

// misbehave acts out the event's trait. An error that it returns fails the whole batch.
func misbehave(ctx context.Context, tx *worker.Tx, e *worker.Event[script.Event]) error {
	switch trait := e.Payload.Trait; {
	case trait == script.Flaky && rand.IntN(2) == 0:
		e.Reject(errScripted)
	case trait == script.Early && rand.IntN(2) == 0:
		e.Reject(worker.NotYet(errScripted))
	case trait.NeedsMending():
		var mended bool
		err := tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM chaos_mended WHERE event = $1)`, e.Payload.Number).Scan(&mended)
		if err != nil || mended {
			return err
		}
		if trait == script.Refused {
			_, err := tx.Exec(ctx, `SELECT 1 / 0`)
			return err
		}
		e.Reject(worker.Permanent(errScripted))
	}
	return nil
}
