package worker_test

import (
	"context"
	"database/sql/driver"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/onceward/internal/rig"
	"example.com/onceward/internal/testdomain"
	"example.com/onceward/internal/testenv"
	"example.com/onceward/worker"
)

func expired(ctx context.Context) context.Context {
	ctx, cancel := context.WithDeadline(ctx, time.Time{})
	cancel()
	return ctx
}

// The event's savepoint goes with its first statement. Without one, the rollback would reach the event before.
func TestStatementThatIsNeverSentUndoesNoOtherEvent(t *testing.T) {
	t.Parallel()
	for name, fail := range map[string]func(context.Context, *worker.Tx, *decoded) error{
		"alone": func(ctx context.Context, tx *worker.Tx, e *decoded) error { return writeEffect(expired(ctx), tx, e) },
		"before a write": func(ctx context.Context, tx *worker.Tx, e *decoded) error {
			unsent := writeEffect(expired(ctx), tx, e)
			if err := writeEffect(ctx, tx, e); err != nil {
				return err
			}
			return unsent
		},
		"with its error left to the rows": func(ctx context.Context, tx *worker.Tx, _ *decoded) error {
			rows, _ := tx.Query(expired(ctx), "SELECT 1")
			_, err := pgx.CollectRows(rows, pgx.RowTo[int])
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, withHandler(worker.Each(func(ctx context.Context, tx *worker.Tx, e *decoded) error {
				if e.ID == "e2" {
					return fail(ctx, tx, e)
				}
				return writeEffect(ctx, tx, e)
			})))
			r.Send(spread(5, 5)...)
			r.Start()
			r.Await(counts{Applied: 4, Dead: 1})
			if got := r.Applied(); !slices.Equal(got, []string{"e0", "e1", "e3", "e4"}) {
				t.Errorf("four events count as applied, and the effects are %v", got)
			}
			wantOneLetter(t, r, "e2", worker.ClassTransient)
		})
	}
}

func TestCancelledReadDoesNotFailTheWritesQueuedBeforeIt(t *testing.T) {
	t.Parallel()
	r := rig.New(t, withHandler(worker.Each(func(ctx context.Context, tx *worker.Tx, e *decoded) error {
		_, err := tx.Exec(ctx, addEffect, []byte(e.ID), e.Payload.Key, e.Payload.Seq, 1)
		ctx, cancel := context.WithCancel(ctx)
		cancel()
		_ = tx.QueryRow(ctx, countEffects, e.Payload.Key).Scan(new(int64)) // The handler can do without it.
		return err
	})), rig.Schedule(time.Hour))
	r.Send(spread(5, 5)...)
	r.Start()
	r.Await(counts{Applied: 5})
}

type divisor struct{ of int64 }

func (d divisor) Value() (driver.Value, error) { return 1 / d.of, nil }

// The last queued write is encoded after the handler has returned.
func TestArgumentThatPanicsInAQueuedWriteCostsOnlyItsEvent(t *testing.T) {
	t.Parallel()
	r := rig.New(t, withHandler(worker.Each(func(ctx context.Context, tx *worker.Tx, e *decoded) error {
		_, err := tx.Exec(ctx, addEffect, []byte(e.ID), e.Payload.Key, divisor{e.Payload.Amount}, 1)
		return err
	})))
	events := spread(5, 5)
	events[4].Amount = 0
	r.Send(events...)
	r.Start()
	r.Await(counts{Applied: 4, Dead: 1})
	wantOneLetter(t, r, "e4", worker.ClassBug)
}

func TestEmitKeepsNoneOfTheHandlersBuffers(t *testing.T) {
	t.Parallel()
	out := testenv.Name(t)
	domain, buffer := testdomain.New(testdomain.Each, out), make([]byte, 0, 16)
	domain.Apply = worker.Each(func(_ context.Context, tx *worker.Tx, e *decoded) error {
		buffer = append(buffer[:0], e.ID...)
		tx.Emit(e, worker.Message{Topic: out, Key: buffer, Value: buffer, Headers: []worker.Header{{Key: "cause", Value: buffer}}})
		return nil
	})
	r := rig.New(t, domain)
	r.Send(spread(3, 3)...)
	r.Start()
	var got []string
	for _, record := range r.Read(out, 3) {
		got = append(got, fmt.Sprintf("%s %s %s", record.Key, record.Value, rig.Header(record, "cause")))
	}
	if want := []string{"e0 e0 e0", "e1 e1 e1", "e2 e2 e2"}; !slices.Equal(got, want) {
		t.Fatalf("emitted %q, want %q", got, want)
	}
}

func TestColumnWidenedUnderARunningWorkerSpendsNoAttempt(t *testing.T) {
	t.Parallel()
	r := rig.New(t, withHandler(worker.Each(func(ctx context.Context, tx *worker.Tx, e *decoded) error {
		return tx.QueryRow(ctx, "INSERT INTO effects (event_id, key, seq, amount) VALUES ($1, '', 0, 1250) RETURNING amount", e.ID).Scan(new(int64))
	})), rig.With(func(c *worker.Config) { c.Retry.Schedule, c.Retry.Attempts = nil, 1 }))
	r.Start()
	// Enough batches that the next ones meet a connection that has prepared the statement.
	const before, after = 8, 4
	for i, e := range spread(before+after, before+after) {
		if i == before {
			r.Exec("ALTER TABLE effects ALTER amount TYPE numeric")
		}
		r.Send(e)
		r.AwaitSQL("SELECT sum(read) > $1 FROM onceward_partitions", i)
	}
	if letters := r.Letters(); len(letters) > 0 {
		t.Fatalf("the migration made a dead letter: %s", letters[0].Error)
	}
	r.Await(counts{Applied: before + after})
}
