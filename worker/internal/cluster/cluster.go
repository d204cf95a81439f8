// Package cluster answers questions about topics, offsets and groups.
package cluster

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"example.com/onceward/worker/kafkaconf"
)

// Timeout bounds one question to Kafka.
const Timeout = 10 * time.Second

// Client is an admin client whose logs go to a logger.
type Client struct {
	*kafka.AdminClient
	// producer is the client behind AdminClient, unless that is one of the readers.
	producer *kafka.Producer
	settings kafkaconf.Settings
	log      *slog.Logger

	mu      sync.Mutex
	readers map[string]*reader
}

// Partition names one partition of a topic.
type Partition struct {
	Topic  string
	Number int32
}

func (p Partition) String() string { return fmt.Sprintf("%s/%d", p.Topic, p.Number) }

// At is the partition in the Kafka client's terms.
func (p Partition) At(offset kafka.Offset) kafka.TopicPartition {
	return kafka.TopicPartition{Topic: &p.Topic, Partition: p.Number, Offset: offset}
}

// PartitionOf undoes At.
func PartitionOf(tp kafka.TopicPartition) Partition { return Partition{*tp.Topic, tp.Partition} }

// Topic is a topic that exists.
type Topic struct {
	// ID changes when the topic is deleted and created again.
	ID         string
	Partitions int32
}

// Connect makes a client for one who belongs to no group. It connects on first use.
func Connect(settings kafkaconf.Settings, log *slog.Logger) (*Client, error) {
	producer, err := kafka.NewProducer(settings.Admin())
	if err != nil {
		return nil, fmt.Errorf("Kafka settings: %w", err) //nolint:staticcheck // Kafka is a name.
	}
	go kafkaconf.ForwardLogs(producer.Logs(), log)
	go kafkaconf.LogEvents(producer.Events(), log)
	c := &Client{producer: producer, settings: settings, log: log, readers: map[string]*reader{}}
	if c.AdminClient, err = kafka.NewAdminClientFromProducer(producer); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// ConnectFor makes a client for one who may ask about the group. Unlike Connect's, it costs nothing while idle.
func ConnectFor(group string, settings kafkaconf.Settings, log *slog.Logger) (*Client, error) {
	c := &Client{settings: settings, log: log, readers: map[string]*reader{}}
	reader, err := c.readerOf(group)
	if err != nil {
		return nil, fmt.Errorf("Kafka settings: %w", err) //nolint:staticcheck // Kafka is a name.
	}
	if c.AdminClient, err = kafka.NewAdminClientFromConsumer(reader.Consumer); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Close frees the client. No call may be running.
func (c *Client) Close() {
	for _, reader := range c.readers {
		reader.close()
	}
	if c.producer != nil {
		c.producer.Close()
	}
}

// HasTopic reports whether the topic exists.
func (c *Client) HasTopic(ctx context.Context, name string) (bool, error) {
	topics, err := c.Topics(ctx, []string{name})
	return len(topics) > 0, err
}

// Topics describes those of the named topics that exist.
func (c *Client) Topics(ctx context.Context, names []string) (map[string]Topic, error) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	result, err := c.DescribeTopics(ctx, kafka.NewTopicCollectionOfTopicNames(names))
	if err != nil {
		return nil, fmt.Errorf("asking Kafka about topics: %w", err)
	}
	topics := make(map[string]Topic, len(names))
	for _, topic := range result.TopicDescriptions {
		switch topic.Error.Code() {
		case kafka.ErrNoError:
			topics[topic.Name] = Topic{ID: topic.TopicID.String(), Partitions: int32(len(topic.Partitions))} //nolint:gosec // Kafka counts in 32 bits.
		case kafka.ErrUnknownTopicOrPart:
		default:
			return nil, fmt.Errorf("asking Kafka about topic %s: %w", topic.Name, topic.Error)
		}
	}
	return topics, nil
}

// Offsets looks up the earliest offset, the end, or the first offset at a time, in each partition.
// If only some partitions fail, the others are returned beside the error.
func (c *Client) Offsets(ctx context.Context, partitions []Partition, which kafka.OffsetSpec) (map[Partition]int64, error) {
	offsets := make(map[Partition]int64, len(partitions))
	if len(partitions) == 0 {
		return offsets, nil
	}
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	request := make(map[kafka.TopicPartition]kafka.OffsetSpec, len(partitions))
	for _, partition := range partitions {
		request[partition.At(0)] = which
	}
	result, err := c.ListOffsets(ctx, request, kafka.SetAdminIsolationLevel(kafka.IsolationLevelReadUncommitted))
	if err != nil {
		return nil, fmt.Errorf("asking Kafka for offsets: %w", err)
	}
	for tp, info := range result.ResultInfos {
		if info.Error.Code() != kafka.ErrNoError {
			err = fmt.Errorf("asking Kafka for the offsets of %s: %w", PartitionOf(tp), info.Error)
			continue
		}
		offsets[PartitionOf(tp)] = int64(info.Offset)
	}
	if err == nil && len(offsets) < len(partitions) {
		err = fmt.Errorf("asking Kafka for offsets: %d of %d partitions answered", len(offsets), len(partitions))
	}
	return offsets, err
}
