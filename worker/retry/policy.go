// Package retry decides when a failed event or a refused outbox row is tried again.
package retry

import (
	"math/rand/v2"
	"time"

	"github.com/cenkalti/backoff/v4"
)

// Jitter is how far a delay strays from its step, as a fraction of the step.
const Jitter = 0.2

// Policy is an exponential backoff or, when Schedule is set, one retry per entry. Both are jittered.
type Policy struct {
	Schedule   []time.Duration
	Initial    time.Duration
	Multiplier float64
	Cap        time.Duration
	// Attempts counts the first try too.
	Attempts int
}

// Default retries events for about an hour.
var Default = Policy{Initial: time.Second, Multiplier: 2, Cap: 10 * time.Minute, Attempts: 16}

// Outage paces work that waits for a server. It is short, since waiting costs nothing but time.
var Outage = Policy{Initial: 50 * time.Millisecond, Multiplier: 2, Cap: 2 * time.Second}

// Exhausted reports whether an event that has failed so many times gets no further try.
func (p Policy) Exhausted(failures int) bool {
	if len(p.Schedule) > 0 {
		return failures > len(p.Schedule)
	}
	return failures >= p.Attempts
}

// Delay is the wait after the given number of failures, from 1. Past the last step it stays there.
func (p Policy) Delay(failures int) time.Duration {
	failures = max(failures, 1)
	if len(p.Schedule) > 0 {
		step := p.Schedule[min(failures, len(p.Schedule))-1]
		return exponential(step, 1, step).NextBackOff()
	}
	// The library adds jitter after its own cap, so its cap sits lower: delays stay under ours and still spread.
	ceiling := time.Duration(float64(p.Cap) / (1 + Jitter))
	steps := exponential(min(p.Initial, ceiling), p.Multiplier, ceiling)
	var delay time.Duration
	for range min(failures, 1000) {
		delay = steps.NextBackOff()
	}
	return min(delay, p.Cap)
}

// Spread lengthens a delay that someone else named, so that everyone told the same does not return at once.
func Spread(delay time.Duration) time.Duration {
	return delay + time.Duration(rand.Float64()*Jitter*float64(delay)) //nolint:gosec // Jitter is no secret.
}

func exponential(initial time.Duration, multiplier float64, ceiling time.Duration) *backoff.ExponentialBackOff {
	return backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(initial),
		backoff.WithMultiplier(multiplier),
		backoff.WithMaxInterval(ceiling),
		backoff.WithRandomizationFactor(Jitter),
		backoff.WithMaxElapsedTime(0),
	)
}
