package cluster

import (
	"context"
	"fmt"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"
)

// Commit is an offset that a group has committed to Kafka.
type Commit struct {
	Offset   int64
	Metadata string
}

// Committed reads a group's offsets. A partition without one is left out.
func (c *Client) Committed(ctx context.Context, group string, partitions []Partition) (map[Partition]Commit, error) {
	commits := make(map[Partition]Commit, len(partitions))
	if len(partitions) == 0 || ctx.Err() != nil {
		return commits, ctx.Err()
	}
	reader, err := c.readerOf(group)
	if err != nil {
		return nil, err
	}
	asked := make([]kafka.TopicPartition, len(partitions))
	for i, partition := range partitions {
		asked[i] = partition.At(kafka.OffsetInvalid)
	}
	// The call cannot be cancelled, so it gets less time than others.
	answers, err := reader.Committed(asked, int((Timeout / 2).Milliseconds()))
	if err != nil {
		return nil, fmt.Errorf("asking Kafka for the offsets of group %s: %w", group, err)
	}
	for _, tp := range answers {
		if tp.Error != nil {
			return nil, fmt.Errorf("asking Kafka for group %s's offset in %s: %w", group, PartitionOf(tp), tp.Error)
		}
		if tp.Offset >= 0 {
			commit := Commit{Offset: int64(tp.Offset)}
			if tp.Metadata != nil {
				commit.Metadata = *tp.Metadata
			}
			commits[PartitionOf(tp)] = commit
		}
	}
	return commits, nil
}

// readerOf returns a consumer that reads a group's offsets and never joins it. The admin call will not do: when the
// group's coordinator moves, librdkafka follows a null pointer, or waits for the old one long after it has gone.
func (c *Client) readerOf(group string) (*reader, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.readers[group] == nil {
		reader, err := newReader(c.settings, group, c.log)
		if err != nil {
			return nil, err
		}
		c.readers[group] = reader
	}
	return c.readers[group], nil
}
