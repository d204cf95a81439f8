package worker

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"example.com/onceward/store"
	"example.com/onceward/worker/internal/cause"
	"example.com/onceward/worker/internal/notice"
)

// tally is what a turn adds to a partition's counts.
type tally struct{ read, applied, duplicate, ignored int64 }

func (c *tally) add(it *item) {
	switch {
	case it.outcome == outcomeNone:
		return
	case it.reread:
		c.ignored--
	case it.row == nil:
		c.read++
	}
	switch it.outcome {
	case outcomeApplied:
		c.applied++
	case outcomeDuplicate:
		c.duplicate++
	case outcomeIgnored:
		c.ignored++
	default:
	}
}

// changes are the rows that a turn's outcomes call for.
type changes struct {
	processed, unprocessed []string
	parked                 []store.InsertInboxParams
	updated                store.UpdateInboxParams
	deleted                []uuid.UUID
	// shortened lists the key hashes of lines that lost a row.
	shortened []int64
	outbox    []store.InsertOutboxParams
}

// closeReplayed records replayed letters as applied before the handler has them, which is how most end.
// Done afterwards, it would keep the handler's locks for longer than the handler does, and batches would
// queue behind each other. recordOutcomes takes it back for a letter that fails again.
func (t *turn) closeReplayed(ctx context.Context, runnable []*item) error {
	if !t.parked {
		return nil
	}
	var unmarked []string
	var ids []uuid.UUID
	for _, it := range runnable {
		if it.row.ReplayedAt == nil || it.row.Attempts > 0 || !it.row.Claimed {
			continue
		}
		unmarked, it.markedProcessed = append(unmarked, it.facts.id), true
		if it.isDescribedBy(it.row) {
			ids, it.row.State = append(ids, it.row.ID), store.StateApplied
		}
	}
	if err := t.markProcessed(ctx, unmarked); err != nil || len(ids) == 0 {
		return err
	}
	return t.queries.CloseApplied(ctx, ids)
}

// recordOutcomes writes down what became of each item. It runs after the handler, while its locks
// are held, so that outbox ids follow the order of the business writes.
func (t *turn) recordOutcomes(ctx context.Context) error {
	emitted := 0
	for _, it := range t.handled {
		emitted += len(it.emitted)
	}
	c := changes{outbox: make([]store.InsertOutboxParams, 0, emitted)}
	for _, share := range t.shares {
		for _, it := range share.items {
			share.tally.add(it)
			t.collect(&c, it)
		}
	}
	t.wroteOutbox = len(c.outbox) > 0
	if err := t.write(ctx, &c); err != nil {
		return fmt.Errorf("recording outcomes: %w", err)
	}
	return t.forgetConvicted(ctx)
}

func (t *turn) collect(c *changes, it *item) {
	applied := it.outcome == outcomeApplied
	if applied {
		c.outbox = append(c.outbox, it.emitted...)
	}
	switch {
	case applied && !it.markedProcessed:
		c.processed = append(c.processed, it.facts.id)
	case !applied && it.markedProcessed:
		c.unprocessed = append(c.unprocessed, it.facts.id)
	}

	state, closed := it.state()
	if it.row == nil && closed {
		return
	}
	row := t.rowOf(it, state)
	if it.fate.failure != nil && !closed {
		c.outbox = append(c.outbox, t.engine.noticeOf(&row, it.part))
	}
	if state == store.StateReady || state == store.StateCalling {
		t.woken = append(t.woken, it.part.id)
	}
	if it.row == nil {
		c.parked = append(c.parked, insertOf(&row))
		return
	}
	if it.row.InLine && !row.InLine {
		c.shortened = append(c.shortened, *row.KeyHash)
	}
	switch {
	case closed && row.FirstDeadAt == nil:
		c.deleted = append(c.deleted, row.ID)
	case it.fate.failure != nil || row.Partner != it.row.Partner || row.State != it.row.State || row.Claimed != it.row.Claimed:
		addUpdate(&c.updated, &row, it.fate.failure != nil && !closed)
	}
}

