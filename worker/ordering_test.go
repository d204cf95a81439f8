package worker_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/onceward/internal/rig"
	"example.com/onceward/internal/testdomain"
	"example.com/onceward/worker"
)

func lineOf(fail testdomain.Failure) []event {
	return []event{
		{ID: "a1", Key: "a", Seq: 1}, {ID: "a2", Key: "a", Seq: 2, Fail: fail}, {ID: "a3", Key: "a", Seq: 3}, {ID: "b1", Key: "b"},
	}
}

func TestDeadLetterHoldsItsKeyUntilReplayed(t *testing.T) {
	inEachForm(t, func(t *testing.T, domain worker.Domain[event]) {
		r := rig.New(t, domain)
		r.Send(lineOf(testdomain.Transient)...)
		r.Start()
		r.Await(counts{Applied: 2, Dead: 1, Waiting: 1, Held: 1})
		r.Send(event{ID: "a4", Key: "a", Seq: 4, Fail: testdomain.SQL}, event{ID: "a5", Key: "a", Seq: 5})
		r.Await(counts{Applied: 2, Dead: 1, Waiting: 3, Held: 3})
		r.Heal("a2")
		r.ReplayAll()
		r.Await(counts{Applied: 4, Dead: 1, Waiting: 1, Held: 1})
		r.Discard(wantOneLetter(t, r, "a4", worker.ClassPermanent))
		r.Await(counts{Applied: 5, Discarded: 1})
		wantApplied(t, r, "a", "a1", "a2", "a3", "a5")
	})
}

func TestOrderingPolicies(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		ordering worker.Ordering
		fail     testdomain.Failure
		want     counts
	}{
		{worker.OrderStrict, testdomain.Transient, counts{Applied: 2, Waiting: 2, Held: 1}},
		{worker.OrderStrict, testdomain.NotYet, counts{Applied: 3, Waiting: 1}},
		{worker.OrderRetry, testdomain.Transient, counts{Applied: 2, Waiting: 2, Held: 1}},
		{worker.OrderRetry, testdomain.Permanent, counts{Applied: 3, Dead: 1}},
		{worker.OrderNone, testdomain.Transient, counts{Applied: 3, Waiting: 1}},
	} {
		t.Run(fmt.Sprint(test.ordering, "/", test.fail), func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, testdomain.New(testdomain.Runs), rig.Schedule(time.Hour), rig.With(func(c *worker.Config) { c.Ordering = test.ordering }))
			r.Send(lineOf(test.fail)...)
			r.Start()
			r.Await(test.want)
		})
	}
}

func TestRetryPolicyFreesTheKeyWhenAttemptsRunOut(t *testing.T) {
	t.Parallel()
	r := rig.New(t, testdomain.New(testdomain.Waves))
	r.Send(lineOf(testdomain.Transient)...)
	strict := r.Start()
	r.Await(counts{Applied: 2, Dead: 1, Waiting: 1, Held: 1})
	strict.Stop()
	r.Config.Ordering = worker.OrderRetry
	r.Send(event{ID: "c1", Key: "c", Fail: testdomain.Transient}, event{ID: "c2", Key: "c"})
	r.Start()
	r.Await(counts{Applied: 4, Dead: 2})
}

func TestReplayOfALaterLetterWaitsForTheEarlierOne(t *testing.T) {
	t.Parallel()
	domain := testdomain.New(testdomain.Each)
	broken := domain
	broken.Decode = func(context.Context, *worker.Record) (decoded, error) { return decoded{}, errors.New("old release") }
	r := rig.New(t, broken)
	r.Send(event{ID: "a1", Key: "a"}, event{ID: "a2", Key: "a", Seq: 1})
	r.Produce(rig.Record(0, event{ID: "a1", Key: "a"}), &kgo.Record{Key: []byte("b")})
	old := r.Start()
	r.Await(counts{Dead: 4})
	old.Stop()
	r.Service = domain
	r.Start()
	r.Replay(r.Letters()[1])
	r.Await(counts{Dead: 3, Waiting: 1, Held: 1})
	r.ReplayAll()
	r.Await(counts{Applied: 2, Duplicate: 1, Dead: 1})
	wantApplied(t, r, "a", "a1", "a2")
}

func TestRejectingAfterLaterEventsWereSeenCannotReorder(t *testing.T) {
	t.Parallel()
	r := rig.New(t, withHandler(worker.Runs(func(ctx context.Context, tx *worker.Tx, batch *worker.Batch[event]) error {
		for _, e := range slices.Collect(batch.All()) {
			if e.Payload.Fail != "" {
				e.Reject(worker.Permanent(errors.New("no")))
			} else if err := writeEffect(ctx, tx, e); err != nil {
				return err
			}
		}
		return nil
	})))
	r.Send(lineOf(testdomain.Permanent)...)
	r.Start()
	r.Await(counts{Applied: 2, Dead: 1, Waiting: 1, Held: 1})
	wantApplied(t, r, "a", "a1")
}

func TestKeysStayInOrderThroughRandomFailures(t *testing.T) {
	inEachForm(t, func(t *testing.T, domain worker.Domain[event]) {
		random := rand.New(rand.NewPCG(1, 2))
		failures := []testdomain.Failure{testdomain.Permanent, testdomain.Transient, testdomain.Panic, testdomain.SQL, testdomain.Deferred}
		events := spread(2000, 40)
		for range 25 {
			events[random.IntN(len(events))].Fail = failures[random.IntN(len(failures))]
		}
		r := rig.New(t, domain, rig.Partitions(3), rig.With(func(c *worker.Config) { c.BatchSize = 100 }))
		r.Start()
		r.Start()
		r.Send(events...)
		r.Eventually("all events applied", func() bool {
			for _, letter := range r.Letters() {
				r.Heal(letter.EventID)
				r.Replay(letter)
			}
			return len(r.Applied()) >= len(events)
		})
		r.Await(counts{Applied: 2000})
		wantInOrder(t, r)
	})
}

func TestWhatAnOperatorFreesDoesNotWaitForABacklog(t *testing.T) {
	t.Parallel()
	for name, free := range map[string]func(*rig.Rig){
		"replay":  func(r *rig.Rig) { r.Heal("dead"); r.ReplayAll() },
		"discard": func(r *rig.Rig) { r.Discard(r.Letters()[0]) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// The backlog crawls until the held event has run.
			var passed, passedBeforeHeld atomic.Int64
			plain := testdomain.New(testdomain.Each).Apply
			r := rig.New(t, withHandler(worker.Runs(func(ctx context.Context, tx *worker.Tx, batch *worker.Batch[event]) error {
				for e := range batch.All() {
					if e.ID == "held" {
						passedBeforeHeld.Store(passed.Load())
					} else if e.ID != "dead" && passed.Add(1) > 0 && passedBeforeHeld.Load() == 0 {
						time.Sleep(5 * time.Millisecond)
					}
				}
				return plain.Run(ctx, tx, batch)
			})))
			r.Send(event{ID: "dead", Key: "a", Fail: testdomain.Permanent})
			r.Start()
			r.Await(counts{Dead: 1})
			const backlog = 4000
			r.Send(append([]event{{ID: "held", Key: "a"}}, spread(backlog, 50)...)...)
			r.AwaitSQL("SELECT count(*) > 0 FROM effects")
			free(r)
			r.Eventually("the held event", func() bool { return passedBeforeHeld.Load() > 0 })
			if passedBeforeHeld.Load() >= backlog {
				t.Error("it ran only after the backlog")
			}
		})
	}
}
