package worker_test

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"

	"example.com/onceward/internal/rig"
	"example.com/onceward/store"
	"example.com/onceward/worker"
)

// It writes no row for the amount 2, and fails for 0.
const addEffectUnlessTwo = `-- name: AddEffectUnlessTwo :execrows
INSERT INTO effects (event_id, key, seq, amount) SELECT $1, $2, $3, 1 / $4::int WHERE $4 <> 2`

func TestWrongGuessOfARowCountIsNeverCommitted(t *testing.T) {
	t.Parallel()
	var guessed atomic.Int32
	r := rig.New(t, withHandler(worker.Each(func(ctx context.Context, tx *worker.Tx, e *decoded) error {
		tag, err := tx.Exec(ctx, addEffectUnlessTwo, e.ID, e.Payload.Key, e.Payload.Seq, e.Payload.Amount)
		// A guess that fills the queue is found out at once.
		if e.Payload.Amount != 1 && (tag.RowsAffected() == 1 || errors.Is(err, store.ErrWrongGuess)) {
			guessed.Add(1)
		}
		switch {
		case err != nil && e.Payload.Amount == 0:
			return worker.Ignore
		case err != nil:
			return err
		case tag.RowsAffected() == 0:
			return worker.NotYet(errors.New("no row"))
		}
		return nil
	})), rig.With(func(c *worker.Config) { c.Retry.Schedule, c.Retry.Attempts = nil, 1 }))
	// Each odd event follows a steady run. The last has nothing between it and the commit.
	events := spread(5000, 7)
	events[1600].Amount, events[3300].Amount, events[4999].Amount = 2, 0, 2
	r.Send(events...)
	r.Start()
	r.Await(counts{Applied: 4997, Ignored: 1, Dead: 2})
	wantInOrder(t, r)
	var dead []string
	for _, letter := range r.Letters() {
		dead = append(dead, letter.EventID+" "+letter.Error)
	}
	if !slices.Equal(dead, []string{"e1600 no row", "e4999 no row"}) || len(r.Applied()) != 4997 {
		t.Errorf("%d effects, and the dead letters %q", len(r.Applied()), dead)
	}
	if guessed.Load() != 3 {
		t.Errorf("odd events had their result guessed %d times, want once each", guessed.Load())
	}
}
