package admin

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/onceward/store"
)

// layout is the group with its main partitions, by id.
type layout struct {
	store.Group
	partitions map[int32]store.Partition
}

func (l layout) partitionIDs() []int32 { return slices.Collect(maps.Keys(l.partitions)) }

func layoutOf(ctx context.Context, q *store.Queries, group store.Group) (layout, error) {
	l := layout{group, map[int32]store.Partition{}}
	rows, err := q.ListPartitions(ctx, group.ID)
	for _, row := range rows {
		if !row.IsRetry {
			l.partitions[row.ID] = row
		}
	}
	return l, err
}

// A read may scan a whole table. Each is planned for its own arguments, which lets Postgres drop
// the unused terms of a filter and pick an index for the rest.
var snapshot = pgx.TxOptions{BeginQuery: "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL statement_timeout = 0;" +
	" SET LOCAL plan_cache_mode = force_custom_plan; SET LOCAL jit = off"}

// look runs reads that all see one moment.
func look[T any](ctx context.Context, a *Admin, read func(*store.Queries, layout) (T, error)) (result T, err error) {
	group, err := a.group(ctx)
	if err != nil {
		return result, err
	}
	err = pgx.BeginTxFunc(ctx, a.pool, snapshot, func(tx pgx.Tx) error {
		q := store.New(tx)
		l, err := layoutOf(ctx, q, group)
		if err == nil {
			result, err = read(q, l)
		}
		return err
	})
	return result, err
}

func utc(t *time.Time) *time.Time {
	if t == nil {
		return nil
	}
	return new(t.UTC())
}
