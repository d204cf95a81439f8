package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"example.com/onceward/worker/internal/cluster"
)

// DefaultPartitions is how many partitions a topic gets unless SetupOptions says otherwise.
const DefaultPartitions = 6

const dlqRetention = 30 * 24 * time.Hour

// describeTopics is the first thing asked of Kafka, so it is where an unreachable cluster is explained.
func describeTopics(ctx context.Context, client *cluster.Client, brokers string, names []string) (map[string]cluster.Topic, error) {
	topics, err := client.Topics(ctx, names)
	refusal, _ := errors.AsType[kafka.Error](err)
	if ctx.Err() == nil && (errors.Is(err, context.DeadlineExceeded) || refusal.IsTimeout()) {
		return nil, fmt.Errorf("no answer from Kafka at %s within %s; check ONCEWARD_BROKERS and ONCEWARD_KAFKA_CONFIG", brokers, cluster.Timeout)
	}
	return topics, err
}

// createTopics returns the topics that this call created.
func (a *Admin) createTopics(ctx context.Context, names []string, options SetupOptions) ([]string, error) {
	client, err := a.cluster()
	if err != nil {
		return nil, err
	}
	const brokerDefault = -1
	var topics []kafka.TopicSpecification
	for _, name := range names {
		// Compaction would drop all but the last event of each key.
		config := map[string]string{"cleanup.policy": "delete"}
		if slices.Contains(a.plan.DLQ, name) {
			config["retention.ms"] = strconv.FormatInt(dlqRetention.Milliseconds(), 10)
			config["retention.bytes"] = "-1"
		}
		if slices.Contains(a.plan.Audit, name) {
			config["retention.ms"], config["retention.bytes"] = "-1", "-1"
		}
		topics = append(topics, kafka.TopicSpecification{
			Topic: name, Config: config,
			NumPartitions: cmp.Or(options.Partitions, DefaultPartitions), ReplicationFactor: cmp.Or(options.Replication, brokerDefault),
		})
	}
	ctx, cancel := context.WithTimeout(ctx, 3*cluster.Timeout)
	defer cancel()
	results, err := client.CreateTopics(ctx, topics, kafka.SetAdminOperationTimeout(2*cluster.Timeout))
	if err != nil {
		return nil, fmt.Errorf("creating topics: %w", err)
	}
	var created []string
	for _, result := range results {
		switch result.Error.Code() {
		case kafka.ErrNoError:
			created = append(created, result.Topic)
		case kafka.ErrTopicAlreadyExists: // Another setup was faster.
		case kafka.ErrTopicAuthorizationFailed, kafka.ErrClusterAuthorizationFailed:
			return nil, fmt.Errorf("this Kafka account may not create topics; have %v created, then run `onceward setup` again", names)
		default:
			return nil, fmt.Errorf("creating topic %s: %w", result.Topic, result.Error)
		}
	}
	return created, nil
}
