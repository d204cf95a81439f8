package chaos

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"example.com/onceward/worker/admin"
)

// watch follows the count of applied events.
type watch struct {
	mu           sync.Mutex
	applied      int64
	roseAt       time.Time
	longestPause time.Duration
}

func (w *watch) read() (applied int64, longestPause time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.applied, w.longestPause
}

func (r *run) observe(ctx context.Context) {
	var applied int64
	err := r.operator.pool.QueryRow(ctx, `SELECT sum(applied)::bigint FROM onceward_partitions`).Scan(&applied)
	w := &r.watch
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.roseAt.IsZero() {
		w.longestPause = max(w.longestPause, time.Since(w.roseAt))
	}
	if err != nil {
		return
	}
	if applied > w.applied {
		w.roseAt = time.Now()
	}
	w.applied = applied
}

var errStuck = errors.New("the workers did not finish once faults had stopped")

// stallLimit is how long the workers may stand still once faults have stopped.
const stallLimit = 45 * time.Second

// drain waits until nothing is left to do. It goes by the engine's own account, which decides only
// when the checker starts.
func (r *run) drain(ctx context.Context) error {
	limit := r.Duration + 5*time.Minute
	began, advanced := time.Now(), time.Now()
	var last backlog
	// A retry that keeps failing fills and empties the outbox too, so only a new low counts.
	var leastOutbox int64
	for time.Since(advanced) < stallLimit && time.Since(began) < limit {
		if err := sleep(ctx, 500*time.Millisecond); err != nil {
			return err
		}
		now, err := r.operator.backlog(ctx)
		switch {
		case err != nil:
			r.operator.log.Warn("reading the backlog", "error", err)
			continue
		// Its parts are read one after another, so once is not enough.
		case now.empty() && now == last:
			return nil
		case now.Applied > last.Applied || now.Lag < last.Lag || now.Outbox < leastOutbox:
			advanced, leastOutbox = time.Now(), now.Outbox
		}
		last = now
	}
	return fmt.Errorf("%w; after %s: %+v", errStuck, time.Since(began).Round(time.Second), last)
}

// backlog is what the workers and the operator have yet to do.
type backlog struct {
	admin.Counts
	Lag, Outbox int64
	ToMend      int
}

// empty allows for held events: some wait behind poison for good.
func (b backlog) empty() bool {
	return b.Lag == 0 && b.Outbox == 0 && b.ToMend == 0 && b.Waiting == b.Held
}