// state is the item's state in the inbox, and whether that is a final one.
func (it *item) state() (state store.State, closed bool) {
	switch it.outcome {
	case outcomeHeld:
		return store.StateHeld, false
	case outcomeCalling:
		return store.StateCalling, false
	case outcomePostponed:
		if it.call != nil {
			return store.StateCalling, false
		}
		return store.StateReady, false
	case outcomeFailed, outcomeConflict:
		if it.fate.dead {
			return store.StateDead, false
		}
		return store.StateRetrying, false
	case outcomeDuplicate:
		return store.StateDuplicate, true
	case outcomeIgnored:
		return store.StateIgnored, true
	default:
		return store.StateApplied, true
	}
}

// rowOf is the item's inbox row as it will be after this turn.
func (t *turn) rowOf(it *item, state store.State) store.InboxRow {
	var row store.InboxRow
	if it.row != nil {
		row = *it.row
	} else {
		row = store.InboxRow{
			ID: it.ensureInboxID(), GroupID: t.engine.groupID, PartitionID: it.part.id, Generation: it.generation,
			SourceOffset: it.record.Offset, TimestampMs: it.record.Timestamp.UnixMilli(), Key: it.record.Key, Value: it.record.Value,
		}
		row.HeaderKeys, row.HeaderValues = store.SplitHeaders(it.record.Headers)
		if it.record.Key != nil {
			row.KeyHash = new(it.line().keyHash)
		}
	}
	row.State, row.InLine, row.Claimed = state, it.fate.holds, it.claimed
	if it.decoded && (it.decodeFailure == nil || it.row == nil) {
		row.EventID, row.EventType = it.shownID(), store.Text(it.facts.eventType, MaxIDBytes)
		row.AggregateID, row.Amount, row.Currency = store.Text(it.facts.aggregateID, MaxIDBytes), it.facts.amount, it.shownCurrency()
	}
	if it.outcome == outcomeCalling {
		row.Partner, row.DueAt = it.partner, &t.now
	}
	if state != store.StateDead && state != store.StateRetrying {
		return row
	}

	f := it.fate.failure
	row.ErrorClass, row.ErrorType, row.ErrorMessage, row.ErrorStack = string(f.kind.class()), f.errorType, f.text, f.stack
	row.Cause = cause.ID(row.ErrorClass, row.ErrorMessage)
	row.Attempts, row.FailedAt = int32(it.fate.failures), &t.now // The policy bounds it.
	if state == store.StateRetrying {
		// The handler may have taken long, and the delay starts when it failed.
		row.Token, row.DueAt = new(uuid.New()), new(t.now.Add(time.Since(t.lockedAt)+t.engine.rules.delayOf(it.fate)))
	} else if row.FirstDeadAt == nil {
		row.FirstDeadAt = &t.now
	}
	return row
}

// isDescribedBy is false once an edit or a new decoder has changed what the row says of its event.
func (it *item) isDescribedBy(row *store.InboxRow) bool {
	f := &it.facts
	return row.EventType == f.eventType && row.AggregateID == f.aggregateID && row.Amount == f.amount && row.Currency == f.currency
}

func (e *Engine) noticeOf(row *store.InboxRow, p *partition) store.InsertOutboxParams {
	topic := e.config.DLQTopicOf(p.name.Topic)
	if row.State == store.StateRetrying {
		topic = e.config.RetryTopicOf(p.name.Topic, int(row.Attempts))
	}
	return notice.Of(row, notice.Origin{Group: e.config.Group, Topic: p.name.Topic, Partition: p.name.Number}, topic)
}

func (t *turn) markProcessed(ctx context.Context, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	marked, err := t.queries.MarkProcessed(ctx, store.MarkProcessedParams{EventIds: ids, GroupID: t.engine.groupID})
	if missing := int64(len(ids)) - marked; err == nil && missing != 0 {
		return fmt.Errorf("%d waiting events have no open row in processed_events; run `onceward verify`", missing)
	}
	return err
}

