package relay

import (
	"context"
	"sync"
	"time"

	"example.com/onceward/worker/retry"
)

const (
	pollInterval = 200 * time.Millisecond
	// An outbox that has been empty for idleAfter is polled less often.
	idleAfter, idlePollInterval = 2 * time.Second, 500 * time.Millisecond
	// forgetAfter is how long the relay remembers a topic that has no due rows, and keeps a producer that it does not use.
	forgetAfter = 10 * time.Minute
	// emptyRoundRest is the pause after a round that found nothing, as a multiple of the search.
	// Passing over a mass of held rows then takes only a share of a core.
	emptyRoundRest = 4
)

// topic is what the relay remembers between rounds. While a round runs, only that round touches it.
type topic struct {
	name string
	// checked: the topic exists, Postgres takes writes, and nothing has failed since.
	checked   bool
	failures  int
	notBefore time.Time
	lastRound time.Time
	caution   caution
}

func (t *topic) subject() string { return "topic " + t.name }

// dispatcher starts a round for each topic that has due rows and no round running.
type dispatcher struct {
	*Relay
	rounds sync.WaitGroup
	mu     sync.Mutex
	topics map[string]*topic
	busy   map[string]bool
}

func (r *Relay) dispatch(ctx context.Context) {
	d := dispatcher{Relay: r, topics: map[string]*topic{}, busy: map[string]bool{}}
	defer d.rounds.Wait()
	for busyAt := time.Now(); ; {
		pause := pollInterval
		heads, err := readHeads(ctx, r.pool)
		if ctx.Err() != nil {
			return
		}
		r.troubles.note("Postgres", err)
		if err == nil {
			pause = d.startRounds(ctx, heads)
		}
		if len(heads) > 0 || err != nil {
			busyAt = time.Now()
		} else if time.Since(busyAt) > idleAfter {
			pause = idlePollInterval
		}
		r.discardIdle(forgetAfter)
		select {
		case <-ctx.Done():
			return
		case <-r.wake:
		case <-time.After(pause):
		}
	}
}

// startRounds returns how soon to look again.
func (d *dispatcher) startRounds(ctx context.Context, heads []head) time.Duration {
	d.mu.Lock()
	defer d.mu.Unlock()
	pause, due := pollInterval, map[string]bool{}
	for _, head := range heads {
		if wait := head.DueAt.Sub(head.Now); wait > 0 {
			pause = min(pause, wait)
			continue
		}
		due[head.Topic] = true
		t := d.topics[head.Topic]
		if t == nil {
			t = &topic{name: head.Topic}
			d.topics[t.name] = t
		}
		if !d.busy[t.name] && time.Now().After(t.notBefore) {
			d.busy[t.name] = true
			d.rounds.Go(func() { d.serve(ctx, t) })
		}
	}
	for name, t := range d.topics {
		if due[name] || d.busy[name] {
			continue
		}
		// Another relay may have published what this one could not.
		d.troubles.note(t.subject(), nil)
		if time.Since(t.lastRound) > forgetAfter {
			delete(d.topics, name)
		}
	}
	return pause
}

// serve runs rounds while they are full, and decides when the topic may have the next. Looking for work in between
// would pass once more over all the rows that were deleted since the last vacuum.
func (d *dispatcher) serve(ctx context.Context, t *topic) {
	result, err := d.runRound(ctx, t)
	for err == nil && result.found == roundRows && ctx.Err() == nil {
		d.troubles.note(t.subject(), nil)
		t.checked, t.failures = true, 0
		result, err = d.runRound(ctx, t)
	}
	if ctx.Err() != nil {
		return
	}
	d.troubles.note(t.subject(), err)
	t.lastRound, t.checked = time.Now(), err == nil
	switch {
	case err != nil:
		t.failures++
		t.notBefore = t.lastRound.Add(retry.Outage.Delay(t.failures))
	case result.found == 0:
		t.notBefore = t.lastRound.Add(emptyRoundRest * result.searchTime)
	default:
		t.failures = 0
	}

	d.mu.Lock()
	delete(d.busy, t.name)
	d.mu.Unlock()
	if result.found > 0 {
		d.Wake()
	}
}
