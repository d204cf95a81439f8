package admin

import (
	"context"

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

// survey waits for the expected topics to appear.
func (a *Admin) survey(ctx context.Context, topics []string, expected ...string) (survey, error) {
	return cluster.Patiently(ctx, func() (survey, error) {
		found, err := a.surveyOnce(ctx, topics)
		for _, topic := range expected {
			if err == nil && found.topics[topic].Partitions == 0 {
				return found, kafka.NewError(kafka.ErrUnknownTopicOrPart, "topic "+topic+" was created but has not appeared; run `onceward setup` again", false)
			}
		}
		return found, err
	})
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
