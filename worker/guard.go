package worker

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"
)

// codeError is a failure of the domain's code that voids the whole transaction.
type codeError struct {
	cause error
	// culprit is nil when any event of the batch may be at fault.
	culprit *item
	// abandoned: the code is still running, and may yet touch its items and its connection.
	abandoned bool
}

func (e *codeError) Error() string { return fmt.Sprint(e.cause) }
func (e *codeError) Unwrap() error { return e.cause }

// watch lets running code say that it is getting on, and with which event.
type watch struct {
	started time.Time
	since   atomic.Int64
	current atomic.Pointer[item]
}

// progress returns how long the code has been running.
func (w *watch) progress(it *item) time.Duration {
	elapsed := time.Since(w.started)
	w.since.Store(int64(elapsed))
	w.current.Store(it)
	return elapsed
}

func (w *watch) silence() time.Duration { return time.Since(w.started) - time.Duration(w.since.Load()) }

var errGoexit = mark(errors.New("the domain's code called runtime.Goexit"), kindBug, 0)

// guarded runs the domain's code on a goroutine of its own, so that code that ignores its context can be
// left behind. The timeout starts again at each sign of progress. Any error is a *codeError.
func (e *Engine) guarded(ctx context.Context, timeout time.Duration, code func(context.Context, *watch) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	w, done, err := &watch{started: time.Now()}, make(chan struct{}), errGoexit
	go func() {
		defer close(done)
		err = recovered(func() error { return code(ctx, w) })
	}()

	timer := time.NewTimer(timeout)
	defer timer.Stop()
	for ctx.Err() == nil {
		select {
		case <-done:
			if err == nil {
				return nil
			}
			return &codeError{cause: err, culprit: w.current.Load()}
		case <-timer.C:
			if left := timeout - w.silence(); left > 0 {
				timer.Reset(left)
			} else {
				cancel(fmt.Errorf("no result within %s: %w", timeout, context.DeadlineExceeded))
			}
		case <-ctx.Done():
		}
	}

	stopped := &codeError{cause: context.Cause(ctx), culprit: w.current.Load()}
	select {
	case <-done:
	case <-time.After(min(timeout, 500*time.Millisecond)):
		stopped.abandoned = true
		e.abandoned.Add(1)
		go func() {
			<-done
			e.abandoned.Add(-1)
		}()
	}
	return stopped
}
