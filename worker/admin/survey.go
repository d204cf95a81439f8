package admin

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"example.com/onceward/worker/internal/cluster"
)

// extent is what Kafka holds of one partition.
type extent struct {
	topicID       string
	earliest, end int64
}

func (e extent) holds(offset int64) bool { return e.earliest <= offset && offset <= e.end }

// survey is what Kafka holds of some topics. One that does not exist is left out.
type survey struct {
	topics  map[string]cluster.Topic
	extents map[cluster.Partition]extent
}

func (s survey) partitionsOf(topics ...string) []cluster.Partition {
	var partitions []cluster.Partition
	for _, topic := range topics {
		for number := range s.topics[topic].Partitions {
			partitions = append(partitions, cluster.Partition{Topic: topic, Number: number})
		}
	}
	return partitions
}

// survey waits out the moments after a topic was created or a leader moved, which brokers learn of one
// by one. It also waits for the expected topics to appear.
func (a *Admin) survey(ctx context.Context, topics []string, expected ...string) (survey, error) {
	patience := backoff.NewExponentialBackOff(backoff.WithInitialInterval(50*time.Millisecond),
		backoff.WithMaxInterval(time.Second), backoff.WithMaxElapsedTime(2*cluster.Timeout))
	return backoff.RetryWithData(func() (survey, error) {
		found, err := a.surveyOnce(ctx, topics)
		for _, topic := range expected {
			if err == nil && found.topics[topic].Partitions == 0 {
				return found, fmt.Errorf("topic %s was created but has not appeared; run `onceward setup` again", topic)
			}
		}
		switch refusal, _ := errors.AsType[kafka.Error](err); refusal.Code() {
		case kafka.ErrNotLeaderForPartition, kafka.ErrLeaderNotAvailable, kafka.ErrOffsetNotAvailable,
			kafka.ErrUnknownTopicOrPart, kafka.ErrUnknownTopic, kafka.ErrUnknownPartition:
			return found, err
		default:
			return found, backoff.Permanent(err)
		}
	}, backoff.WithContext(patience, ctx))
}

func (a *Admin) surveyOnce(ctx context.Context, topics []string) (survey, error) {
	client, err := a.cluster()
	if err != nil {
		return survey{}, err
	}
	found := survey{extents: map[cluster.Partition]extent{}}
	if found.topics, err = describeTopics(ctx, client, a.cfg.Kafka.Brokers, topics); err != nil {
		return survey{}, err
	}
	partitions := found.partitionsOf(topics...)
	earliest, err := client.Offsets(ctx, partitions, kafka.EarliestOffsetSpec)
	if err != nil {
		return survey{}, err
	}
	ends, err := client.Offsets(ctx, partitions, kafka.LatestOffsetSpec)
	if err != nil {
		return survey{}, err
	}
	for _, partition := range partitions {
		found.extents[partition] = extent{found.topics[partition.Topic].ID, earliest[partition], ends[partition]}
	}
	return found, nil
}
