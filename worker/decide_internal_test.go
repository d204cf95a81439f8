package worker

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"example.com/onceward/internal/testenv/seeded"
	"example.com/onceward/worker/retry"
)

var eventFailureKinds = []failureKind{kindTransient, kindContended, kindNotYet, kindUnavailable, kindPermanent, kindBug, kindIgnore}

func drawRules(t *rapid.T) rules {
	policy := retry.Default
	policy.Attempts = rapid.IntRange(1, 3).Draw(t, "attempts")
	ordering := rapid.SampledFrom([]Ordering{OrderStrict, OrderRetry, OrderNone}).Draw(t, "ordering")
	return rules{retry: policy, ordering: ordering, maxRetryAfter: time.Hour}
}

// drawBatch makes records of two partitions and a few keys, in each state that decide can find them in.
func drawBatch(t *rapid.T) []*item {
	partitions := []*partition{{stored: stored{id: 1}}, {stored: stored{id: 2}}}
	return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) *item {
		it := &item{part: partitions[rapid.IntRange(0, 1).Draw(t, "partition")]}
		it.record.Key = rapid.SampledFrom([][]byte{[]byte("a"), []byte("b"), {}, nil}).Draw(t, "key")
		f := &failure{kind: rapid.SampledFrom(eventFailureKinds).Draw(t, "kind")}
		switch rapid.IntRange(-8, 6).Draw(t, "state") {
		case -8:
			it.decodeFailure = f
		case -7:
			it.verdict = f
		case -6:
			it.rejection = f
		case 3:
			it.outcome = outcomeDuplicate
		case 4:
			it.outcome = outcomeConflict
		case 5:
			it.partner = "bank"
		case 6:
			it.postponed = true
		}
		return it
	}), 0, 40).Draw(t, "batch")
}

func copyBatch(items []*item) []*item {
	copies := make([]*item, len(items))
	for i, it := range items {
		copies[i] = new(*it)
	}
	return copies
}

func wantSameDecisions(t *rapid.T, got, want []*item) {
	for i := range want {
		if got[i].outcome != want[i].outcome || got[i].fate != want[i].fate {
			t.Fatalf("item %d is %v %+v, want %v %+v", i, got[i].outcome, got[i].fate, want[i].outcome, want[i].fate)
		}
	}
}

// keepsItsPlace is the promise of order, put in terms of an event's outcome.
func keepsItsPlace(it *item, ordering Ordering) bool {
	switch it.outcome {
	case outcomeHeld, outcomeCalling, outcomePostponed:
		return true
	case outcomeFailed:
		return it.fate.failure.kind != kindNotYet && ordering != OrderNone && (ordering == OrderStrict || !it.fate.dead)
	default:
		return false
	}
}

func TestAnEventIsHeldExactlyWhenAnEarlierOneOfItsKeyWaits(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		r, items := drawRules(t), drawBatch(t)
		applied := r.decide(items, nil)
		for i, it := range items {
			behind := it.record.Key != nil && slices.ContainsFunc(items[:i], func(earlier *item) bool {
				return earlier.part == it.part && earlier.record.Key != nil && slices.Equal(earlier.record.Key, it.record.Key) &&
					keepsItsPlace(earlier, r.ordering)
			})
			held := it.outcome == outcomeHeld
			needNotWait := it.outcome == outcomeDuplicate || it.outcome == outcomeConflict ||
				(it.decodeFailure != nil && (it.fate.dead || it.outcome == outcomeIgnored))
			if it.outcome == outcomeOpen || held != (behind && !needNotWait) {
				t.Fatalf("item %d is %v; behind a waiting event: %t", i, it.outcome, behind)
			}
			sound := it.decodeFailure == nil && it.verdict == nil && it.rejection == nil && it.partner == "" && !it.postponed
			if slices.Contains(applied, it) != (sound && !held && !needNotWait) || (held && it.fate.failures > 0) {
				t.Fatalf("item %d is %v with %d failures; sound: %t", i, it.outcome, it.fate.failures, sound)
			}
		}
		if !slices.IsSortedFunc(applied, func(a, b *item) int { return slices.Index(items, a) - slices.Index(items, b) }) {
			t.Fatal("the handler's input is out of order")
		}
	})
}

func TestBatchBoundariesChangeNoDecision(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		r, whole := drawRules(t), drawBatch(t)
		split := copyBatch(whole)
		r.decide(whole, nil)
		held := map[line]bool{}
		for batch := range slices.Chunk(split, rapid.IntRange(1, 10).Draw(t, "size")) {
			r.decide(batch, held)
			for _, it := range batch {
				if it.fate.holds {
					held[it.line()] = true
				}
			}
		}
		wantSameDecisions(t, split, whole)
	})
}

func TestDecidingAgainAfterTheHandlerIsLikeKnowingBeforehand(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		r, known := drawRules(t), drawBatch(t)
		learnt := copyBatch(known)
		for _, it := range learnt {
			it.rejection, it.postponed = nil, false
		}
		held := map[line]bool{}
		r.decide(learnt, held)
		for i, it := range learnt {
			it.rejection, it.postponed = known[i].rejection, known[i].postponed
		}
		r.decide(learnt, held)
		r.decide(known, nil)
		wantSameDecisions(t, learnt, known)
	})
}

func TestOnlyAnEventsOwnFailuresSpendItsAttempts(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		r, spent := drawRules(t), 0
		var last fate
		for !last.dead && spent < 10 {
			kind := rapid.SampledFrom([]failureKind{kindTransient, kindUnavailable, kindOutage, kindNotYet, kindContended}).Draw(t, "kind")
			if kind != kindUnavailable && kind != kindOutage {
				spent++
			}
			named := time.Duration(rapid.Int64Min(0).Draw(t, "named delay"))
			last = r.fateOf(&failure{kind: kind, delay: named}, last.failures, true)
			if last.failures != spent || last.dead != (spent == r.retry.Attempts) {
				t.Fatalf("after %d failures of its own the event is %+v", spent, last)
			}
			if delay := r.delayOf(last); delay <= 0 || delay > r.maxRetryAfter || delay < min(named, r.maxRetryAfter) {
				t.Fatalf("the delay is %s where %s was named", delay, named)
			}
		}
	})
}
