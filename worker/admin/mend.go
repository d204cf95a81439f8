package admin

import (
	"cmp"
	"context"
	"slices"

	"github.com/google/uuid"

	"example.com/onceward/store"
)

// Outcome is what an action on letters did. It is also valid beside an error: it counts what was committed.
type Outcome struct {
	Action  Action    `json:"action"`
	Done    int       `json:"done"`
	Skipped []Skipped `json:"skipped,omitempty"`
}

// Discard closes letters without applying them, and releases the events held behind them.
// Their ids stay claimed, so later copies are duplicates.
func (a *Admin) Discard(ctx context.Context, selection Selection, reason string) (Outcome, error) {
	if err := RequireReason(reason); err != nil {
		return Outcome{Action: ActionDiscard}, err
	}
	return a.mend(ctx, selection, reason, mending{ActionDiscard, ScopeOpen, ScopeOpen.whyNot, discard})
}

// Erase removes the key, value, headers, edits and error texts of closed letters from Postgres.
// Their ids, positions and amounts stay. Copies in Kafka and in backups are out of its reach.
func (a *Admin) Erase(ctx context.Context, selection Selection, reason string) (Outcome, error) {
	if err := RequireReason(reason); err != nil {
		return Outcome{Action: ActionErase}, err
	}
	return a.mend(ctx, selection, reason, mending{ActionErase, ScopeClosed, ScopeClosed.whyNot, erase})
}

// RetryNow makes waiting retries due. Each still spends its attempt.
func (a *Admin) RetryNow(ctx context.Context, selection Selection, reason string) (Outcome, error) {
	return a.mend(ctx, selection, reason, mending{ActionRetryNow, ScopeRetrying, ScopeRetrying.whyNot, hasten})
}

// touched is a row that an action changed. Its offset names it even after a restore, which gives it a new id.
type touched = store.EraseLettersRow

// mending is an action on letters. apply gets those of one partition, whose lock is held.
type mending struct {
	action  Action
	scope   LetterScope
	objects objection
	apply   func(ctx context.Context, q *store.Queries, partition store.Partition, ids []uuid.UUID) ([]touched, error)
}

func (a *Admin) mend(ctx context.Context, selection Selection, reason string, m mending) (Outcome, error) {
	outcome := Outcome{Action: m.action, Skipped: selection.Skipped()}
	if err := cmp.Or(a.mayAct(), selection.require(m.scope)); err != nil {
		return outcome, err
	}
	group, err := a.layout(ctx)
	if err != nil {
		return outcome, err
	}
	for _, chunk := range selection.chunks(func(int) int { return chunkRows }) {
		partition := group.partitions[chunk[0].partition]
		var done []touched
		var skipped []Skipped
		err := a.inTx(ctx, func(q *store.Queries) (err error) {
			if done, skipped, err = m.do(ctx, q, partition, chunk); err != nil || len(done) == 0 {
				return err
			}
			return a.record(ctx, q, m.action, reason, map[string]any{
				"topic": partition.Topic, "partition": partition.Partition,
				"letters": mapped(done, func(t touched) uuid.UUID { return t.ID }),
				"offsets": mapped(done, func(t touched) int64 { return t.SourceOffset }),
			})
		})
		if err != nil {
			return outcome, err
		}
		outcome.Done += len(done)
		outcome.Skipped = append(outcome.Skipped, skipped...)
	}
	return outcome, nil
}

func (m mending) do(ctx context.Context, q *store.Queries, partition store.Partition, chunk []pick) ([]touched, []Skipped, error) {
	ids, skipped, err := lockUnchanged(ctx, q, partition, chunk, m.objects)
	if err != nil || len(ids) == 0 {
		return nil, skipped, err
	}
	done, err := m.apply(ctx, q, partition, ids)
	// A retry falls due without the partition's lock. Nothing else can slip away.
	for _, id := range ids {
		if len(done) < len(ids) && !slices.ContainsFunc(done, func(t touched) bool { return t.ID == id }) {
			skipped = append(skipped, Skipped{id, "it is due already"})
		}
	}
	return done, skipped, err
}

func (a *Admin) layout(ctx context.Context) (layout, error) {
	group, err := a.group(ctx)
	if err != nil {
		return layout{}, err
	}
	return layoutOf(ctx, store.New(a.pool), group)
}

func discard(ctx context.Context, q *store.Queries, partition store.Partition, ids []uuid.UUID) (done []touched, err error) {
	rows, err := q.DiscardLetters(ctx, ids)
	if err != nil {
		return nil, err
	}
	lines := store.PromoteLinesParams{PartitionID: partition.ID}
	for _, row := range rows {
		if done = append(done, touched{ID: row.ID, SourceOffset: row.SourceOffset}); row.KeyHash != nil {
			lines.KeyHashes = append(lines.KeyHashes, *row.KeyHash)
		}
	}
	_, err = q.PromoteLines(ctx, lines)
	return done, err
}

func erase(ctx context.Context, q *store.Queries, _ store.Partition, ids []uuid.UUID) ([]touched, error) {
	return q.EraseLetters(ctx, ids)
}

func hasten(ctx context.Context, q *store.Queries, _ store.Partition, ids []uuid.UUID) ([]touched, error) {
	rows, err := q.HastenRetries(ctx, ids)
	return mapped(rows, func(row store.HastenRetriesRow) touched { return touched(row) }), err
}
