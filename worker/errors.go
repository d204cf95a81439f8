package worker

import (
	"errors"
	"time"
)

// Ignore counts the event as ignored and does nothing else. A decoder or a handler may return it.
var Ignore = errors.New("event ignored") //nolint:staticcheck,errname,revive // It is an answer, not a fault.

// Permanent marks an error that no retry can mend. The event is dead at once and holds its key.
func Permanent(err error) error { return mark(err, kindPermanent, 0) }

// NotYet marks an event whose prerequisite has not arrived. It is retried on schedule and never
// holds its key, so that the prerequisite can pass.
func NotYet(err error) error { return mark(err, kindNotYet, 0) }

// Transient marks an error as worth retrying. A handler's plain errors already are; a decoder's are not.
func Transient(err error) error { return mark(err, kindTransient, 0) }

// RetryAfter is Transient with the delay named, up to ONCEWARD_MAX_RETRY_AFTER.
func RetryAfter(delay time.Duration, err error) error { return mark(err, kindTransient, delay) }

// Unavailable marks an outage of something that the event needs, such as a schema registry.
// The event waits and holds its key, and no attempt is spent however long that takes.
func Unavailable(err error) error { return mark(err, kindUnavailable, 0) }

// Contended marks a race lost to another transaction. Like a deadlock, it is run again at once a few times.
func Contended(err error) error { return mark(err, kindContended, 0) }

type markedError struct {
	error
	kind  failureKind
	delay time.Duration
}

func (e *markedError) Unwrap() error { return e.error }

func mark(err error, kind failureKind, delay time.Duration) error {
	if err == nil {
		return nil
	}
	return &markedError{error: err, kind: kind, delay: delay}
}
