package relay

import (
	"log/slog"
	"slices"
	"sync"
)

// troubles tracks what the relay waits for, and logs only when a wait begins or ends.
type troubles struct {
	log     *slog.Logger
	mu      sync.Mutex
	reasons map[string]string
}

// note records the latest result for a subject. A nil error ends the wait.
func (t *troubles) note(subject string, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	_, known := t.reasons[subject]
	switch {
	case err != nil:
		t.reasons[subject] = err.Error()
		if !known {
			t.log.Warn("the outbox relay is waiting", "for", subject, "error", err)
		}
	case known:
		delete(t.reasons, subject)
		t.log.Info("the outbox relay is no longer waiting", "for", subject)
	}
}

func (t *troubles) list() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var lines []string
	for subject, reason := range t.reasons {
		lines = append(lines, "outbox relay: "+subject+": "+reason)
	}
	slices.Sort(lines)
	return lines
}
