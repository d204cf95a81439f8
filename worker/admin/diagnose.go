package admin

import (
	"cmp"
	"context"
	"slices"
	"time"

	"example.com/onceward/store"
)

const (
	// minBacklog is the least number of events that calls for an explanation.
	minBacklog = 100
	// The batches are watched for a second.
	batchSamples   = 20
	sampleInterval = 50 * time.Millisecond
	// maxCallsCounted bounds the count of events that wait for partners.
	maxCallsCounted = 100_000
)

// Diagnosis is a Status with who does the work, and what holds it back.
type Diagnosis struct {
	Status
	// Members is nil if Kafka did not answer.
	Members     []Member `json:"members"`
	Rebalancing bool     `json:"rebalancing,omitempty"`
	// Flow is measured only while there is a backlog that workers could be reading.
	Flow          *Flow          `json:"flow,omitempty"`
	HotPartitions []HotPartition `json:"hot_partitions,omitempty"`
	HotKeys       []HotKey       `json:"hot_keys,omitempty"`
	Limits        []Limit        `json:"limits,omitempty"`
}

// Flow is how fast records reach the main topics and how fast they are read, in records a second.
type Flow struct {
	Arriving float64 `json:"arriving"`
	Reading  float64 `json:"reading"`
}

// Diagnose explains a backlog, for which it watches the workers for a second and samples keys.
// With no backlog it costs little more than Status. It fails only for Postgres; see Status.KafkaError.
func (a *Admin) Diagnose(ctx context.Context) (Diagnosis, error) {
	status, err := a.Status(ctx)
	if err != nil {
		return Diagnosis{}, err
	}
	d, seen := Diagnosis{Status: status}, evidence{workers: a.cfg.Workers}
	group, rows, err := a.partitions(ctx)
	if err != nil {
		return d, err
	}
	if seen.calls, err = a.callBacklog(ctx, rows); err != nil {
		return d, err
	}
	if d.HotKeys, err = a.hotHeldKeys(ctx, rows); err != nil || d.KafkaError != "" {
		return d, err
	}

	main := mainOnly(d.Partitions)
	d.HotPartitions = hotPartitions(main)
	if d.Members, d.Rebalancing, err = a.members(ctx); err != nil {
		d.KafkaError = err.Error()
		return d, ctx.Err()
	}
	if *d.Lag >= minBacklog {
		unread, err := a.hotUnreadKeys(ctx, slices.MaxFunc(main, byLag))
		if err != nil {
			d.KafkaError = err.Error()
		}
		d.HotKeys = append(unread, d.HotKeys...)
	}
	if *d.Lag >= minBacklog && len(d.Members) > 0 && !d.Paused {
		if seen.batches, err = a.watch(ctx, group.ID, &d); err != nil {
			return d, err
		}
	}
	d.Limits = limitsOf(d, seen)
	return d, ctx.Err()
}

func mainOnly(partitions []PartitionOffsets) []PartitionOffsets {
	return slices.DeleteFunc(slices.Clone(partitions), func(p PartitionOffsets) bool { return p.Retry })
}

func (a *Admin) callBacklog(ctx context.Context, rows []store.Partition) (calls []store.CallBacklogRow, err error) {
	params := store.CallBacklogParams{MaxRows: maxCallsCounted}
	for _, row := range rows {
		if row.Waiting > row.Held {
			params.PartitionIds = append(params.PartitionIds, row.ID)
		}
	}
	if len(params.PartitionIds) == 0 {
		return nil, nil
	}
	err = store.InTx(ctx, a.pool, store.Brief, func(q *store.Queries) error {
		calls, err = q.CallBacklog(ctx, params)
		return err
	})
	return calls, err
}

// watch adds up samples of the running batches, and measures d's Flow meanwhile.
func (a *Admin) watch(ctx context.Context, group int16, d *Diagnosis) (sum store.SampleBatchesRow, err error) {
	before, errBefore := a.Offsets(ctx)
	started := time.Now()
	for range batchSamples {
		sample, err := store.New(a.pool).RunningBatches(ctx, group)
		if err != nil {
			return sum, err
		}
		sum.Running += sample.Running
		sum.InPostgres += sample.InPostgres
		sum.Locked += sample.Locked
		time.Sleep(sampleInterval)
	}
	after, errAfter := a.Offsets(ctx)
	if err := cmp.Or(errBefore, errAfter); err != nil {
		d.KafkaError = err.Error()
		return sum, nil
	}
	endsBefore, lagBefore := totals(before)
	endsAfter, lagAfter := totals(after)
	arrived, seconds := max(endsAfter-endsBefore, 0), time.Since(started).Seconds()
	d.Flow = &Flow{Arriving: float64(arrived) / seconds, Reading: float64(max(arrived+lagBefore-lagAfter, 0)) / seconds}
	return sum, nil
}

func totals(partitions []PartitionOffsets) (ends, lag int64) {
	for _, p := range mainOnly(partitions) {
		if p.End != nil {
			ends, lag = ends+*p.End, lag+p.lag()
		}
	}
	return ends, lag
}
