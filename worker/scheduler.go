package worker

import (
	"context"
	"slices"
	"sync"
	"time"

	"example.com/onceward/worker/internal/cluster"
)

// scheduler holds the owned partitions and hands their work to the workers, one transaction at a time
// per partition. Its mutex is the engine's only one, and is never held across I/O.
type scheduler struct {
	mu sync.Mutex
	// work wakes workers; idle wakes whoever waits for a transaction to end.
	work, idle sync.Cond
	// wakeFetcher and wakeSteward each hold at most one pending signal.
	wakeFetcher, wakeSteward chan struct{}

	config          *Config
	partitions      map[cluster.Partition]*partition
	partitionCounts map[string]int32
	// buffered is the size of all queues.
	buffered int
	running  int
	// streaming: the fetcher has more records at hand, and room for them.
	streaming bool
	// exclusive: the running turn must be alone in the process.
	exclusive           bool
	paused, callsPaused bool
	// leaving: the worker is shutting down. stopping: it starts no further turn.
	leaving, stopping bool
	callers           []*caller
	// serialUntil: batches have deadlocked lately, so their handlers take turns.
	serialUntil time.Time
}

func newScheduler(config *Config) *scheduler {
	s := &scheduler{
		config: config, partitions: map[cluster.Partition]*partition{}, partitionCounts: map[string]int32{},
		wakeFetcher: make(chan struct{}, 1), wakeSteward: make(chan struct{}, 1),
	}
	s.work.L, s.idle.L = &s.mu, &s.mu
	return s
}

func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// next waits for work. It returns nil once the engine is stopping.
func (s *scheduler) next(cancel context.CancelFunc) *turn {
	s.mu.Lock()
	defer s.mu.Unlock()
	for !s.stopping {
		if t := s.pick(time.Now()); t != nil {
			t.hasty, t.guessing = true, true
			for _, share := range t.shares {
				share.part.busy, share.part.running = cancel, len(share.items)
				t.hasty, t.guessing = t.hasty && share.lane.mayHurry(), t.guessing && !share.lane.guessedWrong
				t.shielded = t.shielded || share.lane.shielded > 0
			}
			s.running++
			s.exclusive = t.watched
			s.work.Signal() // There may be more.
			return t
		}
		s.work.Wait()
	}
	return nil
}

// pick takes what is there, starting with the partition that has waited longest. It never waits for Kafka.
func (s *scheduler) pick(now time.Time) *turn {
	if s.paused || s.exclusive {
		return nil
	}
	var ready []*partition
	for _, p := range s.partitions {
		if p.taken && p.busy == nil && !now.Before(p.notBefore) && (p.parkedDue || len(p.queue) > 0) {
			ready = append(ready, p)
		}
	}
	if len(ready) == 0 {
		return nil
	}
	slices.SortFunc(ready, func(a, b *partition) int { return a.priority().Compare(b.priority()) })

	first := ready[0]
	lane := first.nextLane()
	t := &turn{
		parked: lane == &first.parked, watched: lane.probation > 0, limit: lane.next(), breadth: lane.limit,
		serial: now.Before(s.serialUntil), impatient: now.Before(first.impatientUntil),
	}
	if t.watched && s.running > 0 {
		return nil
	}
	if t.watched {
		t.limit, t.breadth = min(t.limit, watchedBatch), min(t.breadth, watchedBatch)
	}
	if t.careful = t.watched && first.careful; t.careful {
		t.limit = 1
	}
	t.breadth = max(t.breadth, t.limit)
	if t.parked {
		first.parkedDue, first.lastServed = false, now
		first.parkedStreak++
		t.callWork = s.callWorkOf(first)
		t.shares = []*share{{part: first, lane: lane}}
		return t
	}

	// Partitions share a transaction, unless one of them is in some trouble that the others should be spared.
	alone := func(p *partition) bool {
		return p.fresh.narrowing() || p.fresh.probation > 0 || p.setbacks > 0 || now.Before(p.impatientUntil)
	}
	count, bytes, available := 0, 0, 0
	for _, p := range ready {
		if p != first && (alone(first) || alone(p) || p.isRetry != first.isRetry || p.nextLane() != &p.fresh) {
			continue
		}
		n := 0
		available += len(p.queue)
		for n < min(len(p.queue), p.fresh.next()) && count < t.limit && bytes < s.config.BatchBytes {
			bytes += p.queue[n].size() - itemOverhead
			n++
			count++
		}
		if n == 0 {
			break
		}
		t.shares = append(t.shares, &share{part: p, lane: &p.fresh, items: p.queue[:n:n]})
	}
	// One more small batch would only take CPU from the fetcher, which is about to make it larger.
	if s.streaming && s.running > 0 && available < t.limit && bytes < s.config.BatchBytes && !first.isRetry && !alone(first) {
		return nil
	}
	for _, share := range t.shares {
		share.part.lastServed, share.part.parkedStreak = now, 0
	}
	if len(ready) == 1 && s.running == 0 && first.fresh.mayHurry() && len(first.verdicts) == 0 {
		t.ahead = slices.Clone(first.queue[count:min(2*count, len(first.queue))])
	}
	return t
}

