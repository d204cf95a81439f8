package worker_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"example.com/onceward/internal/rig"
	"example.com/onceward/internal/testdomain"
	"example.com/onceward/worker"
)

// bank is a partner that every event of type "call" needs. It answers with the event's seq.
type bank struct {
	respond func(ctx context.Context, e *decoded) error

	mu    sync.Mutex
	calls map[string][]worker.Call
}

func (b *bank) callsOf(id string) []worker.Call {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.calls[id])
}

func (b *bank) domain() worker.Domain[event] {
	b.calls = map[string][]worker.Call{}
	partner := &worker.Partner[event, int64]{
		Name:  "bank",
		Needs: func(e *decoded) bool { return e.Type == "call" },
		Call: func(ctx context.Context, call worker.Call, e *decoded) (int64, error) {
			b.mu.Lock()
			b.calls[e.ID] = append(b.calls[e.ID], call)
			b.mu.Unlock()
			if b.respond != nil {
				return e.Payload.Seq, b.respond(ctx, e)
			}
			return e.Payload.Seq, nil
		},
	}
	domain := withHandler(worker.Runs(func(ctx context.Context, tx *worker.Tx, batch *worker.Batch[event]) error {
		for e := range batch.All() {
			if e.Type == "call" && partner.Answer(e) != e.Payload.Seq {
				return worker.Permanent(errors.New("another event's answer"))
			}
			if e.Payload.Fail == testdomain.SQL {
				_, err := tx.Exec(ctx, "SELECT 1/0")
				return err
			}
			if err := writeEffect(ctx, tx, e); err != nil {
				return err
			}
		}
		return nil
	}))
	domain.Partners = []worker.AnyPartner[event]{partner}
	return domain
}

func calling(events []event) []event {
	for i := range events {
		events[i].Type = "call"
	}
	return events
}

func TestEachEventIsCalledOnceAndOnlyAfterItsPredecessorCommitted(t *testing.T) {
	t.Parallel()
	var r *rig.Rig
	b := &bank{respond: func(ctx context.Context, e *decoded) error {
		var before int64
		err := r.DB.QueryRow(ctx, "SELECT count(*) FROM effects WHERE key = $1", e.Payload.Key).Scan(&before)
		if err == nil && before != e.Payload.Seq/100 {
			t.Errorf("%s was called with %d earlier events committed", e.ID, before)
		}
		return err
	}}
	r = rig.New(t, b.domain())
	events := calling(spread(400, 100))
	events[150].Type = ""
	// These force their batches to be split, and hold the rest of their keys.
	events[207].Fail, events[377].Fail = testdomain.SQL, testdomain.SQL
	conflict := events[3]
	conflict.Amount++
	r.Send(slices.Concat(events, events[:50], []event{conflict})...)
	r.Start()
	r.Await(counts{Applied: 397, Duplicate: 50, Dead: 3, Waiting: 1, Held: 1})
	wantInOrder(t, r)
	for _, e := range events {
		want := 1
		if e.ID == "e150" || e.ID == "e307" {
			want = 0
		}
		if got := len(b.callsOf(e.ID)); got != want {
			t.Errorf("%s was called %d times, want %d", e.ID, got, want)
		}
	}
}

func TestSlowCallDelaysOnlyItsKeyAndConcurrencyIsBounded(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	var running, most atomic.Int32
	b := &bank{respond: func(_ context.Context, e *decoded) error {
		defer running.Add(-1)
		if now := running.Add(1); now > most.Load() {
			most.Store(now)
		}
		if time.Sleep(5 * time.Millisecond); e.ID == "e0" {
			<-release
		}
		return nil
	}}
	r := rig.New(t, b.domain(), rig.With(func(c *worker.Config) { c.Calls = worker.CallLimits{Concurrency: 4, Timeout: time.Hour} }))
	r.Send(calling(spread(100, 50))...)
	r.Start()
	r.Await(counts{Applied: 98, Waiting: 2, Held: 1})
	close(release)
	r.Await(counts{Applied: 100})
	if most := most.Load(); most < 2 || most > 4 {
		t.Errorf("%d calls ran at once, want 2 to 4", most)
	}
}

