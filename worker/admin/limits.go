package admin

import (
	"fmt"
	"slices"

	"example.com/onceward/internal/plaintext"
	"example.com/onceward/store"
)

// LimitKind names what holds a group back.
type LimitKind string

// The kinds of limit.
const (
	LimitPaused     LimitKind = "paused"
	LimitNoWorker   LimitKind = "no worker"
	LimitStalled    LimitKind = "stalled"
	LimitPartner    LimitKind = "partner"
	LimitPostgres   LimitKind = "postgres"
	LimitWorker     LimitKind = "worker"
	LimitPartitions LimitKind = "partitions"
	LimitIdle       LimitKind = "idle"
)

// Limit is one reason for a backlog. There may be several: slow statements and too few partitions, say.
type Limit struct {
	Kind   LimitKind `json:"kind"`
	Detail string    `json:"detail"`
}

func limitf(kind LimitKind, format string, args ...any) Limit {
	return Limit{kind, fmt.Sprintf(format, args...)}
}

// evidence is what the limits are told from, beside the diagnosis itself.
type evidence struct {
	// workers is how many batches a member runs side by side.
	workers int
	calls   []store.CallBacklogRow
	// batches is the sum of batchSamples samples.
	batches store.SampleBatchesRow
}

func limitsOf(d Diagnosis, seen evidence) []Limit {
	pending := *d.Lag > 0 || len(seen.calls) > 0
	switch {
	case pending && d.Paused:
		return []Limit{{LimitPaused, "the group is paused; `onceward resume` ends that"}}
	case pending && len(d.Members) == 0 && !d.Rebalancing:
		return []Limit{{LimitNoWorker, "the group has no member; start `onceward run`"}}
	}

	var limits []Limit
	for _, calls := range seen.calls {
		events := plaintext.Count(calls.Events, "event")
		switch {
		case d.CallsPaused != "":
			limits = append(limits, limitf(LimitPartner, "calls are paused, with %s for %s; `onceward resume --calls` ends that", events, calls.Partner))
		case calls.Repeated > 0:
			limits = append(limits, limitf(LimitPartner, "%s is failing or down, with %s waiting for it", calls.Partner, events))
		case calls.Events >= minBacklog:
			limits = append(limits, limitf(LimitPartner, "%s has %s waiting for it; see ONCEWARD_CALL_CONCURRENCY and ONCEWARD_CALL_RATE", calls.Partner, events))
		}
	}

	var readable []PartitionOffsets
	var lag int64
	for _, p := range mainOnly(d.Partitions) {
		if p.Stalled != "" {
			limits = append(limits, limitf(LimitStalled, "%s/%d waits for an operator to move its offset", p.Topic, p.Partition))
		} else {
			readable, lag = append(readable, p), lag+p.lag()
		}
	}
	if lag < minBacklog || d.Flow == nil {
		return limits
	}
	if seen.batches.Running == 0 && d.Flow.Reading == 0 {
		return append(limits, Limit{LimitIdle, "no batch was seen and no offset moved; each worker's /readyz says what it waits for"})
	}
	if seen.batches.Running > 0 {
		limits = append(limits, whereTimeGoes(seen.batches))
	}
	return append(limits, partitionLimits(readable, d.Members, seen.workers)...)
}

func whereTimeGoes(batches store.SampleBatchesRow) Limit {
	inPostgres, locked := 100*batches.InPostgres/batches.Running, 100*batches.Locked/batches.Running
	switch {
	case locked >= 50:
		return limitf(LimitPostgres, "batches spend %d%% of their time waiting for locks", locked)
	case inPostgres >= 50:
		return limitf(LimitPostgres, "batches spend %d%% of their time in statements and commits", inPostgres)
	default:
		return limitf(LimitWorker, "batches spend %d%% of their time outside Postgres: in the handler, short of CPU, or on the network", 100-inPostgres)
	}
}

// partitionLimits rests on a partition's running one batch at a time.
func partitionLimits(partitions []PartitionOffsets, members []Member, workers int) []Limit {
	idle := 0
	for _, member := range members {
		if len(member.Assignment) == 0 {
			idle++
		}
	}
	if idle > 0 && len(members) > len(partitions) {
		return []Limit{limitf(LimitPartitions, "too few partitions: %d for %d members, which leaves %d idle", len(partitions), len(members), idle)}
	}
	worst, behind := slices.MaxFunc(partitions, byLag).lag(), 0
	for _, p := range partitions {
		if p.lag()*10 >= worst {
			behind++
		}
	}
	switch room := len(members) * workers; {
	case behind >= room:
		return nil
	case behind < len(partitions):
		return []Limit{limitf(LimitPartitions, "the backlog is in %d of %d partitions, each running one batch at a time, and the workers have room for %d",
			behind, len(partitions), room)}
	default:
		return []Limit{limitf(LimitPartitions, "too few partitions: %d, each running one batch at a time, and the workers have room for %d", behind, room)}
	}
}
