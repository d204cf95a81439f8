package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
	"golang.org/x/time/rate"

	"example.com/onceward/store"
	"example.com/onceward/worker/internal/breaker"
	"example.com/onceward/worker/retry"
)

// A call that kills the process shows as leases that were never reported on. Its neighbours' leases look
// the same, so such calls are first made alone.
const (
	aloneAfterUnanswered  = 2
	guiltyAfterUnanswered = 8
)

// caller makes one partner's calls. The scheduler's mutex guards it.
type caller struct {
	partnerSpec
	breaker *breaker.Breaker
	limiter *rate.Limiter
	// queue holds leased calls that wait for a slot.
	queue []*call
	// running counts calls under way, and bytes the size of those and the queued ones.
	running, bytes int
	alone          bool
	lastSuccess    time.Time
	probes         int
}

// call is one lease of an inbox row. Once ended is set, nothing in it changes.
type call struct {
	caller *caller
	part   *partition
	id     uuid.UUID
	number int32
	size   int
	// item is dropped when the call ends.
	item *item
	// lastFailure is when the event last spent an attempt, by this process's clock.
	lastFailure time.Time
	cancel      context.CancelFunc

	ended, started, inDoubt bool
	// An ended call has an answer, or a failure that the event must bear, or else is made again after delay.
	answer  any
	failure *failure
	delay   time.Duration
}

func (c *call) settles() bool { return c.answer != nil || c.failure != nil }

func (e *Engine) makeCallers() (err error) {
	const connections = 2
	for _, spec := range e.service.partners() {
		if spec.name == "" || slices.ContainsFunc(e.scheduler.callers, func(c *caller) bool { return c.name == spec.name }) {
			return fmt.Errorf("each partner needs a name of its own, and %q is not one", spec.name)
		}
		own, fallback := spec.limits, e.config.Calls
		spec.limits = CallLimits{
			cmp.Or(own.Concurrency, fallback.Concurrency), cmp.Or(own.Timeout, fallback.Timeout), cmp.Or(own.PerSecond, fallback.PerSecond),
		}
		c := &caller{partnerSpec: spec, limiter: rate.NewLimiter(cmp.Or(rate.Limit(spec.limits.PerSecond), rate.Inf), 1)}
		c.breaker = breaker.New(spec.limits.Concurrency, breaker.DefaultPace, func(open bool) {
			if open {
				e.log.Warn("partner is down; its events wait and spend no attempts", "partner", spec.name)
			} else {
				e.log.Info("partner is back", "partner", spec.name)
			}
		})
		e.scheduler.callers = append(e.scheduler.callers, c)
	}
	e.callPool, err = store.Open(context.Background(), e.config.DatabaseURL, connections, nil)
	return err
}

// room is how many more calls to lease: enough to keep every slot busy while a turn commits.
func (c *caller) room() int {
	if c.breaker.Open() {
		if c.breaker.ProbeDue() && len(c.queue) == 0 {
			return 1
		}
		return 0
	}
	room := 2*c.breaker.Limit() - c.running - len(c.queue)
	if perSecond := c.limits.PerSecond; perSecond > 0 {
		// Lease no further ahead than the rate lets calls start within about a second.
		room = min(room, int(perSecond+1+min(c.limiter.Tokens(), 0))-len(c.queue))
	}
	return room
}

func (s *scheduler) mayCall(p *partition) bool {
	return p.taken && !p.leaving && !s.paused && !s.callsPaused
}

// startCalls fills free slots, hands back what may not start, and asks for turns to lease more.
// The caller holds the mutex.
func (e *Engine) startCalls() {
	s := e.scheduler
	for _, caller := range s.callers {
		waiting := caller.queue[:0]
		for _, c := range caller.queue {
			suspect := c.item.row.CallsUnanswered > aloneAfterUnanswered
			full := caller.running >= caller.breaker.Limit() || caller.alone || (suspect && caller.running > 0)
			if s.mayCall(c.part) && !caller.breaker.Open() && (full || len(waiting) > 0) {
				waiting = append(waiting, c)
			} else {
				e.startCall(c, suspect)
			}
		}
		clear(caller.queue[len(waiting):])
		caller.queue = waiting
	}
	if !slices.ContainsFunc(s.callers, func(c *caller) bool { return c.room() > 0 }) {
		return
	}
	for _, p := range s.partitions {
		if p.hasCalling && s.mayCall(p) {
			p.parkedDue = true
			s.work.Signal()
		}
	}
}

