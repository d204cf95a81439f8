package admin

import (
	"cmp"
	"context"
	"slices"

	"example.com/onceward/store"
	"example.com/onceward/worker/internal/cluster"
)

// PartitionOffsets is where the group stands in one partition. What is unknown or absent is nil.
type PartitionOffsets struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Retry     bool   `json:"retry"`
	// Stored is the next offset to read, and the truth. It is nil in a partition that no worker has met yet.
	Stored *int64 `json:"stored"`
	// Committed is Kafka's mirror of Stored.
	Committed *int64 `json:"committed"`
	Earliest  *int64 `json:"earliest"`
	End       *int64 `json:"end"`
	Lag       *int64 `json:"lag"`
	// Stalled says why reading has stopped until an operator acts.
	Stalled string `json:"stalled,omitempty"`
}

// Offsets lists the partitions of every bound topic, main topics first.
// If only Kafka fails, what Postgres knows is returned beside the error.
func (a *Admin) Offsets(ctx context.Context) ([]PartitionOffsets, error) {
	_, rows, err := a.partitions(ctx)
	if err != nil {
		return nil, err
	}
	return a.offsetsOf(ctx, rows)
}

func (a *Admin) partitions(ctx context.Context) (store.Group, []store.Partition, error) {
	group, err := a.group(ctx)
	if err != nil {
		return group, nil, err
	}
	rows, err := store.New(a.pool).ListPartitions(ctx, group.ID)
	return group, rows, err
}

func partitionOf(row store.Partition) cluster.Partition {
	return cluster.Partition{Topic: row.Topic, Number: row.Partition}
}

// topicsOf takes rows in the order of ListPartitions.
func topicsOf(rows []store.Partition) []string {
	var topics []string
	for _, row := range rows {
		topics = append(topics, row.Topic)
	}
	return slices.Compact(topics)
}

func (a *Admin) offsetsOf(ctx context.Context, rows []store.Partition) ([]PartitionOffsets, error) {
	topics := topicsOf(rows)
	found, err := a.survey(ctx, topics)
	var commits map[cluster.Partition]cluster.Commit
	if err == nil {
		commits, err = a.broker.client.Committed(ctx, a.cfg.Group, found.partitionsOf(topics...))
	}

	stored, isRetry := map[cluster.Partition]store.Partition{}, map[string]bool{}
	partitions := found.partitionsOf(topics...)
	for _, row := range rows {
		partition := partitionOf(row)
		stored[partition], isRetry[row.Topic] = row, row.IsRetry
		if _, exists := found.extents[partition]; !exists {
			partitions = append(partitions, partition)
		}
	}
	slices.SortFunc(partitions, func(p, q cluster.Partition) int {
		return cmp.Or(cmp.Compare(slices.Index(topics, p.Topic), slices.Index(topics, q.Topic)), cmp.Compare(p.Number, q.Number))
	})

	list := make([]PartitionOffsets, len(partitions))
	for i, partition := range partitions {
		offsets := PartitionOffsets{Topic: partition.Topic, Partition: partition.Number, Retry: isRetry[partition.Topic]}
		row, isStored := stored[partition]
		if isStored {
			offsets.Stored = &row.NextOffset
		}
		if row.Stalled != nil {
			offsets.Stalled = *row.Stalled
		}
		if commit, ok := commits[partition]; ok {
			offsets.Committed = &commit.Offset
		}
		if held, ok := found.extents[partition]; ok {
			offsets.Earliest, offsets.End = &held.earliest, &held.end
			offsets.Lag = new(max(held.end-max(nextToRead(row, held), held.earliest), 0))
		}
		list[i] = offsets
	}
	return list, err
}

// nextToRead is the stored offset, unless it belongs to an earlier topic of the same name.
func nextToRead(row store.Partition, held extent) int64 {
	if row.TopicID != held.topicID {
		return 0
	}
	return row.NextOffset
}
