package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"example.com/onceward/worker/internal/cluster"
)

// Member is a worker in the consumer group.
type Member struct {
	ID   string `json:"id"`
	Host string `json:"host"`
	// Assignment lists its partitions by main topic. Their retry partitions go with them.
	Assignment map[string][]int32 `json:"assignment"`
}

// members lists the group's members by Kafka's account, and tells whether it is sharing out its partitions anew.
func (a *Admin) members(ctx context.Context) (_ []Member, rebalancing bool, err error) {
	client, err := a.cluster()
	if err != nil {
		return nil, false, err
	}
	ctx, cancel := context.WithTimeout(ctx, cluster.Timeout)
	defer cancel()
	result, err := client.DescribeConsumerGroups(ctx, []string{a.cfg.Group})
	if err != nil {
		return nil, false, fmt.Errorf("asking Kafka for the group's members: %w", err)
	}
	members := []Member{}
	for _, group := range result.ConsumerGroupDescriptions {
		if code := group.Error.Code(); code != kafka.ErrNoError && code != kafka.ErrGroupIDNotFound {
			return nil, false, fmt.Errorf("asking Kafka for the group's members: %w", group.Error)
		}
		rebalancing = len(group.Members) > 0 && group.State != kafka.ConsumerGroupStateStable
		for _, described := range group.Members {
			member := Member{
				ID: cmp.Or(described.GroupInstanceID, described.ConsumerID), Host: strings.TrimPrefix(described.Host, "/"),
				Assignment: map[string][]int32{},
			}
			for _, tp := range described.Assignment.TopicPartitions {
				member.Assignment[*tp.Topic] = append(member.Assignment[*tp.Topic], tp.Partition)
			}
			for _, numbers := range member.Assignment {
				slices.Sort(numbers)
			}
			members = append(members, member)
		}
	}
	slices.SortFunc(members, func(m, n Member) int { return cmp.Compare(m.ID, n.ID) })
	return members, rebalancing, nil
}