func (e *Engine) startCall(c *call, alone bool) {
	s, caller := e.scheduler, c.caller
	var report func(breaker.Result)
	allowed := s.mayCall(c.part) && caller.running < caller.limits.Concurrency
	if allowed {
		report, allowed = caller.breaker.Allow()
	}
	if !allowed {
		s.endCall(c)
		return
	}
	probe, pace := caller.breaker.Open(), caller.limiter.Reserve()
	caller.running++
	caller.alone = alone && !probe
	ctx, cancel := context.WithCancel(context.Background())
	c.cancel = cancel
	go func() {
		defer cancel()
		select {
		case <-time.After(pace.Delay()):
		case <-ctx.Done():
		}
		s.locked(func() { c.started = s.mayCall(c.part) && (probe || !caller.breaker.Open()) })
		var answer any
		var err error
		if c.started {
			answer, err = e.makeCall(ctx, c)
		}
		s.locked(func() {
			caller.running--
			caller.alone = caller.alone && !alone
			result := breaker.Unknown
			if c.inDoubt = c.started; c.started && ctx.Err() == nil {
				result = e.judge(c, answer, err, probe)
				e.metrics.called(caller.name, result)
			}
			report(result)
			s.endCall(c)
			e.startCalls()
		})
	}()
}

func (s *scheduler) endCall(c *call) {
	c.ended, c.item = true, nil
	c.caller.bytes -= c.size
	c.part.parkedDue = true
	s.work.Signal()
}

// callKeys is the namespace of idempotency keys. Partners remember them, so it must never change.
var callKeys = uuid.MustParse("6f6e6365-7761-4264-8f63-616c6c6b6579")

func (e *Engine) makeCall(ctx context.Context, c *call) (any, error) {
	it, row := c.item, c.item.row
	if row.CallsUnanswered > guiltyAfterUnanswered {
		return nil, mark(fmt.Errorf("the worker died during each of this event's last %d calls", row.CallsUnanswered-1), kindBug, 0)
	}
	var answer any
	err := e.guarded(ctx, c.caller.limits.Timeout, func(ctx context.Context, _ *watch) error {
		if e.decode(ctx, it); it.partner != c.caller.name {
			// The turn that takes this result decodes the record again, and goes by that.
			return NoEffect(errDecodesOtherwise)
		}
		details := Call{
			IdempotencyKey: uuid.NewSHA1(callKeys, Fields(e.config.Group, c.caller.name, c.caller.subject(it))).String(),
			InDoubt:        row.CallInDoubt || row.CallsUnanswered > 1,
			DB:             e.callPool,
		}
		return e.traceCall(ctx, it, func(ctx context.Context) (err error) {
			answer, err = c.caller.call(ctx, details, it)
			return err
		})
	})
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	return answer, nil
}

var errDecodesOtherwise = Unavailable(errors.New("the record no longer decodes to an event for this partner"))

// judge decides what a call's result means for its event and for the partner. The caller holds the mutex.
func (e *Engine) judge(c *call, answer any, err error, probe bool) breaker.Result {
	caller := c.caller
	c.inDoubt = !hadNoEffect(err)
	if err == nil {
		c.answer, caller.lastSuccess = answer, time.Now()
		return breaker.Up
	}
	f := failureOf(err)
	switch {
	case f.kind == kindOutage || store.Unreachable(err):
		// Postgres is down, not the partner.
		c.delay = retry.Spread(time.Second)
		return breaker.Unknown
	case errors.Is(err, errDecodesOtherwise), f.kind != kindTransient && f.kind != kindContended && f.kind != kindUnavailable:
		c.failure = f
		return breaker.Unknown
	}
	// An event pays for a second failure only if the partner has served another since the first. Otherwise
	// nothing tells it from an outage, even one with too little traffic to trip the breaker.
	ownFault := c.lastFailure.IsZero() || caller.lastSuccess.After(c.lastFailure)
	if f.kind != kindUnavailable && ownFault && !probe && !caller.breaker.Open() {
		c.failure = f
	} else {
		c.delay = max(retry.Spread(time.Second), min(f.delay, e.config.MaxRetryAfter))
	}
	return breaker.Down
}
