package worker

import (
	"context"
	"fmt"

	"github.com/google/uuid"

	"example.com/onceward/store"
)

// An event that needs a partner is parked as 'calling' and its offset moves on. A turn of inbox rows
// leases it, the caller makes the call after that commit, and a later turn applies it with the answer.
// Answers stay in memory until then, so a batch that is split or run again repeats no call.

// callWork is a turn's part in that.
type callWork struct {
	ended []*call
	// answered are those of them whose rows still wait for the result.
	answered map[uuid.UUID]*call
	// known lists every call that this worker has for the partition.
	known       []uuid.UUID
	wanted      []leaseRequest
	leased      []*call
	callsPaused bool
}

type leaseRequest struct {
	caller      *caller
	rows, bytes int
	shuffle     bool
}

// callWorkOf collects a partition's ended calls and works out how many new ones it may lease. The caller holds the mutex.
func (s *scheduler) callWorkOf(p *partition) callWork {
	work := callWork{known: []uuid.UUID{}}
	underWay := map[*caller]int{}
	for id, c := range p.calls {
		if work.known = append(work.known, id); c.ended {
			work.ended = append(work.ended, c)
		} else {
			underWay[c.caller]++
		}
	}
	if len(s.callers) == 0 || !s.mayCall(p) || len(work.ended) > s.config.BatchSize {
		return work
	}
	rivals := 0
	for _, other := range s.partitions {
		// A call that killed the process now would be blamed on whatever is being watched.
		if other.taken && other.onProbation() {
			return work
		}
		if other.hasCalling {
			rivals++
		}
	}
	for _, caller := range s.callers {
		fairShare := 2*caller.limits.Concurrency/max(rivals, 1) + 1
		request := leaseRequest{caller: caller, rows: min(caller.room(), fairShare-underWay[caller]), bytes: s.config.BufferBytes - caller.bytes}
		if request.rows > 0 && request.bytes > 0 {
			if caller.breaker.Open() {
				caller.probes++
				request.shuffle = caller.probes%2 == 0
			}
			work.wanted = append(work.wanted, request)
		}
	}
	return work
}

// endCalls records how calls ended, and returns those that settle their event, by row.
func (t *turn) endCalls(ctx context.Context) (map[uuid.UUID]*call, error) {
	t.answered = map[uuid.UUID]*call{}
	if len(t.ended) == 0 {
		return t.answered, nil
	}
	var p store.EndCallsParams
	byID := make(map[uuid.UUID]*call, len(t.ended))
	for _, c := range t.ended {
		byID[c.id] = c
		p.Ids, p.Numbers, p.Started = append(p.Ids, c.id), append(p.Numbers, c.number), append(p.Started, c.started)
		p.InDoubt, p.DelaysMs = append(p.InDoubt, c.inDoubt), append(p.DelaysMs, c.delay.Milliseconds())
	}
	current, err := t.queries.EndCalls(ctx, p)
	if err != nil {
		return nil, fmt.Errorf("recording calls: %w", err)
	}
	for _, id := range current {
		if byID[id].settles() {
			t.answered[id] = byID[id]
		}
	}
	return t.answered, nil
}

func (t *turn) leaseCalls(ctx context.Context) error {
	const probeWindow = 2000
	part := t.shares[0].part
	for _, request := range t.wanted {
		if t.callsPaused {
			break
		}
		params := store.LeaseCallsParams{
			PartitionID: part.id, Partner: request.caller.name, Running: t.known, Shuffle: request.shuffle,
			MaxRows: int32(request.rows), MaxBytes: int64(min(request.bytes, t.engine.config.BatchBytes)), // Settings bound it.
		}
		if params.WindowRows = params.MaxRows; request.shuffle {
			params.WindowRows = probeWindow
		}
		rows, err := t.queries.LeaseCalls(ctx, params)
		if err != nil {
			return fmt.Errorf("leasing calls: %w", err)
		}
		for i := range rows {
			row := &rows[i]
			c := &call{caller: request.caller, part: part, id: row.ID, number: row.Calls, item: itemOfRow(part, row), cancel: func() {}}
			if c.size = c.item.size(); row.Attempts > 0 && row.FailedAt != nil {
				c.lastFailure = t.lockedAt.Add(row.FailedAt.Sub(t.now))
			}
			t.leased = append(t.leased, c)
		}
	}
	return nil
}

// callsCommitted forgets the calls whose end is stored, and starts the leased ones. The caller holds the mutex.
func (t *turn) callsCommitted() {
	if !t.parked || len(t.engine.scheduler.callers) == 0 {
		return
	}
	p := t.shares[0].part
	for _, c := range t.ended {
		if t.answered[c.id] == nil {
			delete(p.calls, c.id)
		}
	}
	for _, it := range t.items {
		if it.call != nil && it.outcome != outcomePostponed {
			delete(p.calls, it.call.id)
		}
	}
	if p.calls == nil {
		p.calls = map[uuid.UUID]*call{}
	}
	for _, c := range t.leased {
		p.calls[c.id] = c
		c.caller.queue = append(c.caller.queue, c)
		c.caller.bytes += c.size
	}
	// With nothing more to lease, the partition waits for the survey or its next batch instead of asking again.
	if len(t.leased) == 0 {
		p.hasCalling = false
	}
	t.engine.startCalls()
}

func (e *Engine) recallFromOtherPartners(ctx context.Context, q *store.Queries, partitionID int32) error {
	params := store.RecallFromOtherPartnersParams{PartitionID: partitionID, Partners: []string{}}
	for _, caller := range e.scheduler.callers {
		params.Partners = append(params.Partners, caller.name)
	}
	return q.RecallFromOtherPartners(ctx, params)
}

// pauseCalls holds calls back for an operator: a partner may have acted on what the database has forgotten.
func (e *Engine) pauseCalls(ctx context.Context, q *store.Queries) error {
	s := e.scheduler
	if len(s.callers) == 0 {
		return nil
	}
	s.locked(func() { s.callsPaused = true })
	e.log.Error("partner calls are paused until an operator runs `onceward resume --calls`")
	return q.PauseCalls(ctx, store.PauseCallsParams{ID: e.groupID, Reason: "the database went back in time"})
}
