package worker

import (
	"context"
	"errors"
	"time"
)

// Partner is a service that some events need an answer from, of type R, before they can be applied.
//
// Call runs outside any transaction, side by side for different keys, and only once the event before
// it on its key has committed. It is never run for a known duplicate, a conflict or a held event.
// A call is made at least once: only a partner that honours the idempotency key makes it exactly once.
type Partner[T, R any] struct {
	// Name appears in logs and metrics, and goes into the idempotency key, so it must not change.
	Name string
	// Needs picks the events for this partner. An event goes to the first partner that needs it.
	Needs func(event *Event[T]) bool
	// Call asks the partner. Its errors are read as a handler's are, and the transient ones count towards
	// the partner's circuit breaker. A refusal that the handler should book is an answer, not an error.
	Call func(ctx context.Context, call Call, event *Event[T]) (R, error)
	// Subject gives what the idempotency key is derived from. The default is the event's id.
	Subject func(event *Event[T]) string
	// Limits that are zero come from the settings.
	Limits CallLimits
	// Disabled turns the partner off. Spec.Prepare may set it.
	Disabled bool
}

// CallLimits bound the calls that one worker makes to one partner.
type CallLimits struct {
	Concurrency int
	Timeout     time.Duration
	// PerSecond is no limit when it is zero.
	PerSecond float64
}

// Call describes one call.
type Call struct {
	// IdempotencyKey is the same across retries, crashes, replays and restores.
	IdempotencyKey string
	// InDoubt: an earlier call for this event may have had an effect that was never recorded.
	InDoubt bool
	// DB is for short reads. It is in no transaction, and few connections serve all calls.
	DB DB
}

// Answer is the partner's answer for an event that it needs. Only a handler can ask for it.
func (p *Partner[T, R]) Answer(event *Event[T]) R {
	if event.item.call == nil || event.item.partner != p.Name {
		panic("worker: partner " + p.Name + " was not called for this event")
	}
	return *event.item.call.answer.(*R) //nolint:errcheck // This partner stored it.
}

// NoEffect marks a failed call that certainly did nothing, such as one that could not connect or was
// turned away by a rate limit. Any other failure leaves later calls for the event InDoubt.
func NoEffect(err error) error {
	if err == nil {
		return nil
	}
	return noEffectError{err}
}

type noEffectError struct{ error }

func (e noEffectError) Unwrap() error { return e.error }

func hadNoEffect(err error) bool {
	_, marked := errors.AsType[noEffectError](err)
	return marked
}

// AnyPartner is a *Partner with any type of answer.
type AnyPartner[T any] interface {
	needs(event *Event[T]) bool
	spec() partnerSpec
}

// partnerSpec is a partner with its types erased. An answer is a pointer to the partner's R.
type partnerSpec struct {
	name     string
	limits   CallLimits
	disabled bool
	subject  func(it *item) string
	call     func(ctx context.Context, call Call, it *item) (answer any, err error)
}

func (p *Partner[T, R]) needs(event *Event[T]) bool { return !p.Disabled && p.Needs(event) }

func (p *Partner[T, R]) spec() partnerSpec {
	return partnerSpec{
		name: p.Name, limits: p.Limits, disabled: p.Disabled,
		subject: func(it *item) string {
			if p.Subject == nil {
				return it.facts.id
			}
			return p.Subject(eventOf[T](it))
		},
		call: func(ctx context.Context, call Call, it *item) (any, error) {
			answer, err := p.Call(ctx, call, eventOf[T](it))
			return &answer, err
		},
	}
}
