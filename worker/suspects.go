package worker

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/onceward/store"
)

// An event that kills the process is found in three steps, each taken only if the one before ends in a death.
//
//  1. A partition that its last owner did not release is on probation for one batch's worth of records.
//     Its turns are small, run alone in the process, and leave a mark in Postgres while they do.
//  2. If a mark outlives its worker, one such turn's worth of events run one at a time, each under its own mark.
//  3. An event whose mark keeps outliving the worker is a dead letter.
//
// The mark says whether the domain's code or Postgres had the event, since a worker killed from outside
// is most likely to be waiting for Postgres.
const (
	guiltyDeathsInCode = 3
	guiltyDeaths       = 20

	// watchedBatch bounds the cost of step 2, which two kills from outside can also bring about.
	watchedBatch = 128

	anyOffset     = -1
	killedProcess = "process killed"
)

func (p *partition) onProbation() bool { return p.fresh.probation+p.parked.probation > 0 }

// readSuspects sets a partition's probation from what the last owners left. One that this worker
// has begun goes on where it was.
func (p *partition) readSuspects(suspects []store.ChargeSuspectsRow, died bool) {
	p.careful = false
	for _, suspect := range suspects {
		p.careful = p.careful || suspect.Deaths > 0
		if suspect.SourceOffset != anyOffset && (suspect.DeathsInCode >= guiltyDeathsInCode || suspect.Deaths >= guiltyDeaths) {
			verdict := newFailure(kindBug, killedProcess,
				fmt.Sprintf("the worker died %d times while running this event alone; its own output has the cause", suspect.Deaths))
			verdict.inDecoder = suspect.DiedDecoding
			p.verdicts[position{suspect.Generation, suspect.SourceOffset}] = verdict
		}
	}
	if !p.isRetry && (died || (p.careful && !p.onProbation())) {
		length := p.fresh.most
		if p.careful {
			length = min(length, watchedBatch)
		}
		p.fresh.probation, p.parked.probation = length, length
	}
	if p.nextOffset >= p.endAtTakeover || p.stalled != "" {
		p.fresh.probation = 0
	}
}

// probationLeft is the lane's probation after the share has committed. Only what was there
// when the last owner died can have killed it.
func (s *share) probationLeft(parked bool) int {
	if len(s.items) == 0 || (!parked && s.nextOffset(false) >= s.part.endAtTakeover) {
		return 0
	}
	return max(s.lane.probation-len(s.items), 0)
}

// endProbation forgets a partition's marks once both lanes are through.
func (t *turn) endProbation(ctx context.Context) {
	share := t.shares[0]
	p := share.part
	if !t.watched || share.probationLeft(t.parked) > 0 || p.fresh.probation+p.parked.probation > share.lane.probation {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if err := t.engine.queries.ClearSuspects(ctx, p.id); err != nil {
		t.engine.log.Debug("marks stay until the next takeover", "error", err)
	}
}

// forgetConvicted drops the record of deaths along with the dead letter it led to, so that a replay starts clean.
func (t *turn) forgetConvicted(ctx context.Context) error {
	for _, it := range t.items {
		if it.verdict == nil || it.verdict.errorType != killedProcess {
			continue
		}
		params := store.ForgetSuspectParams{PartitionID: it.part.id, Generation: it.generation, SourceOffset: it.record.Offset}
		if err := t.queries.ForgetSuspect(ctx, params); err != nil {
			return err
		}
	}
	return nil
}

func (t *turn) mark(ctx context.Context) error {
	if !t.watched {
		return nil
	}
	t.partitionID = t.shares[0].part.id
	t.marked = &position{t.shares[0].part.generation, anyOffset}
	if t.careful {
		t.marked = new(t.items[0].position())
	}
	return t.setMark(ctx, "decoder")
}

func (t *turn) unmark(ctx context.Context) {
	if t.marked != nil {
		_ = t.setMark(ctx, "") // A mark left standing costs some caution after a death, nothing more.
	}
}

// setMark commits on a connection of its own, since the turn's transaction dies with the worker.
func (t *turn) setMark(ctx context.Context, running string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
	defer cancel()
	// Hide the hook, or this statement would set a mark in its turn.
	return t.engine.queries.MarkSuspect(context.WithValue(ctx, sqlMarksKey{}, nil), store.MarkSuspectParams{
		PartitionID: t.partitionID, Generation: t.marked.generation, SourceOffset: t.marked.offset, Running: running,
	})
}

// markIfCareful moves a single event's mark between the domain's code and Postgres.
func (t *turn) markIfCareful(ctx context.Context, running string) {
	if t.careful && ctx.Err() == nil {
		_ = t.setMark(ctx, running) // The turn's own statements report a server that is down.
	}
}

type sqlMarksKey struct{}

// withSQLMarks makes statements run under the context move the turn's mark.
func (t *turn) withSQLMarks(ctx context.Context) context.Context {
	if !t.careful {
		return ctx
	}
	return context.WithValue(ctx, sqlMarksKey{}, t)
}

// sqlMarks is the pgx tracer behind withSQLMarks.
type sqlMarks struct{}

func (sqlMarks) move(ctx context.Context, running string) context.Context {
	if t, ok := ctx.Value(sqlMarksKey{}).(*turn); ok {
		t.markIfCareful(ctx, running)
	}
	return ctx
}

func (m sqlMarks) TraceQueryStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	return m.move(ctx, "sql")
}

func (m sqlMarks) TraceQueryEnd(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryEndData) {
	m.move(ctx, "code")
}

func (m sqlMarks) TraceCopyFromStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceCopyFromStartData) context.Context {
	return m.move(ctx, "sql")
}

func (m sqlMarks) TraceCopyFromEnd(ctx context.Context, _ *pgx.Conn, _ pgx.TraceCopyFromEndData) {
	m.move(ctx, "code")
}

func (m sqlMarks) TraceBatchStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceBatchStartData) context.Context {
	return m.move(ctx, "sql")
}

func (sqlMarks) TraceBatchQuery(context.Context, *pgx.Conn, pgx.TraceBatchQueryData) {}

func (m sqlMarks) TraceBatchEnd(ctx context.Context, _ *pgx.Conn, _ pgx.TraceBatchEndData) {
	m.move(ctx, "code")
}
