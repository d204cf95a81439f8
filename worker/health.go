package worker

import (
	"fmt"
	"slices"
)

// maxAbandoned is how many timed-out handlers may still be running before the process counts as broken.
const maxAbandoned = 100

// Waiting lists what the worker is waiting for. It is empty when the worker is ready.
func (e *Engine) Waiting() []string {
	var reasons []string
	s := e.scheduler
	s.locked(func() {
		for subject, reason := range e.troubles {
			reasons = append(reasons, subject+": "+reason)
		}
		if s.paused {
			reasons = append(reasons, "the group is paused; `onceward resume` ends that")
		}
		for _, caller := range s.callers {
			if caller.breaker.Open() {
				reasons = append(reasons, "partner "+caller.name+" is down")
			}
		}
		if s.callsPaused && len(s.callers) > 0 {
			reasons = append(reasons, "partner calls are paused; `onceward resume --calls` ends that")
		}
		if s.leaving {
			reasons = append(reasons, "the worker is stopping")
		}
		for name, p := range s.partitions {
			if p.trouble != "" {
				reasons = append(reasons, p.trouble)
			}
			if p.taken && p.stalled != "" {
				reasons = append(reasons, name.String()+": "+p.stalled)
			}
		}
	})
	return distinct(slices.Concat(reasons, e.relay.Waiting()))
}

// Broken reports a fault that a restart would mend. An outage is not one.
func (e *Engine) Broken() error {
	if n := e.abandoned.Load(); n > maxAbandoned {
		return fmt.Errorf("%d handlers that timed out are still running", n)
	}
	return nil
}

// note records whether a subject is in trouble, and logs the change.
func (e *Engine) note(subject string, err error) {
	e.scheduler.mu.Lock()
	defer e.scheduler.mu.Unlock()
	before, troubled := e.troubles[subject]
	if err == nil {
		if delete(e.troubles, subject); troubled && before != starting {
			e.log.Info("no longer waiting", "for", subject)
		}
		return
	}
	if e.troubles[subject] = err.Error(); !troubled || before == starting {
		e.log.Warn("waiting", "for", subject, "error", err)
	}
}

const starting = "checking the database and the topics"
