package store

import "context"

// RunningBatches counts the group's batches at this instant. Call it outside a transaction,
// within which Postgres would repeat its first answer.
func (q *Queries) RunningBatches(ctx context.Context, group int16) (SampleBatchesRow, error) {
	return q.SampleBatches(ctx, SampleBatchesParams{Kind: gateLock, GroupID: int64(group)})
}
