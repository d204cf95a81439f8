// Package testdomain is a small domain for the engine's own tests, which must outlive the example domain.
// Each event appends a row to the table effects, and can be told to fail.
package testdomain

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"

	"example.com/onceward/worker"
)

//go:embed *.sql
var migrations embed.FS

// Failure is how an event fails until its id is in the table healed.
type Failure string

// The failures.
const (
	Permanent Failure = "permanent"
	Transient Failure = "transient"
	NotYet    Failure = "notyet"
	Panic     Failure = "panic"
	SQL       Failure = "sql"      // a check violation
	Deferred  Failure = "deferred" // a foreign key violation at COMMIT
	Ignore    Failure = "ignore"
)

// Event is a record's value. Key, Seq and Amount are its content: Fail and Emit make no conflict.
type Event struct {
	ID     string  `json:"id"`
	Key    string  `json:"key"`
	Seq    int64   `json:"seq"`
	Amount int64   `json:"amount"`
	Type   string  `json:"type,omitempty"`
	Fail   Failure `json:"fail,omitempty"`
	// Emit names a topic that gets a copy of the record once the event is applied.
	Emit string `json:"emit,omitempty"`
}

// JSON is the event as a record's value.
func (e Event) JSON() []byte {
	value, _ := json.Marshal(e) // Strings and numbers always encode.
	return value
}

// Form is a handler form.
type Form string

// The handler forms. All give the same results.
const (
	Each  Form = "each"
	Waves Form = "waves"
	Runs  Form = "runs"
)

// Forms lists every form.
var Forms = []Form{Each, Waves, Runs}

// HealSQL mends the event whose id is its argument.
const HealSQL = "INSERT INTO healed VALUES ($1) ON CONFLICT DO NOTHING"

const samples = `{"id":"e1","key":"a","seq":1,"amount":100}
{"id":"e2","key":"b","seq":1,"amount":250}
{"id":"e3","key":"a","seq":2,"amount":-40}
{"id":"e4","key":"b","seq":2,"amount":5,"fail":"ignore"}
`

type event = worker.Event[Event]

// New returns the domain with its handler in the given form. Setup creates the emits topics.
func New(form Form, emits ...string) worker.Domain[Event] {
	handlers := map[Form]worker.Handler[Event]{
		Each: worker.Each(applyOne),
		Waves: worker.Waves(func(ctx context.Context, tx *worker.Tx, events []*event) error {
			return applyAll(ctx, tx, slices.Values(events))
		}),
		Runs: worker.Runs(func(ctx context.Context, tx *worker.Tx, batch *worker.Batch[Event]) error {
			return applyAll(ctx, tx, batch.All())
		}),
	}
	return worker.Domain[Event]{
		Spec: worker.Spec{
			Name: "testdomain", Topic: "test.events", Migrations: migrations,
			Key: key, Checks: checks, Samples: []byte(samples),
			Prepare: func(worker.Config) (worker.OwnTopics, error) { return worker.OwnTopics{Emits: emits}, nil },
		},
		Decode: decode,
		Apply:  handlers[form],
	}
}

func decode(_ context.Context, record *worker.Record) (event, error) {
	var e Event
	if err := json.Unmarshal(record.Value, &e); err != nil {
		return event{}, err
	}
	return event{
		ID: e.ID, Type: e.Type, AggregateID: e.Key, Amount: e.Amount, Currency: "XTS", Payload: e,
		Content: worker.Fields(e.Key, strconv.FormatInt(e.Seq, 10), strconv.FormatInt(e.Amount, 10)),
	}, nil
}

func key(value []byte) []byte {
	var e struct {
		Key string `json:"key"`
	}
	if json.Unmarshal(value, &e) != nil || e.Key == "" {
		return nil
	}
	return []byte(e.Key)
}

// applyOne writes before it fails, so that a missing rollback shows.
func applyOne(ctx context.Context, tx *worker.Tx, e *event) error {
	if err := Write(ctx, tx, e); err != nil {
		return err
	}
	verdict, err := misbehave(ctx, tx, e)
	if err != nil {
		return err
	}
	return verdict
}

func applyAll(ctx context.Context, tx *worker.Tx, events iter.Seq[*event]) error {
	var accepted []*event
	for e := range events {
		switch verdict, err := misbehave(ctx, tx, e); {
		case err != nil:
			return err
		case verdict != nil:
			e.Reject(verdict)
		default:
			accepted = append(accepted, e)
		}
	}
	return write(ctx, tx, accepted)
}

// misbehave acts out the event's failure. The verdict concerns this event alone; err comes from Postgres.
func misbehave(ctx context.Context, tx *worker.Tx, e *event) (verdict, err error) {
	fail := e.Payload.Fail
	if fail == "" {
		return nil, nil
	}
	var healed bool
	if err := tx.QueryRow(ctx, "SELECT EXISTS (SELECT FROM healed WHERE event_id = $1)", e.ID).Scan(&healed); err != nil || healed {
		return nil, err
	}
	cause := fmt.Errorf("event %s was told to fail: %s", e.ID, fail)
	switch fail {
	case Permanent:
		return worker.Permanent(cause), nil
	case Transient:
		return cause, nil
	case NotYet:
		return worker.NotYet(cause), nil
	case Ignore:
		return worker.Ignore, nil
	case Panic:
		panic(cause)
	case SQL, Deferred:
		_, err := tx.Exec(ctx, "INSERT INTO traps (kind, event_id) VALUES ($1, $2)", string(fail), e.ID)
		return nil, err
	}
	return worker.Permanent(errors.New("unknown failure " + string(fail))), nil
}

// Write is the event's effect with no failure acted out, for tests that bring their own handler.
func Write(ctx context.Context, tx *worker.Tx, e *worker.Event[Event]) error {
	return write(ctx, tx, []*event{e})
}

func write(ctx context.Context, tx *worker.Tx, events []*event) error {
	var ids, keys []string
	var seqs, amounts []int64
	for _, e := range events {
		p := e.Payload
		ids, keys, seqs, amounts = append(ids, p.ID), append(keys, p.Key), append(seqs, p.Seq), append(amounts, p.Amount)
		if p.Emit != "" {
			tx.Emit(e, worker.Message{Topic: p.Emit, Key: e.Record.Key, Value: e.Record.Value})
		}
	}
	_, err := tx.Exec(ctx, `INSERT INTO effects (event_id, key, seq, amount)
		SELECT * FROM unnest($1::text[], $2::text[], $3::bigint[], $4::bigint[])`, ids, keys, seqs, amounts)
	return err
}

func checks(ctx context.Context, db worker.DB) ([]worker.Check, error) {
	var doubled int64
	err := db.QueryRow(ctx, "SELECT count(*) - count(DISTINCT event_id) FROM effects").Scan(&doubled)
	check := worker.Check{Name: "no event has two effects"}
	if doubled > 0 {
		check.Fault = fmt.Sprintf("%d effects repeat an event", doubled)
	}
	return []worker.Check{check}, err
}
