package worker_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"example.com/onceward/internal/rig"
	"example.com/onceward/internal/testdomain"
	"example.com/onceward/internal/testenv"
	"example.com/onceward/worker"
)

// failLast writes a whole batch, and only then blames its first event that is told to fail. It also rejects
// the event that follows such a one, as if their effects clashed, which no longer holds once the culprit is out.
func failLast(write worker.Handler[event], transactions *sync.Map) worker.Handler[event] {
	return worker.Runs(func(ctx context.Context, tx *worker.Tx, batch *worker.Batch[event]) error {
		var culprit, previous *decoded
		for e := range batch.All() {
			if previous != nil && previous.Payload.Fail != "" && e.Payload.Fail == "" {
				e.Reject(worker.Permanent(errors.New("it clashes")))
			}
			if previous = e; culprit == nil && e.Payload.Fail != "" {
				culprit = e
			}
		}
		if err := write.Run(ctx, tx, batch); err != nil || culprit == nil {
			return err
		}
		var transaction string
		if err := tx.QueryRow(ctx, "SELECT pg_current_xact_id()::text").Scan(&transaction); err != nil {
			return err
		}
		transactions.Store(transaction, true)
		_, err := tx.Exec(ctx, "SELECT 1 / 0")
		return culprit.Blame(err)
	})
}

func TestBlamedEventsAreUndoneWithinTheirTransaction(t *testing.T) {
	t.Parallel()
	for name, write := range map[string]worker.Handler[event]{
		"one event at a time": worker.Each(testdomain.Write),
		"in runs": worker.Runs(func(ctx context.Context, tx *worker.Tx, batch *worker.Batch[event]) (err error) {
			for e := range batch.All() {
				err = errors.Join(err, testdomain.Write(ctx, tx, e))
			}
			return err
		}),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var transactions sync.Map
			out := testenv.Name(t)
			domain := testdomain.New(testdomain.Runs, out)
			domain.Apply = failLast(write, &transactions)
			r := rig.New(t, domain)
			// Every tenth event fails, and holds the one that comes five later.
			const total, failing = 400, 40
			events := spread(total, total)
			var want []string
			for i := range events {
				switch events[i].Emit = out; i % 10 {
				case 2:
					events[i].Fail = testdomain.SQL
				case 7:
					events[i].Key = events[i-5].Key
				default:
					want = append(want, events[i].ID)
				}
			}
			const lastOutboxID = "SELECT last_value FROM onceward_outbox_id_seq"
			earlier := rig.Column[int64](r, lastOutboxID)[0]
			r.Send(events...)
			r.Start()
			r.Await(counts{Applied: total - 2*failing, Dead: failing, Waiting: failing, Held: failing})
			if got := r.Applied(); !slices.Equal(got, want) {
				t.Errorf("applied %v, want %v", got, want)
			}
			for i, letter := range r.Letters() {
				if letter.EventID != fmt.Sprint("e", 10*i+2) || letter.ErrorType != "SQLSTATE 22012" {
					t.Errorf("dead letter %d is %+v", i, letter)
				}
			}
			if emitted := rig.Column[int64](r, lastOutboxID)[0] - earlier; emitted != total-failing {
				t.Errorf("the outbox got %d rows, want one for each event that was applied or is dead", emitted)
			}
			failed := 0
			for range transactions.Range {
				failed++
			}
			if failed >= failing {
				t.Errorf("%d failures took %d transactions", failing, failed)
			}
		})
	}
}

func TestHandlerIsNotCalledAgainOnceEveryEventIsBlamed(t *testing.T) {
	t.Parallel()
	r := rig.New(t, withHandler(worker.Runs(func(_ context.Context, _ *worker.Tx, batch *worker.Batch[event]) error {
		return slices.Collect(batch.All())[0].Blame(worker.NotYet(errors.New("later")))
	})), rig.Schedule(time.Hour))
	r.Start()
	// The first failure brings the savepoint, and the second is alone under it.
	for i, e := range spread(2, 2) {
		r.Send(e)
		r.Await(counts{Waiting: int64(i + 1)})
	}
}
