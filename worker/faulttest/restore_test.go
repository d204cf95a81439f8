package faulttest

import (
	"context"
	"slices"
	"sync"
	"testing"

	"example.com/onceward/internal/devstack"
	"example.com/onceward/internal/rig"
	"example.com/onceward/internal/testdomain"
	"example.com/onceward/internal/testenv"
	"example.com/onceward/worker"
)

// A wayBack marks the present, and returns the action that takes the database back to it.
type wayBack func(r *rig.Rig, postgres *devstack.Postgres) (goBack func())

func restoreBackup(r *rig.Rig, postgres *devstack.Postgres) func() {
	backup, err := postgres.Backup(r.T.Context())
	r.Must(err)
	return func() {
		r.Must(postgres.Restore(r.T.Context(), backup))
		r.DB.Reset()
	}
}

func promoteLaggingReplica(r *rig.Rig, postgres *devstack.Postgres) func() {
	replica, err := postgres.StartReplica(r.T.Context())
	r.Must(err)
	r.T.Cleanup(func() { r.Must(replica.Close()) })
	r.Must(replica.CatchUp(r.T.Context()))
	r.Must(replica.Lag(r.T.Context()))
	return func() {
		r.Must(replica.FailOver(r.T.Context()))
		r.DB.Reset()
	}
}

// withEachWorkerFate runs a test with a worker that is kept running through the fault, and with one that is restarted.
func withEachWorkerFate(t *testing.T, name string, test func(t *testing.T, through func(r *rig.Rig, w rig.Worker, fault func()) rig.Worker)) {
	t.Run(name+" with the worker running", func(t *testing.T) {
		t.Parallel()
		test(t, func(_ *rig.Rig, w rig.Worker, fault func()) rig.Worker {
			fault()
			return w
		})
	})
	t.Run(name+" with the worker restarted", func(t *testing.T) {
		t.Parallel()
		test(t, func(r *rig.Rig, w rig.Worker, fault func()) rig.Worker {
			w.Stop()
			fault()
			return r.Start()
		})
	})
}

func TestDatabaseThatGoesBackReachesTheSameBooks(t *testing.T) {
	t.Parallel()
	for name, mark := range map[string]wayBack{"restore": restoreBackup, "failover": promoteLaggingReplica} {
		withEachWorkerFate(t, name, func(t *testing.T, through func(*rig.Rig, rig.Worker, func()) rig.Worker) {
			out := testenv.Name(t)
			r, postgres := onOwnPostgres(t, testdomain.New(testdomain.Runs, out), rig.Partitions(3))
			load, w := &stream{rig: r, emit: out}, r.Start()
			early := load.next(100)
			r.Send(early...)
			load.settle()
			goBack := mark(r, postgres)

			conflict := early[1]
			conflict.Amount++
			r.Send(early[0], conflict, event{ID: "bad", Key: "x", Fail: testdomain.Transient}, event{ID: "behind", Key: "x"})
			load.send(100)
			others := counts{Duplicate: 1, Dead: 2, Waiting: 1, Held: 1}
			load.settleBeside(others)
			lostLetters := r.Letters()

			// Nothing new is sent, so the worker has to notice by itself.
			through(r, w, goBack)
			load.settleBeside(others)
			awaitLog(r, "the database has gone back in time")
			for _, letter := range r.Letters() {
				if letter.ID == lostLetters[0].ID || letter.ID == lostLetters[1].ID {
					t.Errorf("the dead letter id %s was handed out again", letter.ID)
				}
			}
			idOf := map[string]string{}
			for _, record := range r.Read(out, 300) {
				id := rig.Header(record, "event-id")
				if first, seen := idOf[string(record.Value)]; seen && first != id {
					t.Fatalf("%s went out as %s and then as %s", record.Value, first, id)
				}
				idOf[string(record.Value)] = id
			}
			load.send(100)
			load.settleBeside(others)
		})
	}
}

