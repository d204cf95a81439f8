package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"
)

const partitions = 8

func uniqueName() string { return "bench-" + strings.ToLower(rand.Text()[:10]) }

// producer publishes events as an order service would: keyed by order, uncompressed, in order.
type producer struct{ *kafka.Producer }

func (a *arena) newProducer(lingerMs int) (producer, error) {
	p, err := kafka.NewProducer(&kafka.ConfigMap{
		"bootstrap.servers": a.brokers, "enable.idempotence": true, "partitioner": "murmur2_random", "linger.ms": lingerMs,
		"socket.nagle.disable": true, "delivery.timeout.ms": int(patience.Milliseconds()), "go.delivery.report.fields": "none",
		"log_level": 3,
	})
	return producer{p}, err
}

// publish returns once Kafka has confirmed every event.
func (p producer) publish(topic string, events ...event) error {
	reports := make(chan kafka.Event, len(events))
	for _, e := range events {
		if err := p.Produce(&kafka.Message{
			TopicPartition: kafka.TopicPartition{Topic: &topic, Partition: kafka.PartitionAny},
			Key:            []byte(e.orderID), Value: e.json(),
		}, reports); err != nil {
			return err
		}
	}
	for range events {
		if report, ok := (<-reports).(*kafka.Message); ok && report.TopicPartition.Error != nil {
			return fmt.Errorf("publishing to %s: %w", topic, report.TopicPartition.Error)
		}
	}
	return nil
}

func (a *arena) createTopic(ctx context.Context) (string, error) {
	admin, err := kafka.NewAdminClient(&kafka.ConfigMap{"bootstrap.servers": a.brokers, "log_level": 3})
	if err != nil {
		return "", err
	}
	defer admin.Close()
	topic := uniqueName()
	created, err := admin.CreateTopics(ctx, []kafka.TopicSpecification{{Topic: topic, NumPartitions: partitions, ReplicationFactor: 1}})
	if err != nil {
		return "", err
	}
	if err := created[0].Error; err.Code() != kafka.ErrNoError {
		return "", fmt.Errorf("creating %s: %w", topic, err)
	}
	return topic, nil
}

// preload puts a whole stream on a new topic.
func (a *arena) preload(ctx context.Context, s stream) (course, error) {
	topic, err := a.createTopic(ctx)
	if err != nil {
		return course{}, err
	}
	p, err := a.newProducer(20)
	if err != nil {
		return course{}, err
	}
	defer p.Close()
	// A chunk must fit the producer's queue.
	chunk := make([]event, 0, 50_000)
	for n := 0; n < s.len() && ctx.Err() == nil; n++ {
		if chunk = append(chunk, s.event(n)); len(chunk) == cap(chunk) || n == s.len()-1 {
			if err := p.publish(topic, chunk...); err != nil {
				return course{}, err
			}
			chunk = chunk[:0]
		}
	}
	return course{stream: s, topic: topic}, ctx.Err()
}
