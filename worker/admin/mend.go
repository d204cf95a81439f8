package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"example.com/onceward/store"
	"example.com/onceward/worker/internal/notice"
)

// Outcome is what an action on dead letters did. It is also valid beside an error: it counts what was committed.
type Outcome struct {
	Action  Action    `json:"action"`
	Done    int       `json:"done"`
	Skipped []Skipped `json:"skipped,omitempty"`
}

// Replay queues letters to run again, through the retry topic and with a fresh set of attempts.
// A worker runs them; Replay does not wait for that.
func (a *Admin) Replay(ctx context.Context, selection Selection, reason string) (Outcome, error) {
	return a.mend(ctx, selection, ActionReplay, reason, a.replay)
}

// Discard closes letters without applying them, and releases the events held behind them.
// Their ids stay claimed, so later copies are duplicates.
func (a *Admin) Discard(ctx context.Context, selection Selection, reason string) (Outcome, error) {
	if err := RequireReason(reason); err != nil {
		return Outcome{Action: ActionDiscard}, err
	}
	return a.mend(ctx, selection, ActionDiscard, reason, discard)
}

// change acts on dead letters of one partition, whose lock is held.
type change func(ctx context.Context, q *store.Queries, partition store.Partition, ids []uuid.UUID) error

func (a *Admin) mend(ctx context.Context, selection Selection, action Action, reason string, apply change) (Outcome, error) {
	outcome := Outcome{Action: action, Skipped: slices.Clone(selection.skipped)}
	_, partitions, err := a.partitions(ctx)
	if err != nil {
		return outcome, err
	}
	byID := map[int32]store.Partition{}
	for _, partition := range partitions {
		byID[partition.ID] = partition
	}
	for _, chunk := range selection.chunks() {
		partition := byID[chunk[0].partition]
		var ids []uuid.UUID
		var skipped []Skipped
		err := a.inTx(ctx, func(q *store.Queries) (err error) {
			if ids, skipped, err = lockUnchanged(ctx, q, partition, chunk); err != nil || len(ids) == 0 {
				return err
			}
			if err := apply(ctx, q, partition, ids); err != nil {
				return err
			}
			return a.record(ctx, q, action, reason, map[string][]uuid.UUID{"letters": ids})
		})
		if err != nil {
			return outcome, err
		}
		outcome.Done += len(ids)
		outcome.Skipped = append(outcome.Skipped, skipped...)
	}
	return outcome, nil
}

// lockUnchanged takes the partition's lock, then sorts out the letters that are still as they were picked.
func lockUnchanged(ctx context.Context, q *store.Queries, partition store.Partition, chunk []pick) (unchanged []uuid.UUID, skipped []Skipped, err error) {
	if _, err := q.LockPartitions(ctx, []int32{partition.ID}); err != nil {
		return nil, nil, err
	}
	ids := make([]uuid.UUID, len(chunk))
	for i, picked := range chunk {
		ids[i] = picked.id
	}
	rows, err := lookUp(ctx, q, partition.GroupID, ids)
	if err != nil {
		return nil, nil, err
	}
	for _, picked := range chunk {
		row := rows[picked.id]
		why := whyNotOpen(row)
		if why == "" && pickOf(row) != picked {
			why = "it was edited or failed again"
		}
		if why == "" {
			unchanged = append(unchanged, picked.id)
		} else {
			skipped = append(skipped, Skipped{picked.id, "it changed meanwhile: " + why})
		}
	}
	return unchanged, skipped, nil
}

func (a *Admin) replay(ctx context.Context, q *store.Queries, partition store.Partition, ids []uuid.UUID) error {
	// With other settings than the workers', the record would go where nobody reads it.
	retryTopic := a.cfg.RetryTopicOf(partition.Topic, 0)
	bound, err := q.BoundTopics(ctx, partition.GroupID)
	if err != nil {
		return err
	}
	if !slices.Contains(bound, retryTopic) {
		return fmt.Errorf("group %s does not read %s; use the workers' ONCEWARD_RETRY_TOPIC and ONCEWARD_RETRY_SCHEDULE", a.cfg.Group, retryTopic)
	}
	rows, err := q.ReplayLetters(ctx, ids)
	if err != nil {
		return err
	}
	slices.SortFunc(rows, func(r, s store.InboxRow) int { return cmp.Compare(r.Place, s.Place) })
	origin := notice.Origin{Group: a.cfg.Group, Topic: partition.Topic, Partition: partition.Partition}
	notices := make([]store.InsertOutboxParams, len(rows))
	for i := range rows {
		notices[i] = notice.Of(&rows[i], origin, retryTopic)
	}
	_, err = q.InsertOutbox(ctx, notices)
	return err
}

func discard(ctx context.Context, q *store.Queries, partition store.Partition, ids []uuid.UUID) error {
	keyHashes, err := q.DiscardLetters(ctx, ids)
	if err != nil {
		return err
	}
	lines := store.PromoteLinesParams{PartitionID: partition.ID}
	for _, hash := range keyHashes {
		if hash != nil {
			lines.KeyHashes = append(lines.KeyHashes, *hash)
		}
	}
	_, err = q.PromoteLines(ctx, lines)
	return err
}
