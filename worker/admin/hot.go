package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"example.com/onceward/store"
	"example.com/onceward/worker/kafkaconf"
)

const (
	// A partition is hot with hotFactor times the mean lag of its topic's others.
	hotFactor = 3
	// A key is hot with a tenth of the records sampled, or of those held in its partition.
	hotKeyShare = 10
	keySample   = 1000
	maxHotKeys  = 5
)

// HotPartition has far more lag than the rest of its topic.
type HotPartition struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Lag       int64  `json:"lag"`
	TopicLag  int64  `json:"topic_lag"`
}

// HotKey is a key with many events to come. They run in order, so more workers do not help it.
type HotKey struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Key       string `json:"key"`
	Events    int64  `json:"events"`
	// Either the events are among the next Sampled in Kafka, or they wait in Postgres, where the first is in state Head.
	Sampled int64  `json:"sampled,omitempty"`
	Head    string `json:"head,omitempty"`
}

func (p PartitionOffsets) lag() int64 {
	if p.Lag == nil {
		return 0
	}
	return *p.Lag
}

func byLag(p, q PartitionOffsets) int { return cmp.Compare(p.lag(), q.lag()) }

func hotPartitions(partitions []PartitionOffsets) []HotPartition {
	lags, counts := map[string]int64{}, map[string]int64{}
	for _, p := range partitions {
		lags[p.Topic] += p.lag()
		counts[p.Topic]++
	}
	var hot []HotPartition
	for _, p := range partitions {
		others := counts[p.Topic] - 1
		if others > 0 && p.lag() >= minBacklog && p.lag()*others >= hotFactor*(lags[p.Topic]-p.lag()) {
			hot = append(hot, HotPartition{p.Topic, p.Partition, p.lag(), lags[p.Topic]})
		}
	}
	return hot
}

// hotUnreadKeys counts the keys of a partition's next records. It joins no group and commits nothing.
func (a *Admin) hotUnreadKeys(ctx context.Context, p PartitionOffsets) ([]HotKey, error) {
	consumer, err := kafka.NewConsumer(a.cfg.Kafka.Fetcher(a.cfg.Group))
	if err != nil {
		return nil, err
	}
	defer consumer.Close()
	go kafkaconf.ForwardLogs(consumer.Logs(), a.cfg.Logger)
	if err := consumer.Assign([]kafka.TopicPartition{{Topic: &p.Topic, Partition: p.Partition, Offset: kafka.Offset(*p.End - p.lag())}}); err != nil {
		return nil, err
	}

	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	counts, sampled := map[string]int64{}, int64(0)
	for atEnd := false; !atEnd && sampled < keySample && ctx.Err() == nil; {
		switch event := consumer.Poll(100).(type) {
		case *kafka.Message:
			if sampled++; len(event.Key) > 0 {
				counts[string(event.Key)]++
			}
		case kafka.PartitionEOF:
			atEnd = true
		case kafka.Error:
			err = event
		}
	}
	if err = cmp.Or(err, ctx.Err()); sampled == 0 && err != nil {
		return nil, fmt.Errorf("sampling the keys of %s/%d: %w", p.Topic, p.Partition, err)
	}

	var hot []HotKey
	for key, events := range counts {
		if events >= max(sampled, minBacklog)/hotKeyShare {
			hot = append(hot, HotKey{Topic: p.Topic, Partition: p.Partition, Key: key, Events: events, Sampled: sampled})
		}
	}
	slices.SortFunc(hot, func(k, l HotKey) int { return cmp.Or(cmp.Compare(l.Events, k.Events), cmp.Compare(k.Key, l.Key)) })
	return hot[:min(len(hot), maxHotKeys)], nil
}

// hotHeldKeys finds the longest lines of the partition that holds most events.
func (a *Admin) hotHeldKeys(ctx context.Context, rows []store.Partition) (hot []HotKey, err error) {
	var fullest store.Partition
	for _, row := range rows {
		if row.Held > fullest.Held {
			fullest = row
		}
	}
	if fullest.Held < minBacklog {
		return nil, nil
	}
	err = store.InTx(ctx, a.pool, store.Brief, func(q *store.Queries) error {
		lines, err := q.LongestLines(ctx, store.LongestLinesParams{PartitionID: fullest.ID, MinEvents: fullest.Held / hotKeyShare, MaxRows: maxHotKeys})
		for _, line := range lines {
			hot = append(hot, HotKey{Topic: fullest.Topic, Partition: fullest.Partition, Key: string(line.Key), Events: line.Events, Head: string(line.State)})
		}
		return err
	})
	return hot, err
}
