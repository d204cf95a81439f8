package worker

import (
	"context"
	"errors"
	"slices"
	"time"

	"example.com/onceward/store"
	"example.com/onceward/worker/retry"
)

const (
	// maxReruns is how often a lost race is run again before it counts as a failure.
	maxReruns = 3
	// usurpedRest gives a worker that was frozen the time to hear that it has left the group.
	usurpedRest = 2 * time.Second
	// unhurriedTurns bounds the work wasted on a handler whose statements often fail.
	unhurriedTurns = 8
)

// work runs turns until the engine stops. Its context is cancelled only to cut a transaction short.
func (e *Engine) work(ctx context.Context) {
	for {
		turnCtx, cancel := context.WithCancel(ctx)
		t := e.scheduler.next(cancel)
		if t == nil {
			cancel()
			return
		}
		t.engine = e
		started := time.Now()
		err := t.run(turnCtx)
		t.endSpans(err)
		failed, _ := errors.AsType[*codeError](err)
		switch {
		case err == nil:
			e.metrics.committed(t, time.Since(started))
			t.report()
			t.endProbation(turnCtx)
		case turnCtx.Err() != nil:
			err = context.Canceled
		case failed != nil && classify(err) == kindOutage:
			err = failed.cause
		case failed != nil && isTimeout(err):
			// A silent network looks like a slow handler.
			if down := e.ping(turnCtx); down != nil {
				err = down
			}
		}
		cancel()

		e.scheduler.locked(func() {
			if err == nil {
				t.committed(time.Since(started))
			} else {
				t.rolledBack(err)
			}
			if t.abandonedAhead || (failed != nil && failed.abandoned && !t.parked) {
				t.leaveItemsBehind()
			}
			e.scheduler.release(t)
		})
	}
}

func (e *Engine) ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	return e.pool.Ping(ctx)
}

// committed moves the partitions on to what Postgres now holds.
func (t *turn) committed(elapsed time.Duration) {
	s, now, total := t.engine.scheduler, time.Now(), 0
	for _, share := range t.shares {
		total += len(share.items)
	}
	for _, share := range t.shares {
		p, taken := share.part, len(share.items)
		share.lane.probation = share.probationLeft(t.parked)
		share.lane.passed(taken, total, elapsed)
		if share.lane.shielded = max(share.lane.shielded-1, 0); t.undone > 0 {
			share.lane.shielded = shieldedTurns
			share.lane.undid(t.undone, total)
		}
		share.lane.reruns, share.lane.unhurried, share.lane.guessedWrong = 0, max(share.lane.unhurried-1, 0), false
		if p.trouble != "" {
			t.engine.log.Info("work resumes", "topic", p.name.Topic, "partition", p.name.Number)
		}
		p.setbacks, p.trouble = 0, ""
		if !t.wrote {
			continue
		}
		p.turn, p.nextOffset, p.lastCommit = p.turn+1, share.nextOffset(t.parked), now
		if len(p.verdicts) > 0 {
			for _, it := range share.items {
				delete(p.verdicts, it.position())
			}
		}
		if !t.parked {
			s.forget(p, p.queue[:taken])
			p.queue = p.queue[taken:]
		}
	}
	defer t.callsCommitted()
	if len(t.woken) > 0 {
		slices.Sort(t.woken)
		for _, p := range s.partitions {
			if _, found := slices.BinarySearch(t.woken, p.id); found {
				p.parkedDue, p.hasCalling = true, len(s.callers) > 0
			}
		}
	}
}

// rolledBack decides how the turn's work is tried next. The records are still in their queues.
func (t *turn) rolledBack(err error) {
	s := t.engine.scheduler
	fenced, _ := errors.AsType[*fencedError](err)
	failed, _ := errors.AsType[*codeError](err)
	switch {
	case errors.Is(err, store.ErrWrongGuess):
		for _, share := range t.shares {
			share.lane.guessedWrong = true
		}
	case t.db != nil && t.db.InDoubt() && (failed != nil || !errors.Is(err, context.Canceled)):
		// The handler never saw its statement's error, so nothing that it did next counts.
		if t.noteContention(err); t.mayRerun(err) {
			break
		}
		for _, share := range t.shares {
			share.lane.unhurried = unhurriedTurns
		}
	case failed != nil:
		t.noteContention(err)
		t.blame(failed)
	case fenced != nil:
		for _, p := range fenced.partitions {
			s.distrust(p)
			if fenced.usurped {
				s.rest(p, usurpedRest)
			}
		}
	case errors.Is(err, errPaused):
		s.paused = true
	case errors.Is(err, errLateRejection):
		t.keepRejections()
	case errors.Is(err, errClaimRace), errors.Is(err, context.Canceled):
	default:
		for _, share := range t.shares {
			t.engine.setBack(share.part, err)
		}
	}
	for _, share := range t.shares {
		share.part.parkedDue = share.part.parkedDue || t.parked
	}
}

