package admin

import (
	"context"
	"time"

	"example.com/onceward/store"
)

// Overview is what the inbox adds to Status. It costs as much as there are waiting events.
type Overview struct {
	Retrying     int64 `json:"retrying"`
	Calling      int64 `json:"calling"`
	HeldKeys     int64 `json:"held_keys"`
	PendingEdits int64 `json:"pending_edits"`
	// OldestDead is when the oldest open dead letter first died.
	OldestDead *time.Time `json:"oldest_dead"`
	NextRetry  *time.Time `json:"next_retry"`
}

// Overview says what waits, and for how long.
func (a *Admin) Overview(ctx context.Context) (Overview, error) {
	return look(ctx, a, func(q *store.Queries, group layout) (Overview, error) {
		counts, err := q.SurveyWaiting(ctx, store.SurveyWaitingParams{GroupID: group.ID, PartitionIds: group.partitionIDs()})
		if err != nil {
			return Overview{}, err
		}
		oldest, err := q.OldestDeath(ctx, group.ID)
		if err != nil {
			return Overview{}, err
		}
		next, err := q.NextRetry(ctx, group.ID)
		return Overview{counts.Retrying, counts.Calling, counts.HeldKeys, counts.PendingEdits, append(oldest, nil)[0], append(next, nil)[0]}, err
	})
}

// Bucket counts the events whose last failure fell in a stretch of time, by what they are now.
// One that succeeded on a retry without ever dying has left no row.
type Bucket struct {
	Start    time.Time `json:"start"`
	Dead     int64     `json:"dead"`
	Retrying int64     `json:"retrying"`
	Closed   int64     `json:"closed"`
}

// Failures divides the span up to now into buckets of whole seconds.
func (a *Admin) Failures(ctx context.Context, span time.Duration, buckets int) ([]Bucket, error) {
	if buckets < 1 || buckets > MaxPageRows || span < time.Duration(buckets)*time.Second {
		return nil, inputErrorf("a chart has from 1 to %d buckets of a second or more", MaxPageRows)
	}
	width := (span / time.Duration(buckets)).Truncate(time.Second)
	since := time.Now().UTC().Truncate(width).Add(-time.Duration(buckets-1) * width)
	chart := make([]Bucket, buckets)
	for i := range chart {
		chart[i].Start = since.Add(time.Duration(i) * width)
	}
	return look(ctx, a, func(q *store.Queries, group layout) ([]Bucket, error) {
		rows, err := q.CountFailuresOverTime(ctx, store.CountFailuresOverTimeParams{GroupID: group.ID, Since: since, WidthMs: width.Milliseconds()})
		for _, row := range rows {
			// The database's clock may be ahead.
			bucket := &chart[min(int(row.Start.Sub(since)/width), buckets-1)]
			bucket.Dead, bucket.Retrying, bucket.Closed = bucket.Dead+row.Dead, bucket.Retrying+row.Retrying, bucket.Closed+row.Closed
		}
		return chart, err
	})
}
