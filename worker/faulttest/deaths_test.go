package faulttest

import (
	"context"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"time"

	"example.com/onceward/internal/rig"
	"example.com/onceward/internal/testdomain"
	"example.com/onceward/worker"
)

// sameInstance lets a new process take a dead one's place without waiting for its session to end.
var sameInstance = properties("group.instance.id=only")

// supervise restarts the worker whenever it dies, until the query gives true, and returns the one left running.
func supervise(r *rig.Rig, sql string) (survivor *process, deaths int) {
	r.T.Helper()
	const tooMany = 12
	for ; deaths < tooMany; deaths++ {
		p, done := spawn(r, armed), false
		r.Eventually("the worker dies or "+sql, func() bool {
			done = slices.Contains(rig.Column[bool](r, sql), true)
			return done || p.exited.Load()
		})
		if done {
			return p, deaths
		}
	}
	r.T.Fatalf("the worker has died %d times", deaths)
	return nil, deaths
}

func wantBug(r *rig.Rig, offset int64) {
	r.T.Helper()
	if letters := r.Letters(); len(letters) != 1 || letters[0].Offset != offset || letters[0].Class != string(worker.ClassBug) {
		r.T.Fatalf("dead letters are %+v, want a bug at offset %d", letters, offset)
	}
}

func TestEventThatKillsTheProcessBecomesADeadLetter(t *testing.T) {
	t.Parallel()
	for how, lastWords := range map[string]string{"exit": "", "overflow": "stack overflow", "oom": "fatal error", "decoder exit": ""} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, plainDomain(), rig.Partitions(2), sameInstance)
			load := &stream{rig: r}
			killer, behind := event{ID: "killer", Key: "x", Seq: 1, Type: how}, event{ID: "behind", Key: "x", Seq: 2}
			produceTo(r, 0, slices.Concat(load.next(streamKeys), []event{killer, behind}, load.next(streamKeys))...)
			produceTo(r, 1, event{ID: "elsewhere", Key: "y", Seq: 1})
			load.sent++
			survivor, deaths := supervise(r, "SELECT sum(read) = 83 FROM onceward_partitions")
			load.settleBeside(counts{Dead: 1, Waiting: 1, Held: 1})
			wantBug(r, streamKeys)
			if deaths > 5 || !r.Log.Has(lastWords) {
				t.Errorf("it took %d deaths; want at most 5, of %s", deaths, how)
			}

			survivor.stop()
			spawn(r)
			r.ReplayAll()
			load.sent += 2
			load.settle()
		})
	}
}

func TestHeldEventThatKillsTheProcessOnceReleased(t *testing.T) {
	t.Parallel()
	r := rig.New(t, plainDomain(), sameInstance)
	r.Send(event{ID: "first", Key: "a", Fail: testdomain.Permanent}, event{ID: "second", Key: "a"},
		event{ID: "killer", Key: "a", Type: "exit"}, event{ID: "last", Key: "a"})
	parking := r.Start()
	r.Await(counts{Dead: 1, Waiting: 3, Held: 3})
	parking.Stop()
	r.ReplayAll()
	supervise(r, "SELECT state = 'dead' FROM onceward_inbox WHERE event_id = 'killer'")
	r.Await(counts{Applied: 2, Dead: 1, Waiting: 1, Held: 1})
	wantBug(r, 2)
	wantApplied(r, "first", "second")
}

func TestRandomKillsLoseNothingAndCondemnNobody(t *testing.T) {
	t.Parallel()
	r := rig.New(t, plainDomain(), rig.Partitions(3), sameInstance)
	load, random := &stream{rig: r}, rand.New(rand.NewPCG(1, 2))
	for range 10 {
		load.send(150)
		before := len(r.Applied())
		p := spawn(r, armed, "ONCEWARD_BATCH_SIZE=10", "ONCEWARD_RETRY_ATTEMPTS=1")
		r.AwaitSQL("SELECT count(*) > $1 FROM effects", before)
		time.Sleep(time.Duration(random.Int64N(int64(30 * time.Millisecond))))
		p.kill()
	}
	r.Start()
	load.settle()
}

// blockWaiters makes events of type "wait" block in Postgres until release is called.
func blockWaiters(r *rig.Rig) (release func()) {
	tx, err := r.DB.Begin(r.T.Context())
	r.Must(err)
	release = func() { _ = tx.Rollback(context.Background()) } // It may be over already.
	r.T.Cleanup(release)
	_, err = tx.Exec(r.T.Context(), "SELECT pg_advisory_xact_lock(0)")
	r.Must(err)
	return release
}

const handlerIsBlocked = `SELECT count(*) = 1 FROM pg_stat_activity
	WHERE datname = current_database() AND wait_event = 'advisory' AND query LIKE 'SELECT pg_advisory_xact_lock_shared($1)'`

// killWhileBlocked starts a worker, and kills it as an event of type "wait" waits for Postgres.
func killWhileBlocked(r *rig.Rig) {
	release := blockWaiters(r)
	p := spawn(r, armed, "ONCEWARD_LOCK_TIMEOUT=1h", "ONCEWARD_HANDLER_TIMEOUT=1h")
	r.AwaitSQL(handlerIsBlocked)
	p.kill()
	release()
}

func TestKillsDuringOneSlowEventDoNotCondemnIt(t *testing.T) {
	t.Parallel()
	r := rig.New(t, plainDomain(), sameInstance)
	r.Send(event{ID: "slow", Key: "a", Type: "wait"})
	for range 7 {
		killWhileBlocked(r)
	}
	r.Start()
	r.Await(counts{Applied: 1})
}

func TestFrozenWorkerIsOvertakenAndChangesNothingWhenItWakes(t *testing.T) {
	t.Parallel()
	r := rig.New(t, plainDomain(), properties("session.timeout.ms=6000"), noRetries)
	load := &stream{rig: r}
	events := load.next(20)
	events[10].Type, events[10].Amount = "wait", 0
	r.Send(events...)
	release := blockWaiters(r)
	frozen := spawn(r, armed, "ONCEWARD_LOCK_TIMEOUT=1h", "ONCEWARD_HANDLER_TIMEOUT=1h")
	r.AwaitSQL(handlerIsBlocked)
	frozen.signal(syscall.SIGSTOP)
	release()

	successor := r.Start()
	load.send(100)
	load.settle()
	frozen.signal(syscall.SIGCONT)
	load.during(successor.Stop)
	load.send(100)
	load.settle()
	awaitMirror(r)
	frozen.stop()
	if r.Log.Has("gone back in time") {
		t.Error("the takeover was taken for a restore")
	}
}

func TestTwoKillsInARowSlowOnlyAFewEvents(t *testing.T) {
	t.Parallel()
	r := rig.New(t, plainDomain(), sameInstance)
	load := &stream{rig: r}
	events := load.next(2000)
	events[0].Type, events[0].Amount = "wait", 0
	r.Send(events...)
	for range 2 {
		killWhileBlocked(r)
	}
	r.Start()
	load.settle()
	if turns := rig.Column[int64](r, "SELECT max(turn) FROM onceward_partitions")[0]; turns < 128 || turns > 1000 {
		t.Errorf("2,000 events took %d transactions; want only the first 128 to run alone", turns)
	}
}