// setStreaming wakes a worker that was leaving records for a larger batch. The caller holds the mutex.
func (s *scheduler) setStreaming(streaming bool) {
	if s.streaming && !streaming {
		s.work.Signal()
	}
	s.streaming = streaming
}

// nextLane favours the inbox, so that a line drains faster than new records join it.
func (p *partition) nextLane() *lane {
	const parkedTurnsPerFresh = 3
	if p.parkedDue && (len(p.queue) == 0 || p.parkedStreak < parkedTurnsPerFresh) {
		return &p.parked
	}
	return &p.fresh
}

// priority gives a watched partition a second's head start: each of its small turns has to wait for all others.
func (p *partition) priority() time.Time {
	if p.nextLane().probation > 0 {
		return p.lastServed.Add(-time.Second)
	}
	return p.lastServed
}

// release ends a turn. The caller holds the mutex.
func (s *scheduler) release(t *turn) {
	for _, share := range t.shares {
		share.part.busy, share.part.running = nil, 0
		if !share.part.taken {
			s.dropQueue(share.part, 0)
			signal(s.wakeSteward)
		}
	}
	s.running--
	s.exclusive = false
	s.idle.Broadcast()
	signal(s.wakeFetcher)
}

// cutRunningTurnsShort rolls back turns that are bound to deadlock, which Postgres takes a second to find out.
// The caller holds the mutex.
func (s *scheduler) cutRunningTurnsShort() {
	for _, p := range s.partitions {
		if p.taken && p.busy != nil && !p.isRetry {
			p.busy()
		}
	}
}

// dropQueue keeps the first records of a queue and forgets the rest, which are fetched again.
func (s *scheduler) dropQueue(p *partition, keep int) {
	if keep < len(p.queue) {
		p.nextFetch = p.queue[keep].record.Offset
		s.forget(p, p.queue[keep:])
		p.queue = p.queue[:keep]
	}
	p.epoch++
	signal(s.wakeFetcher)
}

func (s *scheduler) forget(p *partition, items []*item) {
	for _, it := range items {
		size := it.size()
		p.queueBytes -= size
		s.buffered -= size
	}
	clear(items)
}

// distrust makes the worker take the partition anew, from what Postgres holds. The caller holds the mutex.
func (s *scheduler) distrust(p *partition) {
	p.taken = false
	if p.busy == nil {
		s.dropQueue(p, 0)
	}
	signal(s.wakeSteward)
}

// rest keeps a partition from running for a while. The caller holds the mutex.
func (s *scheduler) rest(p *partition, delay time.Duration) {
	p.notBefore = time.Now().Add(delay)
	time.AfterFunc(delay, func() {
		s.locked(s.work.Signal)
		signal(s.wakeSteward)
	})
}

func (s *scheduler) locked(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

// await waits until none of the partitions is pending, or the time is up. The caller holds the mutex.
func (s *scheduler) await(partitions []*partition, patience time.Duration, pending func(*partition) bool) {
	deadline := time.Now().Add(patience)
	defer time.AfterFunc(patience, func() { s.locked(s.idle.Broadcast) }).Stop()
	for time.Now().Before(deadline) && slices.ContainsFunc(partitions, pending) {
		s.idle.Wait()
	}
}
