package worker_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"example.com/onceward/internal/rig"
	"example.com/onceward/internal/testdomain"
	"example.com/onceward/internal/testenv"
	"example.com/onceward/worker"
	"example.com/onceward/worker/admin"
)

func TestMain(m *testing.M) { testenv.Main(m) }

type (
	event   = testdomain.Event
	decoded = worker.Event[testdomain.Event]
	counts  = admin.Counts
)

// inEachForm runs a test once for each handler form, side by side.
func inEachForm(t *testing.T, test func(t *testing.T, domain worker.Domain[event])) {
	t.Parallel()
	for _, form := range testdomain.Forms {
		t.Run(string(form), func(t *testing.T) {
			t.Parallel()
			test(t, testdomain.New(form))
		})
	}
}

// withHandler is the test domain with another handler.
func withHandler(handler worker.Handler[event]) worker.Domain[event] {
	domain := testdomain.New(testdomain.Each)
	domain.Apply = handler
	return domain
}

func writeEffect(ctx context.Context, tx *worker.Tx, e *decoded) error {
	_, err := tx.Exec(ctx, "INSERT INTO effects (event_id, key, seq, amount) VALUES ($1, $2, $3, $4)",
		e.ID, e.Payload.Key, e.Payload.Seq, e.Payload.Amount)
	return err
}

// spread makes n events over the given number of keys.
func spread(n, keys int) []event {
	events := make([]event, n)
	for i := range events {
		events[i] = event{ID: fmt.Sprintf("e%d", i), Key: fmt.Sprintf("k%d", i%keys), Seq: int64(i), Amount: 1}
	}
	return events
}

func wantApplied(t *testing.T, r *rig.Rig, key string, ids ...string) {
	t.Helper()
	if got := r.Applied(key); !slices.Equal(got, ids) {
		t.Fatalf("key %s applied %v, want %v", key, got, ids)
	}
}

func wantInOrder(t *testing.T, r *rig.Rig) {
	t.Helper()
	early := rig.Column[string](r, `SELECT event_id FROM (
		SELECT event_id, seq < lag(seq) OVER (PARTITION BY key ORDER BY n) AS late FROM effects) e WHERE late`)
	if len(early) > 0 {
		t.Fatalf("applied after a later event of their key: %v", early)
	}
}

func wantOneLetter(t *testing.T, r *rig.Rig, eventID string, class worker.Class) admin.Letter {
	t.Helper()
	letters := r.Letters()
	if len(letters) != 1 || letters[0].EventID != eventID || letters[0].Class != string(class) {
		t.Fatalf("dead letters are %+v, want one for %q of class %s", letters, eventID, class)
	}
	return letters[0]
}
