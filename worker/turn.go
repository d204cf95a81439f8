package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgxpool"
	"go.opentelemetry.io/otel/trace"

	"example.com/onceward/store"
	"example.com/onceward/worker/internal/notice"
)

// turn is one transaction: fresh records of some partitions, or inbox rows of one.
type turn struct {
	engine *Engine
	shares []*share
	parked bool
	// limit is how many records the turn takes. Inbox rows are the first of up to breadth that could run.
	limit, breadth int
	// watched turns run alone and leave a mark, careful ones on a single event; see suspects.go.
	watched, careful  bool
	serial, impatient bool
	// hasty turns queue writes instead of waiting for each; see store.Pipeline. Guessing ones do so with more of them.
	hasty, guessing bool
	// shielded turns can undo a batch handler's pass, and undone is how many they did; see shield.go.
	shielded bool
	undone   int
	// dry: the turn is rolled back whatever happens; see dry_run.go.
	dry bool
	callWork

	conn    *pgxpool.Conn
	db      *store.Pipeline
	queries *store.Queries
	// now is the database's clock, so that due times do not depend on any worker's.
	now, lockedAt time.Time
	horizon       *time.Time
	items         []*item
	// ahead are the records that follow the turn's own; see decodeAhead.
	ahead          []*item
	abandonedAhead bool
	// handled are the events that the handler was given.
	handled     []*item
	marked      *position
	partitionID int32
	// wrote: the turn committed and moved the fence.
	wrote       bool
	wroteOutbox bool
	// woken lists partitions that the turn gave ready inbox rows.
	woken []int32
	// span is the transaction's, and sampled lists the events that have one of their own.
	span    trace.Span
	sampled []*item
}

// share is one partition's part of a turn.
type share struct {
	part      *partition
	lane      *lane
	items     []*item
	hasParked bool
	tally     tally
}

func (s *share) nextOffset(parked bool) int64 {
	if parked || len(s.items) == 0 {
		return s.part.nextOffset
	}
	return s.items[len(s.items)-1].record.Offset + 1
}

// fencedError says that Postgres does not hold what this worker last wrote for these partitions.
type fencedError struct {
	partitions []*partition
	// usurped: another worker has taken one of them.
	usurped bool
}

func (*fencedError) Error() string {
	return "the partition has changed since this worker's last commit"
}

var errPaused = errors.New("the group is paused")

// engineStepTimeout bounds the engine's own statements, before and after the handler, on a network gone silent.
const engineStepTimeout = 45 * time.Second

// run does the turn's work in one transaction. On an error nothing is committed, unless the error
// is a lost reply to COMMIT, which the fence finds out next time.
func (t *turn) run(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*engineStepTimeout+2*batchBudget+2*t.engine.config.HandlerTimeout)
	defer cancel()
	defer t.unmark(ctx)
	isRetry := t.shares[0].part.isRetry
	if !t.parked && !isRetry {
		if err := t.checkTopics(ctx); err != nil {
			return err
		}
		if err := t.prepareItems(ctx); err != nil {
			return err
		}
		defer t.decodeAhead(ctx)()
	}

	return t.transact(ctx, func() error {
		apply := t.applyItems
		if t.parked {
			apply = t.applyParked
		} else if isRetry {
			apply = t.redeemTokens
		}
		if err := apply(ctx); err != nil {
			return err
		}
		if t.parked && len(t.items)+len(t.ended)+len(t.leased) == 0 {
			return nil
		}
		return t.advance(ctx)
	})
}

func (t *turn) applyParked(ctx context.Context) error {
	if err := t.loadParked(ctx); err != nil {
		return err
	}
	if len(t.shares[0].items) > 0 {
		if err := t.prepareItems(ctx); err != nil {
			return err
		}
		if err := t.applyItems(ctx); err != nil {
			return err
		}
	}
	return t.leaseCalls(ctx)
}

func (t *turn) transact(ctx context.Context, work func() error) error {
	beginning, cancel := context.WithTimeout(ctx, 10*time.Second+t.engine.config.LockTimeout)
	defer cancel()
	var err error
	if t.conn, err = t.engine.pool.Acquire(beginning); err != nil {
		return err
	}
	t.db = store.Begin(t.conn.Conn(), t.limits(), t.hasty)
	t.queries = store.New(t.db)
	defer func() {
		if t.conn != nil {
			t.db.Rollback(ctx)
			t.conn.Release()
		}
	}()
	if err := t.lock(beginning); err != nil {
		return err
	}
	if err := work(); err != nil {
		return err
	}
	if err = t.finish(ctx); t.db.Err() == nil && sqlState(err) != "" && len(t.handled) > 0 {
		// A deferred constraint or trigger has failed.
		return &codeError{cause: err}
	}
	return err
}

// finish commits, or checks what a commit would. The last queued writes go with that, and may be the handler's.
func (t *turn) finish(ctx context.Context) error {
	if t.dry {
		return t.queries.CheckDeferred(ctx)
	}
	if t.db.InDoubt() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, t.engine.config.HandlerTimeout)
		defer cancel()
	}
	return t.db.Commit(ctx)
}

func (t *turn) limits() store.Limits {
	config := &t.engine.config
	limits := store.Limits{
		Lock:      config.LockTimeout,
		Statement: max(config.HandlerTimeout, 30*time.Second),
		Idle:      config.HandlerTimeout + batchBudget + 3*time.Second,
		Planning:  t.planning(),
		Gate:      t.engine.groupID,
	}
	if t.impatient {
		limits.Lock = min(limits.Lock, 250*time.Millisecond)
	}
	return limits
}

