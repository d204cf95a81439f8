package worker

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"example.com/onceward/store"
	"example.com/onceward/worker/internal/cluster"
)

// The group shares out only the main topics. If it shared out the retry topics too, an assignor could
// give one worker all the busy partitions and another all the idle ones. Instead a retry partition goes
// with the main partition of its number, its anchor, and one that has no such partition goes with
// partition 0. So does an orphan.

// assign notes new partitions. The steward takes them in Postgres, which may be down just now.
func (e *Engine) assign(assigned []kafka.TopicPartition) {
	s := e.scheduler
	s.locked(func() {
		for _, tp := range assigned {
			name := cluster.PartitionOf(tp)
			s.partitionCounts[name.Topic] = max(s.partitionCounts[name.Topic], name.Number+1)
			if s.partitions[name] == nil {
				s.partitions[name] = &partition{name: name}
			}
			p := s.partitions[name]
			p.anchor, p.orphan = name, false
			s.distrust(p)
		}
		e.adoptRetryPartitions()
	})
	if len(assigned) > 0 {
		e.log.Info("partitions assigned", "count", len(assigned))
	}
}

// anchorOf is the assigned partition that another goes with. The caller holds the mutex.
func (e *Engine) anchorOf(name cluster.Partition) cluster.Partition {
	for _, topic := range e.topics.Main {
		if slices.Contains(e.config.RetryTopicsOf(topic), name.Topic) {
			name.Topic = topic
			break
		}
	}
	if name.Number >= e.scheduler.partitionCounts[name.Topic] {
		name.Number = 0
	}
	return name
}

// adopt takes on a partition if this worker has its anchor. The caller holds the mutex.
func (e *Engine) adopt(p *partition) {
	s := e.scheduler
	p.anchor = e.anchorOf(p.name)
	if anchor := s.partitions[p.anchor]; anchor != nil && !anchor.orphan && s.partitions[p.name] == nil && !s.leaving {
		s.partitions[p.name] = p
		signal(s.wakeSteward)
	}
}

func (e *Engine) adoptRetryPartitions() {
	for _, topic := range e.topics.Retry {
		for number := range e.scheduler.partitionCounts[topic] {
			e.adopt(&partition{name: cluster.Partition{Topic: topic, Number: number}, isRetry: true})
		}
	}
}

func (e *Engine) adoptIfOrphan(name cluster.Partition) {
	if count, known := e.scheduler.partitionCounts[name.Topic]; known && name.Number >= count {
		e.adopt(&partition{name: name, orphan: true})
	}
}

// followTopics brings the partitions into line with topics that have grown or were created again.
func (e *Engine) followTopics(ctx context.Context, topics map[string]cluster.Topic) {
	s := e.scheduler
	var moved []cluster.Partition
	s.locked(func() {
		for name, topic := range topics {
			s.partitionCounts[name] = topic.Partitions
		}
		for name, p := range s.partitions {
			topic, exists := topics[name.Topic]
			switch {
			case !exists:
			case p.anchor != name && (p.anchor != e.anchorOf(name) || (p.isRetry && name.Number >= topic.Partitions)):
				moved = append(moved, name)
			case p.taken && !p.orphan && topic.ID != p.topicID:
				s.distrust(p)
			}
		}
	})
	e.revoke(ctx, moved, revokePatience)
	s.locked(e.adoptRetryPartitions)
}

// revoke stops work on partitions and those that go with them. A running transaction finishes in time or is rolled back.
func (e *Engine) revoke(ctx context.Context, names []cluster.Partition, patience time.Duration) []*partition {
	if len(names) == 0 {
		return nil
	}
	s := e.scheduler
	var gone []*partition
	var ids []int32
	assigned := 0
	s.locked(func() {
		for name, p := range s.partitions {
			if slices.Contains(names, name) || slices.Contains(names, p.anchor) {
				p.leaving = true
				gone = append(gone, p)
			}
		}
		// A call that is cut off leaves its outcome in doubt, so those under way may end first. Other work goes on meanwhile.
		e.startCalls()
		s.await(gone, callPatience*patience, func(p *partition) bool { return p.taken && !s.paused && len(p.calls) > 0 })
		for _, p := range gone {
			p.revoked = true
			s.distrust(p)
			delete(s.partitions, p.name)
			for _, c := range p.calls {
				c.cancel()
			}
		}
		s.await(gone, patience, isBusy)
		for _, p := range gone {
			if p.busy != nil {
				p.busy()
			}
		}
		s.await(gone, 2*time.Second, isBusy)
		for _, p := range gone {
			if ids = append(ids, p.id); p.anchor == p.name {
				assigned++
			}
		}
	})
	if len(gone) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if err := e.queries.ReleasePartitions(ctx, store.ReleasePartitionsParams{Ids: ids, Owner: e.id}); err != nil {
		e.log.Debug("partitions not marked as released; the next owner starts cautiously", "error", err)
	}
	if assigned > 0 {
		e.log.Info("partitions given up", "count", assigned)
	}
	return gone
}

// callPatience is how much longer calls may take to end than a transaction.
const callPatience = 5

func isBusy(p *partition) bool { return p.busy != nil }

func (s *scheduler) owned() []*partition {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.partitions))
}

func (s *scheduler) ownedNames() []cluster.Partition {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.partitions))
}
