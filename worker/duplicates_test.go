package worker_test

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/onceward/internal/rig"
	"example.com/onceward/internal/testdomain"
	"example.com/onceward/worker"
	"example.com/onceward/worker/admin"
)

func TestDuplicateInOneBatchAndAcrossBatches(t *testing.T) {
	inEachForm(t, func(t *testing.T, domain worker.Domain[event]) {
		r := rig.New(t, domain)
		first := event{ID: "e1", Key: "a", Amount: 5}
		r.Send(first, first, event{ID: "e2", Key: "a", Seq: 1}, first)
		r.Start()
		r.Await(counts{Applied: 2, Duplicate: 2})
		r.Send(first)
		r.Await(counts{Applied: 2, Duplicate: 3})
		wantApplied(t, r, "a", "e1", "e2")
	})
}

func TestDuplicatesAcrossPartitionsAndWorkers(t *testing.T) {
	inEachForm(t, func(t *testing.T, domain worker.Domain[event]) {
		r := rig.New(t, domain, rig.Partitions(4))
		r.Start()
		r.Start()
		r.AwaitOwners(2)
		// Neighbouring partitions hold the same ids in opposite orders, the recipe for a deadlock.
		events := spread(1000, 1000)
		var records []*kgo.Record
		for partition := range int32(4) {
			for _, e := range events {
				records = append(records, rig.Record(partition, e))
			}
			slices.Reverse(events)
		}
		r.Produce(records...)
		r.Await(counts{Applied: 1000, Duplicate: 3000})
	})
}

// After a long run with no duplicate the engine stops looking first, and only the constraint stands guard.
func TestDuplicateAfterALongCleanRun(t *testing.T) {
	t.Parallel()
	r := rig.New(t, testdomain.New(testdomain.Runs))
	events := spread(30_000, 1000)
	r.Send(slices.Concat(events[:29_000], events[:1], events[29_000:])...)
	r.Start()
	r.Await(counts{Applied: 30_000, Duplicate: 1})
	wantInOrder(t, r)
}

func TestDuplicateAfterRestart(t *testing.T) {
	t.Parallel()
	r := rig.New(t, testdomain.New(testdomain.Each), rig.Partitions(2))
	first := r.Start()
	r.Send(spread(20, 5)...)
	r.Await(counts{Applied: 20})
	first.Stop()
	r.Send(spread(30, 5)...)
	r.Start()
	r.Await(counts{Applied: 30, Duplicate: 20})
}

func TestRewindCountsEachPositionOnce(t *testing.T) {
	t.Parallel()
	r := rig.New(t, testdomain.New(testdomain.Runs), rig.With(func(c *worker.Config) { c.IgnoreTypes = []string{"later"} }))
	good := event{ID: "e1", Key: "a"}
	r.Send(good, good, event{ID: "e1", Key: "a", Amount: 9}, event{ID: "e2", Key: "b", Fail: testdomain.Permanent},
		event{ID: "e3", Key: "c", Type: "later"})
	r.Produce(&kgo.Record{Value: []byte("poison")})
	rewind := func() {
		plan, err := r.Admin.PlanMoves(t.Context(), admin.Scope{}, admin.Beginning)
		r.Must(err)
		_, err = r.Admin.MoveOffsets(t.Context(), plan, "test")
		r.Must(err)
	}
	running := r.Start()
	want := counts{Applied: 1, Duplicate: 1, Ignored: 1, Dead: 3}
	r.Await(want)
	rewind()
	r.Await(want)

	// What was ignored is applied once the worker knows the type.
	running.Stop()
	r.Config.IgnoreTypes = nil
	rewind()
	r.Start()
	r.Await(counts{Applied: 2, Duplicate: 1, Dead: 3})
	wantApplied(t, r, "c", "e3")
}

func TestRepeatedRetryRecordsSpendNoAttempt(t *testing.T) {
	t.Parallel()
	r := rig.New(t, testdomain.New(testdomain.Each), rig.Schedule(10*time.Millisecond, time.Hour))
	r.Send(event{ID: "e1", Key: "a", Fail: testdomain.Transient})
	r.Start()
	r.AwaitSQL("SELECT attempts = 2 FROM onceward_inbox")
	notice := r.Read(r.Topic+".retry", 1)[0]
	r.Heal("e1")
	repeat := func() *kgo.Record {
		return &kgo.Record{Topic: notice.Topic, Key: notice.Key, Value: notice.Value, Headers: notice.Headers}
	}
	forged := &kgo.Record{Topic: notice.Topic, Value: event{ID: "forged"}.JSON(), Headers: []kgo.RecordHeader{{Key: "retry-token", Value: []byte("x")}}}
	r.Produce(repeat(), repeat(), forged)
	r.AwaitSQL("SELECT next_offset = 4 FROM onceward_partitions WHERE is_retry")
	r.AwaitSQL("SELECT state = 'retrying' AND attempts = 2 FROM onceward_inbox")
	wantApplied(t, r, "a")
}

func TestCopiesOfAFailedEventAreDuplicatesAndReplayAppliesOnce(t *testing.T) {
	inEachForm(t, func(t *testing.T, domain worker.Domain[event]) {
		r := rig.New(t, domain)
		bad := event{ID: "e1", Key: "a", Fail: testdomain.Permanent}
		r.Send(bad, bad)
		r.Start()
		r.Await(counts{Dead: 1, Duplicate: 1})
		r.Heal("e1")
		r.Send(bad)
		r.Await(counts{Dead: 1, Duplicate: 2})

		selection, err := r.Admin.SelectAll(t.Context())
		r.Must(err)
		replayed := make(chan int64)
		for range 3 {
			go func() {
				run, _ := r.Admin.Replay(t.Context(), selection, "race")
				replayed <- run.Queued()
			}()
		}
		if n := <-replayed + <-replayed + <-replayed; n != 1 {
			t.Errorf("%d replays succeeded, want 1", n)
		}
		r.Send(bad)
		r.Await(counts{Applied: 1, Duplicate: 3})
		wantApplied(t, r, "a", "e1")
	})
}

func TestConflictIsOneDeadLetterPerContentAndHoldsNoKey(t *testing.T) {
	inEachForm(t, func(t *testing.T, domain worker.Domain[event]) {
		r := rig.New(t, domain)
		other := event{ID: "e1", Key: "a", Amount: 2}
		r.Send(event{ID: "e1", Key: "a", Amount: 1}, other, other, event{ID: "e2", Key: "a", Seq: 1})
		r.Start()
		r.Await(counts{Applied: 2, Duplicate: 1, Dead: 1})
		r.Replay(wantOneLetter(t, r, "e1", worker.ClassConflict))
		r.Send(other)
		r.Await(counts{Applied: 2, Duplicate: 2, Dead: 1})
		r.Discard(wantOneLetter(t, r, "e1", worker.ClassConflict))
		r.Send(other, event{ID: "e1", Key: "a", Amount: 3})
		r.Await(counts{Applied: 2, Duplicate: 3, Dead: 1, Discarded: 1})
		wantApplied(t, r, "a", "e1", "e2")
	})
}