func TestPartnerOutageSpendsAtMostOneAttempt(t *testing.T) {
	t.Parallel()
	for name, n := range map[string]int{"one event": 1, "many events": 60} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var up atomic.Bool
			var failed atomic.Int32
			b := &bank{respond: func(context.Context, *decoded) error {
				if up.Load() {
					return nil
				}
				failed.Add(1)
				return errors.New("503")
			}}
			r := rig.New(t, b.domain(), rig.Schedule(time.Millisecond))
			r.Send(calling(spread(n, n))...)
			r.Start().AwaitWaiting(t, "partner bank is down")
			r.Send(event{ID: "plain", Key: "other"})
			r.AwaitSQL("SELECT count(*) = 1 FROM effects")
			atTrip := failed.Load()
			r.Eventually("two probes", func() bool { return failed.Load() >= atTrip+2 })
			r.AwaitSQL("SELECT max(attempts) = 1 AND bool_and(state <> 'dead') FROM onceward_inbox")
			up.Store(true)
			r.Await(counts{Applied: int64(n) + 1})
			calls := b.callsOf("e0")
			if slices.ContainsFunc(calls, func(c worker.Call) bool { return c.IdempotencyKey != calls[0].IdempotencyKey }) {
				t.Errorf("the calls carried several keys: %v", calls)
			}
		})
	}
}

func TestEventThatAlwaysFailsWhileOthersSucceedRunsOutOfAttempts(t *testing.T) {
	t.Parallel()
	var mended atomic.Bool
	b := &bank{respond: func(ctx context.Context, e *decoded) error {
		if e.ID == "bad" && !mended.Load() {
			<-ctx.Done()
		}
		return ctx.Err()
	}}
	r := rig.New(t, b.domain(), rig.With(func(c *worker.Config) { c.Calls.Timeout = 300 * time.Millisecond }))
	r.Send(event{ID: "bad", Key: "bad", Type: "call"})
	r.Start()
	good := calling(spread(10_000, 10_000))
	sent := 0
	r.Eventually("a dead letter", func() bool {
		r.Send(good[sent])
		sent++
		return len(r.Letters()) > 0
	})
	wantOneLetter(t, r, "bad", worker.ClassTransient)
	mended.Store(true)
	r.ReplayAll()
	r.Await(counts{Applied: int64(sent) + 1})
	calls := b.callsOf("bad")
	if first, last := calls[0], calls[len(calls)-1]; first.InDoubt || !last.InDoubt || first.IdempotencyKey != last.IdempotencyKey ||
		first.IdempotencyKey == b.callsOf("e0")[0].IdempotencyKey {
		t.Errorf("the first call was %+v and the replayed one %+v", first, last)
	}
}

func TestRetryAfterIsCappedAndNoEffectLeavesNoDoubt(t *testing.T) {
	t.Parallel()
	b := &bank{}
	b.respond = func(_ context.Context, e *decoded) error {
		if len(b.callsOf(e.ID)) == 1 {
			return worker.NoEffect(worker.RetryAfter(1000*time.Hour, errors.New("429")))
		}
		return nil
	}
	r := rig.New(t, b.domain(), rig.Schedule(time.Hour), rig.With(func(c *worker.Config) { c.MaxRetryAfter = 50 * time.Millisecond }))
	r.Send(event{ID: "e1", Key: "a", Type: "call"})
	r.Start()
	r.Await(counts{Applied: 1})
	if calls := b.callsOf("e1"); len(calls) != 2 || calls[1].InDoubt {
		t.Errorf("the calls were %+v", calls)
	}
}

func TestGracefulStopLetsCallsEnd(t *testing.T) {
	t.Parallel()
	stopping := make(chan struct{})
	b := &bank{respond: func(ctx context.Context, _ *decoded) error {
		<-stopping
		time.Sleep(300 * time.Millisecond)
		return ctx.Err()
	}}
	r := rig.New(t, b.domain())
	r.Send(event{ID: "e1", Key: "a", Type: "call"})
	running := r.Start()
	r.Eventually("the call", func() bool { return len(b.callsOf("e1")) == 1 })
	close(stopping)
	running.Stop()
	wantApplied(t, r, "a", "e1")
}

func TestRateLimitPacesCalls(t *testing.T) {
	t.Parallel()
	var first, last atomic.Int64
	b := &bank{respond: func(context.Context, *decoded) error {
		first.CompareAndSwap(0, time.Now().UnixMilli())
		last.Store(time.Now().UnixMilli())
		return nil
	}}
	r := rig.New(t, b.domain(), rig.With(func(c *worker.Config) { c.Calls.PerSecond = 10 }))
	r.Send(calling(spread(31, 31))...)
	r.Start()
	r.Await(counts{Applied: 31})
	// A slow machine only lengthens this, short of delaying the first call by two seconds.
	if took := last.Load() - first.Load(); took < 1000 {
		t.Errorf("31 calls at 10 a second took %d ms", took)
	}
}
