package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"example.com/onceward/store"
	"example.com/onceward/worker/internal/cluster"
)

// Scope picks partitions. With no topic it means those of every main topic.
type Scope struct {
	Topic string
	// Partitions narrows the scope to these numbers.
	Partitions []int32
}

// Move is a change of one stored offset.
type Move struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	From      int64  `json:"from"`
	To        int64  `json:"to"`
	// Skipped is how many offsets the move passes without reading them.
	Skipped int64 `json:"skipped"`

	id   int32
	held extent
}

func newMove(row store.Partition, held extent, to int64) Move {
	return Move{
		Topic: row.Topic, Partition: row.Partition, From: row.NextOffset, To: to,
		Skipped: max(to-nextToRead(row, held), 0), id: row.ID, held: held,
	}
}

// PlanMoves works out what moving to a position would do. MoveOffsets does it.
func (a *Admin) PlanMoves(ctx context.Context, scope Scope, to Position) ([]Move, error) {
	rows, found, err := a.inScope(ctx, scope)
	if err != nil {
		return nil, err
	}
	if to.kind == atOffset && len(rows) > 1 {
		return nil, InputError("an offset belongs to one partition; name it with --topic and --partition")
	}
	var partitions []cluster.Partition
	for _, row := range rows {
		partitions = append(partitions, partitionOf(row))
	}
	targets, err := a.locate(ctx, found, partitions, to)
	if err != nil {
		return nil, err
	}
	moves := make([]Move, len(rows))
	for i, partition := range partitions {
		moves[i] = newMove(rows[i], found.extents[partition], targets[partition])
	}
	return moves, nil
}

// MoveOffsets makes planned moves, all or none, and returns them as they turned out: running workers
// may have read on since the plan. Those workers follow by themselves.
func (a *Admin) MoveOffsets(ctx context.Context, plan []Move, reason string) ([]Move, error) {
	return a.move(ctx, plan, ActionMove, reason)
}

// AcceptGaps gives up records that Kafka lost before they were read: each partition whose stored offset
// Kafka no longer holds moves to the nearest offset that it does. Others are left alone.
func (a *Admin) AcceptGaps(ctx context.Context, scope Scope, reason string) ([]Move, error) {
	if err := RequireReason(reason); err != nil {
		return nil, err
	}
	rows, found, err := a.inScope(ctx, scope)
	if err != nil {
		return nil, err
	}
	var plan []Move
	for _, row := range rows {
		held := found.extents[partitionOf(row)]
		if next := nextToRead(row, held); !held.holds(next) {
			plan = append(plan, newMove(row, held, min(max(next, held.earliest), held.end)))
		}
	}
	if len(plan) == 0 {
		return nil, ErrNoGap
	}
	return a.move(ctx, plan, ActionAcceptGap, reason)
}

// ErrNoGap is returned by AcceptGaps when there is nothing to accept.
var ErrNoGap = errors.New("there is no gap: Kafka holds every stored offset; to move one anyway, use `onceward offsets move`")

// inScope reads Postgres before Kafka, so that a stored offset is past Kafka's end only if Kafka lost records.
func (a *Admin) inScope(ctx context.Context, scope Scope) ([]store.Partition, survey, error) {
	_, rows, err := a.partitions(ctx)
	if err != nil {
		return nil, survey{}, err
	}
	bound := topicsOf(rows)
	rows = slices.DeleteFunc(rows, func(row store.Partition) bool {
		if scope.Topic == "" {
			return !slices.Contains(a.plan.Main, row.Topic)
		}
		return row.Topic != scope.Topic
	})
	if len(rows) == 0 {
		return nil, survey{}, inputErrorf("group %s does not read %s; its topics are %v", a.cfg.Group, cmp.Or(scope.Topic, a.plan.Main[0]), bound)
	}
	for _, number := range scope.Partitions {
		if !slices.ContainsFunc(rows, func(row store.Partition) bool { return row.Partition == number }) {
			return nil, survey{}, inputErrorf("no offset is stored for partition %d; `onceward offsets` lists the partitions", number)
		}
	}
	if len(scope.Partitions) > 0 {
		rows = slices.DeleteFunc(rows, func(row store.Partition) bool { return !slices.Contains(scope.Partitions, row.Partition) })
	}
	found, err := a.survey(ctx, topicsOf(rows))
	if err != nil {
		return nil, found, err
	}
	// A topic that was created again may have fewer partitions.
	rows = slices.DeleteFunc(rows, func(row store.Partition) bool { return row.Partition >= found.topics[row.Topic].Partitions })
	if len(rows) == 0 {
		return nil, found, errors.New("none of these partitions exists in Kafka; `onceward setup` creates missing topics")
	}
	return rows, found, nil
}

func (a *Admin) move(ctx context.Context, plan []Move, action Action, reason string) ([]Move, error) {
	if err := RequireReason(reason); err != nil {
		return nil, err
	}
	group, err := a.group(ctx)
	if err != nil {
		return nil, err
	}
	var made []Move
	err = a.inTx(ctx, func(q *store.Queries) error {
		for _, move := range slices.SortedFunc(slices.Values(plan), func(m, n Move) int { return cmp.Compare(m.id, n.id) }) {
			row, err := q.LockPartitionByName(ctx, store.LockPartitionByNameParams{GroupID: group.ID, Topic: move.Topic, Partition: move.Partition})
			if err != nil {
				return err
			}
			moved := row.NextOffset != move.From
			if row.NextOffset < move.From || (moved && action == ActionAcceptGap) {
				return fmt.Errorf("%s moved from %d to %d meanwhile, so nothing was changed; look again with `onceward offsets`",
					partitionOf(row), move.From, row.NextOffset)
			}
			// After Kafka lost its tail, it hands the same offsets to other records. The log may have grown
			// past the stored offset again, and then only the stall tells of it.
			truncated := move.From > move.held.end || (row.Stalled != nil && row.NextOffset >= move.held.earliest)
			if err := q.MovePartition(ctx, store.MovePartitionParams{
				ID: row.ID, Target: move.To, TopicID: move.held.topicID, NewGeneration: truncated || row.TopicID != move.held.topicID,
			}); err != nil {
				return err
			}
			made = append(made, newMove(row, move.held, move.To))
		}
		return a.record(ctx, q, action, reason, made)
	})
	if err != nil {
		return nil, err
	}
	return made, nil
}
