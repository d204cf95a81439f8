package worker_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"example.com/onceward/internal/rig"
	"example.com/onceward/internal/testdomain"
	"example.com/onceward/worker"
)

// These statements look as sqlc's do, so the engine queues them.
const (
	addEffect    = "-- name: AddEffect :exec\nINSERT INTO effects (event_id, key, seq, amount) VALUES (convert_from($1, 'UTF8'), $2, $3, 1 / $4::int)"
	sleepFor     = "-- name: Sleep :exec\nSELECT pg_sleep($1)"
	countEffects = "-- name: CountEffects :one\nSELECT count(*) FROM effects WHERE key = $1"
)

func TestHandlerSeesTheErrorOfAQueuedWrite(t *testing.T) {
	t.Parallel()
	r := rig.New(t, withHandler(worker.Each(func(ctx context.Context, tx *worker.Tx, e *decoded) error {
		_, err := tx.Exec(ctx, addEffect, []byte(e.ID), e.Payload.Key, e.Payload.Seq, e.Payload.Amount)
		if failure, ok := errors.AsType[*pgconn.PgError](err); ok && failure.Code == "22012" {
			return worker.Ignore
		}
		if err == nil && e.Payload.Amount == 0 {
			panic("went on as if the write had passed")
		}
		return err
	})))
	events := spread(300, 7)
	events[3].Amount, events[299].Amount = 0, 0
	r.Send(events...)
	r.Start()
	r.Await(counts{Applied: 298, Ignored: 2})
	wantInOrder(t, r)
}

func TestQueuedWritesKeepTheirArgumentsAndPrecedeReads(t *testing.T) {
	t.Parallel()
	var id []byte
	r := rig.New(t, withHandler(worker.Each(func(ctx context.Context, tx *worker.Tx, e *decoded) error {
		var seq int64
		// Only some events read, so that writes pile up behind the others.
		if e.Payload.Seq%100 == 99 {
			if err := tx.QueryRow(ctx, countEffects, e.Payload.Key).Scan(&seq); err != nil || seq != e.Payload.Seq {
				return worker.Permanent(fmt.Errorf("read %d earlier effects: %w", seq, err))
			}
		}
		id, seq = append(id[:0], e.ID...), e.Payload.Seq
		_, err := tx.Exec(ctx, addEffect, id, e.Payload.Key, &seq, 1)
		seq = -1
		return err
	})))
	r.Send(spread(300, 1)...)
	r.Start()
	r.Await(counts{Applied: 300})
	if wrong := rig.Column[string](r, "SELECT event_id FROM effects WHERE event_id <> 'e' || seq"); len(wrong) > 0 {
		t.Fatalf("written with changed arguments: %v", wrong)
	}
}

func TestSlowQueuedWriteIsBlamedOnItsOwnEvent(t *testing.T) {
	t.Parallel()
	r := rig.New(t, withHandler(worker.Each(func(ctx context.Context, tx *worker.Tx, e *decoded) error {
		if e.ID == "e1" {
			if _, err := tx.Exec(ctx, sleepFor, 600); err != nil {
				return err
			}
		}
		return testdomain.Write(ctx, tx, e)
	})), rig.With(func(c *worker.Config) { c.HandlerTimeout, c.Retry.Schedule = time.Second, []time.Duration{time.Hour} }))
	r.Send(spread(5, 5)...)
	r.Start()
	r.Await(counts{Applied: 4, Waiting: 1})
	if waiting := rig.Column[string](r, "SELECT event_id || ' ' || error_type FROM onceward_inbox"); !slices.Equal(waiting, []string{"e1 timeout"}) {
		t.Fatalf("waiting: %v", waiting)
	}
}

func TestCopyOfAnySizeWritesEveryRowOnce(t *testing.T) {
	t.Parallel()
	r := rig.New(t, withHandler(worker.Each(func(ctx context.Context, tx *worker.Tx, e *decoded) error {
		row := []any{e.ID, "", int64(0), int64(1)}
		copied, err := tx.CopyFrom(ctx, pgx.Identifier{"effects"}, []string{"event_id", "key", "seq", "amount"},
			pgx.CopyFromSlice(int(e.Payload.Seq), func(i int) ([]any, error) {
				row[0], row[2] = fmt.Sprint(e.ID, "-", i), int64(i)
				return row, nil
			}))
		if err == nil && copied != e.Payload.Seq {
			return worker.Permanent(fmt.Errorf("copied %d rows", copied))
		}
		return err
	})))
	r.Send(spread(40, 40)...)
	r.Start()
	r.Await(counts{Applied: 40})
	if rows := rig.Column[int](r, "SELECT count(*) FROM effects WHERE event_id LIKE '%-' || seq"); rows[0] != 39*40/2 {
		t.Fatalf("%d rows, want %d", rows[0], 39*40/2)
	}
}
