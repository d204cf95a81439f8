package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"
)

func uniqueName() string { return "bench-" + strings.ToLower(rand.Text()[:10]) }

// createTopic has the broker stamp the records, so that a topic tells when it got its last.
func (a *arena) createTopic(ctx context.Context, partitions int) (string, error) {
	topic := uniqueName()
	created, err := a.admin.CreateTopics(ctx, []kafka.TopicSpecification{{
		Topic: topic, NumPartitions: partitions, ReplicationFactor: 1, Config: map[string]string{"message.timestamp.type": "LogAppendTime"},
	}})
	if err != nil {
		return "", err
	}
	if err := created[0].Error; err.Code() != kafka.ErrNoError {
		return "", fmt.Errorf("creating %s: %w", topic, err)
	}
	return topic, nil
}

// awaitRecords returns when a topic got the last of its records, once it has that many.
func (a *arena) awaitRecords(ctx context.Context, topic string, partitions, want int) (last time.Time, err error) {
	list := func(spec kafka.OffsetSpec) (records int, err error) {
		wanted := map[kafka.TopicPartition]kafka.OffsetSpec{}
		for p := range int32(partitions) {
			wanted[kafka.TopicPartition{Topic: &topic, Partition: p}] = spec
		}
		listed, err := a.admin.ListOffsets(ctx, wanted)
		for _, info := range listed.ResultInfos {
			if info.Error.Code() != kafka.ErrNoError {
				return 0, info.Error
			}
			records, last = records+int(info.Offset), later(last, time.UnixMilli(info.Timestamp))
		}
		return records, err
	}
	if err := await(ctx, "records on "+topic, func() (int, bool, error) {
		records, err := list(kafka.LatestOffsetSpec)
		return records, records >= want, err
	}); err != nil {
		return last, err
	}
	_, err = list(kafka.MaxTimestampOffsetSpec)
	return last, err
}

// publish sends records as an order service would: keyed by order, uncompressed, in order. It sends so many a
// second however the consumer fares, or with a rate of zero as fast as it can. It returns when each was sent.
func (a *arena) publish(ctx context.Context, topic string, s *stream, steps []int32, rate float64) ([]time.Time, error) {
	// A paced producer waits to fill a request only where a request per record would swamp the broker.
	linger := 50
	if rate > 0 {
		linger = min(5, int(rate/5000))
	}
	producer, err := kafka.NewProducer(&kafka.ConfigMap{
		"bootstrap.servers": a.brokers, "enable.idempotence": true, "linger.ms": linger, "socket.nagle.disable": true,
		"delivery.timeout.ms": int(patience.Milliseconds()), "go.delivery.reports": false, "log_level": 3,
		"queue.buffering.max.messages": 0, "queue.buffering.max.kbytes": 8 << 20,
	})
	if err != nil {
		return nil, err
	}
	defer producer.Close()
	if _, err := producer.GetMetadata(&topic, false, int(patience.Milliseconds())); err != nil {
		return nil, err
	}

	sentAt := make([]time.Time, len(steps))
	started := time.Now()
	for i, n := range steps {
		if rate > 0 {
			time.Sleep(time.Until(started.Add(time.Duration(float64(i) / rate * float64(time.Second)))))
		}
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		key, value := s.record(n)
		sentAt[i] = time.Now()
		if err := producer.Produce(&kafka.Message{
			TopicPartition: kafka.TopicPartition{Topic: &topic, Partition: s.partition(n)}, Key: key, Value: value,
		}, nil); err != nil {
			return nil, err
		}
	}
	// A record that Kafka refuses shows as a missing entry.
	if unsent := producer.Flush(int(patience.Milliseconds())); unsent > 0 {
		return nil, fmt.Errorf("%d records did not reach %s", unsent, topic)
	}
	return sentAt, nil
}