// planning lets only small batches reuse plans. If one of those has gone stale, the batches grow and plan anew.
func (t *turn) planning() store.Planning {
	const fewEvents = 128
	switch {
	case t.parked:
		return store.PlanEachTime
	case t.engine.service.form() != formBatch:
		return ""
	case len(t.items) <= fewEvents:
		return store.PlanOnce
	}
	return store.PlanEachTime
}

// lock takes the partitions' rows and checks the fence. It stops a stale owner, and notices a restore,
// a moved offset and a commit whose reply was lost.
func (t *turn) lock(ctx context.Context) error {
	ids := make([]int32, len(t.shares))
	for i, share := range t.shares {
		ids[i] = share.part.id
	}
	rows, err := t.queries.LockPartitions(ctx, ids)
	if err != nil {
		return err
	}
	var fenced fencedError
	for _, share := range t.shares {
		p := share.part
		i := slices.IndexFunc(rows, func(row store.LockPartitionsRow) bool { return row.ID == p.id })
		if i < 0 {
			fenced.partitions = append(fenced.partitions, p)
			continue
		}
		row := rows[i]
		mine := row.Owner != nil && *row.Owner == t.engine.id
		if !t.dry && (!mine || row.Turn != p.turn || row.NextOffset != p.nextOffset) {
			fenced.partitions = append(fenced.partitions, p)
			fenced.usurped = fenced.usurped || (!mine && row.Turn > p.turn)
		}
		share.hasParked = row.HasParked
	}
	switch {
	case len(fenced.partitions) > 0:
		return &fenced
	case rows[0].Paused && !t.dry:
		return errPaused
	}
	t.callsPaused = rows[0].CallsPaused != nil
	t.now, t.lockedAt, t.horizon = rows[0].Now, time.Now(), rows[0].PrunedBefore
	return nil
}

// checkTopics makes sure that records that follow a silence come from the topic that the offsets belong to.
func (t *turn) checkTopics(ctx context.Context) error {
	var names []string
	for _, share := range t.shares {
		if slices.ContainsFunc(share.items, func(it *item) bool { return it.afterSilence }) {
			names = append(names, share.part.name.Topic)
		}
	}
	if len(names) == 0 {
		return nil
	}
	topics, err := t.engine.cluster.Topics(ctx, distinct(names))
	if err != nil {
		return err
	}
	var fenced fencedError
	for _, share := range t.shares {
		if name := share.part.name.Topic; slices.Contains(names, name) && topics[name].ID != share.part.topicID {
			fenced.partitions = append(fenced.partitions, share.part)
			continue
		}
		for _, it := range share.items {
			it.afterSilence = false
		}
	}
	if len(fenced.partitions) > 0 {
		return &fenced
	}
	return nil
}

// prepareItems clears what earlier tries left on the items, and decodes them.
func (t *turn) prepareItems(ctx context.Context) error {
	for _, share := range t.shares {
		t.items = append(t.items, share.items...)
	}
	for i, it := range t.items {
		it.attempt = attempt{index: i, verdict: it.part.verdicts[it.position()]}
		if it.row != nil {
			it.claimed, it.inboxID = it.row.Claimed, it.row.ID
			if it.call != nil && it.verdict == nil {
				it.verdict = it.call.failure
			}
		} else {
			it.reread = it.part.counted.contains(it.record.Offset)
		}
	}
	if err := t.mark(ctx); err != nil {
		return err
	}
	done, err := t.engine.decodeAll(ctx, t.items)
	if err != nil {
		return err
	}
	t.markIfCareful(ctx, "sql")
	t.items = t.items[:done]
	for _, share := range t.shares {
		share.items = share.items[:min(len(share.items), done)]
		done -= len(share.items)
	}
	return nil
}

func (t *turn) applyItems(ctx context.Context) error {
	ctx = t.startSpans(ctx)
	held, err := t.heldLines(ctx)
	if err != nil {
		return err
	}
	if err := t.claim(ctx, held); err != nil {
		return err
	}
	t.markIfCareful(ctx, "code")
	runnable := t.engine.rules.decide(t.items, held)
	if err := t.closeReplayed(ctx, runnable); err != nil {
		return err
	}
	if err := t.runHandler(ctx, runnable); err != nil {
		return err
	}
	t.markIfCareful(ctx, "sql")
	t.engine.rules.decide(t.items, held)
	return t.recordOutcomes(ctx)
}

// redeemTokens makes ready the inbox rows whose retry records have come back.
func (t *turn) redeemTokens(ctx context.Context) error {
	var tokens []uuid.UUID
	for _, share := range t.shares {
		for _, it := range share.items {
			if token, ok := notice.Token(it.record.Headers); ok {
				tokens = append(tokens, token)
			}
		}
	}
	if len(tokens) == 0 {
		return nil
	}
	var err error
	t.woken, err = t.queries.RedeemTokens(ctx, store.RedeemTokensParams{Tokens: tokens, GroupID: t.engine.groupID})
	return err
}

func (t *turn) advance(ctx context.Context) error {
	var p store.AdvancePartitionsParams
	for _, share := range t.shares {
		p.Ids = append(p.Ids, share.part.id)
		p.NextOffsets = append(p.NextOffsets, share.nextOffset(t.parked))
		p.Read = append(p.Read, share.tally.read)
		p.Applied = append(p.Applied, share.tally.applied)
		p.Duplicate = append(p.Duplicate, share.tally.duplicate)
		p.Ignored = append(p.Ignored, share.tally.ignored)
	}
	if err := t.queries.AdvancePartitions(ctx, p); err != nil {
		return fmt.Errorf("storing offsets: %w", err)
	}
	t.wrote = true
	return nil
}
