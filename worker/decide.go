package worker

import (
	"maps"
	"time"

	"example.com/onceward/worker/retry"
)

// rules are the settings that decide what becomes of an event. Nothing in this file does I/O.
type rules struct {
	retry         retry.Policy
	ordering      Ordering
	maxRetryAfter time.Duration
}

// fate is what a failure does to its event.
type fate struct {
	failure  *failure
	dead     bool
	holds    bool
	failures int
}

func (r rules) fateOf(f *failure, failuresSoFar int, inLine bool) fate {
	result := fate{failure: f, failures: failuresSoFar + 1}
	switch f.kind {
	case kindIgnore:
		return fate{failure: f}
	case kindUnavailable, kindOutage:
		result.failures = failuresSoFar
	case kindPermanent, kindBug, kindConflict:
		result.dead = true
	case kindTransient, kindContended, kindNotYet:
		result.dead = r.retry.Exhausted(result.failures)
	}
	if inLine && f.kind != kindNotYet && f.kind != kindConflict {
		result.holds = r.ordering == OrderStrict || (r.ordering == OrderRetry && !result.dead)
	}
	return result
}

// unavailableDelay paces events that wait for an outage to end.
const unavailableDelay = 4 * time.Second

func (r rules) delayOf(f fate) time.Duration {
	switch {
	case f.failure.delay > 0:
		return min(retry.Spread(min(f.failure.delay, r.maxRetryAfter)), r.maxRetryAfter)
	case f.failure.kind == kindUnavailable:
		return retry.Spread(unavailableDelay)
	}
	return r.retry.Delay(f.failures)
}

// decide gives each item that has no final outcome yet the one that follows from what is known, and
// returns those that are applied. Before the handler runs, these are its input.
// held lists the lines that already have a row in the inbox, ahead of all the items.
func (r rules) decide(items []*item, held map[line]bool) []*item {
	blocked := map[line]bool{}
	maps.Copy(blocked, held)
	applied := make([]*item, 0, len(items))
	for _, it := range items {
		if it.outcome != outcomeOpen && it.outcome < outcomeApplied {
			continue
		}
		it.fate = fate{}
		if f := firstFailure(it.decodeFailure, it.verdict, it.rejection); f != nil {
			it.fate = r.fateOf(f, it.failuresSoFar(), it.inLine())
		}
		// What the decoder alone settles does not depend on earlier events, so it need not wait for them.
		settled := it.decodeFailure != nil && (it.fate.dead || it.decodeFailure.kind == kindIgnore)
		switch {
		case !settled && len(blocked) > 0 && it.inLine() && blocked[it.line()]:
			it.outcome, it.fate = outcomeHeld, fate{holds: true}
		case it.fate.failure != nil && it.fate.failure.kind == kindIgnore:
			it.outcome = outcomeIgnored
		case it.fate.failure != nil:
			it.outcome = outcomeFailed
		case it.partner != "" && it.call == nil:
			it.outcome, it.fate = outcomeCalling, fate{holds: it.inLine()}
		case it.postponed:
			it.outcome, it.fate = outcomePostponed, fate{holds: it.inLine()}
		default:
			it.outcome = outcomeApplied
			applied = append(applied, it)
		}
		if it.fate.holds {
			blocked[it.line()] = true
		}
	}
	return applied
}

func firstFailure(failures ...*failure) *failure {
	for _, f := range failures {
		if f != nil {
			return f
		}
	}
	return nil
}
