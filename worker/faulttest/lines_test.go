package faulttest

import (
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/onceward/internal/rig"
	"example.com/onceward/internal/testdomain"
	"example.com/onceward/store"
)

// longLine is a dead letter of the key "hot", and that many events behind it.
func longLine(held int) []event {
	events := []event{{ID: "first", Key: "hot", Fail: testdomain.Permanent}}
	for i := range held {
		events = append(events, event{ID: fmt.Sprint("held", i), Key: "hot", Seq: int64(i + 1)})
	}
	return events
}

func TestCulpritIsFoundQuicklyBesideALongLine(t *testing.T) {
	t.Parallel()
	r := rig.New(t, plainDomain())
	r.Send(append(longLine(600), event{ID: "culprit", Key: "b", Fail: testdomain.SQL})...)
	parking := r.Start()
	r.Await(counts{Dead: 2, Waiting: 600, Held: 600})
	parking.Stop()
	const turns = "SELECT max(turn) FROM onceward_partitions"
	before := rig.Column[int64](r, turns)[0]

	r.Heal("first")
	r.ReplayAll()
	r.Start()
	r.Await(counts{Applied: 601, Dead: 1})
	if took := rig.Column[int64](r, turns)[0] - before; took > 50 {
		t.Errorf("601 events took %d transactions", took)
	}
}

func TestKillerIsFoundBesideALongLine(t *testing.T) {
	t.Parallel()
	r := rig.New(t, plainDomain(), sameInstance)
	r.Send(append(longLine(3000), event{ID: "second", Key: "b", Fail: testdomain.Permanent}, event{ID: "killer", Key: "b", Type: "exit"})...)
	parking := r.Start()
	r.Await(counts{Dead: 2, Waiting: 3001, Held: 3001})
	parking.Stop()
	r.Heal("first", "second")
	r.ReplayAll()
	supervise(r, "SELECT state = 'dead' FROM onceward_inbox WHERE event_id = 'killer'")
	r.Await(counts{Applied: 3002, Dead: 1})
}

// When one key has most of the rows, the planner expects every key to match at once, and takes any index.
func TestLookingUpFreeKeysDoesNotReadALongLine(t *testing.T) {
	t.Parallel()
	r := rig.New(t, plainDomain())
	r.Send(longLine(3000)...)
	parking := r.Start()
	r.Await(counts{Dead: 1, Waiting: 3000, Held: 3000})
	parking.Stop()
	r.Exec("ANALYZE onceward_inbox")
	partition := rig.Column[int32](r, "SELECT min(partition_id) FROM onceward_inbox")[0]

	const rowsRead = `SELECT sum(pg_stat_get_xact_tuples_returned(indexrelid))::bigint FROM pg_index WHERE indrelid = 'onceward_inbox'::regclass`
	r.Must(r.DB.AcquireFunc(t.Context(), func(conn *pgxpool.Conn) error {
		tx := store.Begin(conn.Conn(), store.Brief, false)
		defer tx.Rollback(t.Context())
		var before, after int64
		r.Must(tx.QueryRow(t.Context(), rowsRead).Scan(&before))
		held, err := store.New(tx).HeldKeys(t.Context(), store.HeldKeysParams{PartitionID: partition, KeyHashes: []int64{1, 2, 3}})
		r.Must(err)
		r.Must(tx.QueryRow(t.Context(), rowsRead).Scan(&after))
		if len(held) > 0 || after-before > 100 {
			t.Errorf("found %v by reading %d index entries", held, after-before)
		}
		return nil
	}))
}