func (t *turn) write(ctx context.Context, c *changes) error {
	q, group := t.queries, t.engine.groupID
	if err := t.markProcessed(ctx, c.processed); err != nil {
		return err
	}
	if len(c.unprocessed) > 0 {
		if err := q.MarkUnprocessed(ctx, store.MarkUnprocessedParams{EventIds: c.unprocessed, GroupID: group}); err != nil {
			return err
		}
	}
	if len(c.parked) > 0 {
		if _, err := q.InsertInbox(ctx, c.parked); err != nil {
			return err
		}
	}
	if len(c.updated.Ids) > 0 {
		if err := q.UpdateInbox(ctx, c.updated); err != nil {
			return err
		}
	}
	if len(c.deleted) > 0 {
		if err := q.DeleteInbox(ctx, c.deleted); err != nil {
			return err
		}
	}
	if len(c.shortened) > 0 {
		slices.Sort(c.shortened)
		params := store.PromoteLinesParams{PartitionID: t.shares[0].part.id, KeyHashes: slices.Compact(c.shortened)}
		if _, err := q.PromoteLines(ctx, params); err != nil {
			return err
		}
	}
	if len(c.outbox) > 0 {
		if _, err := q.InsertOutbox(ctx, c.outbox); err != nil {
			return err
		}
	}
	return nil
}

func insertOf(r *store.InboxRow) store.InsertInboxParams {
	return store.InsertInboxParams{
		ID: r.ID, GroupID: r.GroupID, PartitionID: r.PartitionID, Generation: r.Generation, SourceOffset: r.SourceOffset,
		State: r.State, KeyHash: r.KeyHash, InLine: r.InLine,
		TimestampMs: r.TimestampMs, Key: r.Key, Value: r.Value, HeaderKeys: r.HeaderKeys, HeaderValues: r.HeaderValues,
		EventID: r.EventID, Claimed: r.Claimed, EventType: r.EventType, AggregateID: r.AggregateID, Amount: r.Amount, Currency: r.Currency,
		Attempts: r.Attempts, Token: r.Token, DueAt: r.DueAt, FailedAt: r.FailedAt, FirstDeadAt: r.FirstDeadAt,
		ErrorClass: r.ErrorClass, ErrorType: r.ErrorType, ErrorMessage: r.ErrorMessage, ErrorStack: r.ErrorStack, Partner: r.Partner,
		Cause: r.Cause,
	}
}

func addUpdate(u *store.UpdateInboxParams, r *store.InboxRow, failed bool) {
	token, due, class := uuid.Nil, store.AtOnce, ""
	if r.State == store.StateRetrying {
		token = *r.Token
	}
	if r.DueAt != nil {
		due = *r.DueAt
	}
	if failed {
		class = r.ErrorClass
	}
	u.Ids, u.States, u.InLine = append(u.Ids, r.ID), append(u.States, string(r.State)), append(u.InLine, r.InLine)
	u.EventIds, u.Claimed = append(u.EventIds, r.EventID), append(u.Claimed, r.Claimed)
	u.EventTypes, u.AggregateIds = append(u.EventTypes, r.EventType), append(u.AggregateIds, r.AggregateID)
	u.Amounts, u.Currencies = append(u.Amounts, r.Amount), append(u.Currencies, r.Currency)
	u.Partners, u.Causes = append(u.Partners, r.Partner), append(u.Causes, r.Cause)
	u.Attempts, u.Tokens, u.DueAt = append(u.Attempts, r.Attempts), append(u.Tokens, token), append(u.DueAt, due)
	u.ErrorClasses, u.ErrorTypes = append(u.ErrorClasses, class), append(u.ErrorTypes, r.ErrorType)
	u.ErrorMessages, u.ErrorStacks = append(u.ErrorMessages, r.ErrorMessage), append(u.ErrorStacks, r.ErrorStack)
}
