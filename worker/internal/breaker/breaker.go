// Package breaker decides how many calls a partner gets: all while it is well, probes while it is down,
// and a rising number as it recovers.
package breaker

import (
	"errors"
	"math"
	"sync"
	"time"

	"github.com/sony/gobreaker/v2"
)

// Result is what a call showed of the partner.
type Result int

// The results.
const (
	Up Result = iota
	Down
	// Unknown is a call that showed nothing, such as one that was never made.
	Unknown
)

// Pace holds a breaker's times.
type Pace struct {
	// Probe is the time between probes, and Ramp the time from the first success back to full rate.
	Probe, Ramp time.Duration
}

// DefaultPace keeps probes under five seconds apart even when one hangs just before it fails.
var DefaultPace = Pace{Probe: 2 * time.Second, Ramp: 5 * time.Second}

const failuresToTrip = 5

var errDown, errUnknown = errors.New("down"), errors.New("unknown")

// Breaker guards one partner. It is not safe for concurrent use.
type Breaker struct {
	circuit     *gobreaker.TwoStepCircuitBreaker[struct{}]
	pace        Pace
	concurrency int
	recoveredAt time.Time
	// probe settles the probe that is out, and probedAt is when the latest one left.
	probe    func(error)
	probedAt time.Time
}

// New makes a closed breaker. It calls changed when the partner goes down or comes back.
func New(concurrency int, pace Pace, changed func(open bool)) *Breaker {
	b := &Breaker{pace: pace, concurrency: concurrency}
	b.circuit = gobreaker.NewTwoStepCircuitBreaker[struct{}](gobreaker.Settings{
		Timeout:     pace.Probe,
		ReadyToTrip: func(counts gobreaker.Counts) bool { return counts.ConsecutiveFailures >= failuresToTrip },
		IsExcluded:  func(err error) bool { return errors.Is(err, errUnknown) },
		OnStateChange: func(_ string, from, to gobreaker.State) {
			if to == gobreaker.StateClosed {
				b.recoveredAt = time.Now()
			}
			if from == gobreaker.StateClosed || to == gobreaker.StateClosed {
				changed(to != gobreaker.StateClosed)
			}
		},
	})
	return b
}

// Open reports whether the partner is taken to be down.
func (b *Breaker) Open() bool { return b.circuit.State() != gobreaker.StateClosed }

// Limit is how many calls may run at once while the breaker is closed. After an outage it grows from one.
func (b *Breaker) Limit() int {
	progress := min(float64(time.Since(b.recoveredAt))/float64(b.pace.Ramp), 1)
	return int(math.Round(math.Pow(float64(b.concurrency), progress)))
}

// ProbeDue reports whether an open breaker would allow a call now. A probe that hangs does not hold up the next.
func (b *Breaker) ProbeDue() bool {
	return b.circuit.State() == gobreaker.StateHalfOpen && (b.probe == nil || time.Since(b.probedAt) >= b.pace.Probe)
}

// Allow asks to make a call. If it may go, report must be called with its result.
func (b *Breaker) Allow() (report func(Result), ok bool) {
	open := b.Open()
	if open && !b.ProbeDue() {
		return nil, false
	}
	if open && b.probe != nil {
		// It joins the probe that is out: the first answer from either settles both.
		b.probedAt = time.Now()
		return reporter(b.probe), true
	}
	done, err := b.circuit.Allow()
	if err != nil {
		return nil, false
	}
	if !open {
		return reporter(done), true
	}
	var once sync.Once
	b.probedAt = time.Now()
	b.probe = func(err error) {
		once.Do(func() {
			b.probe = nil
			done(err)
		})
	}
	return reporter(b.probe), true
}

func reporter(done func(error)) func(Result) {
	return func(result Result) { done([]error{Up: nil, Down: errDown, Unknown: errUnknown}[result]) }
}