// leaveItemsBehind replaces the queued items, which code that has timed out may still touch.
func (t *turn) leaveItemsBehind() {
	for _, share := range t.shares {
		share.lane.unhurried = unhurriedTurns
		for i, it := range share.part.queue {
			share.part.queue[i] = it.undecoded()
		}
	}
}

// setBack makes a partition wait out trouble that is no event's fault. The caller holds the mutex.
func (e *Engine) setBack(p *partition, err error) {
	p.setbacks++
	// Another transaction's lock is everyday business, unless it lasts.
	routine := p.setbacks < 3 && (sqlState(err) == stateLockTimeout || sqlState(err) == stateDeadlock)
	if !routine {
		if p.trouble == "" {
			e.log.Warn("work waits; no attempt is spent", "topic", p.name.Topic, "partition", p.name.Number, "error", err)
		}
		p.trouble = err.Error()
	}
	e.scheduler.rest(p, retry.Outage.Delay(p.setbacks))
}

func (t *turn) noteContention(err error) {
	switch sqlState(err) {
	case stateDeadlock:
		// Handlers that lock rows in no set order deadlock whenever two large batches meet.
		s, now := t.engine.scheduler, time.Now()
		if now.After(s.serialUntil) && t.engine.service.form() == formEach {
			s.cutRunningTurnsShort()
		}
		s.serialUntil = now.Add(time.Minute)
	case stateLockTimeout:
		for _, share := range t.shares {
			share.part.impatientUntil = time.Now().Add(10 * time.Second)
		}
	}
}

// mayRerun counts a lost race, and reports whether the turn may simply run again.
func (t *turn) mayRerun(err error) bool {
	if classify(err) != kindContended || t.shares[0].lane.reruns >= maxReruns {
		return false
	}
	for _, share := range t.shares {
		share.lane.reruns++
	}
	return true
}

// blame pins a failure on one event, or narrows down where to look for it.
func (t *turn) blame(failed *codeError) {
	if t.mayRerun(failed) {
		return
	}

	culprit := failed.culprit
	if culprit == nil && len(t.handled) == 1 {
		culprit = t.handled[0]
	}
	for _, share := range t.shares {
		switch {
		case culprit == nil:
			share.lane.failed(len(share.items), isTimeout(failed))
		case culprit.part == share.part:
			t.convict(culprit, failed)
			share.lane.found()
			if errors.As(failed, new(*blamedError)) {
				share.lane.shielded = shieldedTurns
			}
		}
	}
}

func (t *turn) convict(culprit *item, failed *codeError) {
	verdict := failureOf(failed.cause)
	verdict.inDecoder = t.handled == nil
	culprit.part.verdicts[culprit.position()] = verdict
}

func (t *turn) keepRejections() {
	for _, it := range t.handled {
		if it.rejection != nil {
			it.part.verdicts[it.position()] = it.rejection
		}
	}
}

// report tells the relay and the log what a turn has committed.
func (t *turn) report() {
	if !t.wroteOutbox {
		return
	}
	t.engine.relay.Wake()
	const linesPerTurn = 5
	failures := 0
	for _, it := range t.items {
		if it.outcome != outcomeFailed && it.outcome != outcomeConflict {
			continue
		}
		if failures++; failures > linesPerTurn {
			continue
		}
		message := "event failed and will be retried"
		if it.fate.dead {
			message = "event is a dead letter"
		}
		log := t.engine.log
		if id := it.traceID(); id.IsValid() {
			log = log.With("trace_id", id.String())
		}
		// An error's text may quote the payload, so it stays in the inbox.
		log.Warn(message, "event_id", it.shownID(), "id", it.inboxID,
			"topic", it.record.Topic, "partition", it.record.Partition, "offset", it.record.Offset,
			"class", it.fate.failure.kind.class(), "error_type", it.fate.failure.errorType, "failures", it.fate.failures)
	}
	if failures > linesPerTurn {
		t.engine.log.Warn("more events failed in the same batch", "count", failures-linesPerTurn)
	}
}