func TestFailoverUnderLoadLosesNothing(t *testing.T) {
	t.Parallel()
	r, postgres := onOwnPostgres(t, plainDomain(), rig.Partitions(4), noRetries)
	r.Start()
	r.Start()
	load := &stream{rig: r}
	load.during(func() {
		r.AwaitOwners(2)
		failOver := promoteLaggingReplica(r, postgres)
		r.AwaitSQL("SELECT count(*) > $1 FROM effects", len(r.Applied())+500)
		failOver()
		awaitLog(r, "the database has gone back in time")
	})
	load.settle()
}

func TestRestoreUndoesADiscardAndRevivesARetry(t *testing.T) {
	t.Parallel()
	r, postgres := onOwnPostgres(t, plainDomain())
	r.Send(event{ID: "bad", Key: "a", Fail: testdomain.Permanent}, event{ID: "behind", Key: "a"},
		event{ID: "mended", Key: "b", Fail: testdomain.Permanent})
	w := r.Start()
	r.Await(counts{Dead: 2, Waiting: 1, Held: 1})
	w.Stop()
	letters := r.Letters()
	r.Heal("mended")
	r.Replay(letters[1])
	restore := restoreBackup(r, postgres)

	r.Start()
	r.Discard(letters[0])
	r.Await(counts{Applied: 2, Discarded: 1})
	restore()
	r.Await(counts{Applied: 1, Dead: 1, Waiting: 1, Held: 1})
	wantApplied(r, "mended")
}

func TestCallsWaitForAnOperatorAfterTheDatabaseWentBack(t *testing.T) {
	t.Parallel()
	withEachWorkerFate(t, "restore", func(t *testing.T, through func(*rig.Rig, rig.Worker, func()) rig.Worker) {
		var mu sync.Mutex
		var keys []string
		calls := func() []string {
			mu.Lock()
			defer mu.Unlock()
			return slices.Clone(keys)
		}
		domain := plainDomain()
		domain.Partners = []worker.AnyPartner[event]{&worker.Partner[event, bool]{
			Name: "bank", Needs: func(e *decoded) bool { return e.Type == "payout" },
			Call: func(_ context.Context, call worker.Call, _ *decoded) (bool, error) {
				mu.Lock()
				defer mu.Unlock()
				keys = append(keys, call.IdempotencyKey)
				return true, nil
			},
		}}
		r, postgres := onOwnPostgres(t, domain)
		restore, w := restoreBackup(r, postgres), r.Start()
		r.Send(event{ID: "payout", Key: "a", Type: "payout"}, event{ID: "plain", Key: "b"})
		r.Await(counts{Applied: 2})

		w = through(r, w, restore)
		w.AwaitWaiting(t, "resume --calls")
		r.Send(event{ID: "later", Key: "b"})
		r.Await(counts{Applied: 2, Waiting: 1})
		if got := calls(); len(got) != 1 || status(r).CallsPaused == "" {
			t.Fatalf("calls %v, paused for %q; want only the one before the restore", got, status(r).CallsPaused)
		}

		_, err := r.Admin.ResumeCalls(t.Context(), "the bank still has the keys")
		r.Must(err)
		r.Await(counts{Applied: 3})
		awaitReady(r, w)
		if got := calls(); len(got) != 2 || got[0] != got[1] {
			t.Fatalf("idempotency keys %v, want the same one twice", got)
		}
	})
}

// A pooler keeps the worker's connections through a failover, so only the rows can tell of it.
func TestDatabaseThatGoesBackUnderOpenConnectionsIsNoticed(t *testing.T) {
	t.Parallel()
	r := rig.New(t, plainDomain(), rig.Partitions(2), noRetries)
	load := &stream{rig: r}
	r.Start()
	load.send(100)
	load.settle()
	r.Exec("CREATE TABLE kept AS TABLE onceward_partitions; CREATE TABLE kept_ids AS SELECT event_id FROM effects")
	load.send(100)
	load.settle()

	r.Exec(`UPDATE onceward_partitions p SET (turn, next_offset, read, applied) = (k.turn, k.next_offset, k.read, k.applied)
			FROM kept k WHERE k.id = p.id AND NOT p.is_retry;
		DELETE FROM effects WHERE event_id NOT IN (TABLE kept_ids);
		DELETE FROM processed_events WHERE event_id NOT IN (TABLE kept_ids)`)
	load.send(100)
	load.settle()
	awaitLog(r, "the database has gone back in time")
}
