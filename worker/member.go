package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"example.com/onceward/worker/internal/cluster"
	"example.com/onceward/worker/kafkaconf"
)

const (
	// revokePatience is how long a running transaction may delay a rebalance before it is rolled back.
	revokePatience = 2 * time.Second
	mirrorInterval = 500 * time.Millisecond
	// rivalWindow: a static member that is fenced twice within it shares its instance id with another process.
	rivalWindow = time.Minute
)

// member keeps this worker in the consumer group and mirrors its offsets to Kafka. Its client fetches
// nothing and is always polled, so no outage or backlog can cost the membership.
type member struct {
	engine   *Engine
	consumer *kafka.Consumer
	// commits counts calls that must end before the client may be closed.
	commits sync.WaitGroup
	// replaced: another client has taken over, and this one's last callbacks must leave the partitions alone.
	replaced bool
}

func newMember(e *Engine) (*member, error) {
	consumer, err := kafka.NewConsumer(e.config.Kafka.Member(e.config.Group))
	if err != nil {
		return nil, err
	}
	go kafkaconf.ForwardLogs(consumer.Logs(), e.log)
	return &member{engine: e, consumer: consumer}, nil
}

// stay runs the membership until ctx ends, and returns the member that has to leave. Kafka also fences
// a static member that has no rival, when a request from before a rejoin arrives late, and its client is then dead.
func (m *member) stay(ctx context.Context) (*member, error) {
	var fencedAt time.Time
	for {
		err := m.run(ctx)
		failure, _ := errors.AsType[kafka.Error](err)
		if failure.Code() != kafka.ErrFencedInstanceID {
			return m, err
		}
		if time.Since(fencedAt) < rivalWindow {
			return m, fmt.Errorf("another process has this group.instance.id: %w", err)
		}
		fencedAt = time.Now()
		e := m.engine
		e.log.Warn("fenced out of the group; joining again", "error", err)
		next, err := newMember(e)
		if err != nil {
			return m, err
		}
		e.revoke(context.WithoutCancel(ctx), e.scheduler.ownedNames(), 0)
		m.replaced = true
		go m.close() // It can hang after a fatal error.
		m = next
	}
}

func (m *member) run(ctx context.Context) error {
	rebalance := func(_ *kafka.Consumer, event kafka.Event) error {
		return m.rebalance(context.WithoutCancel(ctx), event)
	}
	if err := m.consumer.SubscribeTopics(m.engine.topics.Main, rebalance); err != nil {
		return fmt.Errorf("joining the group: %w", err)
	}
	var mirrored time.Time
	var mirroring <-chan struct{}
	for ctx.Err() == nil {
		if failure, ok := m.consumer.Poll(int(mirrorInterval.Milliseconds())).(kafka.Error); ok {
			if failure.IsFatal() {
				return fmt.Errorf("the group membership ended: %w", failure)
			}
			m.engine.log.Warn("group membership", "error", failure)
		}
		select {
		case <-mirroring:
			mirroring = nil
		default:
		}
		if mirroring == nil && time.Since(mirrored) >= mirrorInterval {
			mirrored, mirroring = time.Now(), m.mirror(m.engine.scheduler.owned())
		}
	}
	return nil
}

func (m *member) rebalance(ctx context.Context, event kafka.Event) error {
	incremental := m.consumer.GetRebalanceProtocol() == "COOPERATIVE"
	switch event := event.(type) {
	case kafka.AssignedPartitions:
		for i := range event.Partitions {
			event.Partitions[i].Offset = kafka.OffsetEnd
		}
		assign := m.consumer.Assign
		if incremental {
			assign = m.consumer.IncrementalAssign
		}
		if !m.replaced {
			m.engine.metrics.rebalanced()
			m.engine.assign(event.Partitions)
		}
		if err := assign(event.Partitions); err != nil {
			return err
		}
		return m.consumer.Pause(event.Partitions)
	case kafka.RevokedPartitions:
		names := make([]cluster.Partition, len(event.Partitions))
		for i, tp := range event.Partitions {
			names[i] = cluster.PartitionOf(tp)
		}
		switch {
		case m.replaced:
		case m.consumer.AssignmentLost():
			m.engine.revoke(ctx, names, 0)
		default:
			m.handBack(ctx, names, revokePatience)
		}
		if incremental {
			return m.consumer.IncrementalUnassign(event.Partitions)
		}
		return m.consumer.Unassign()
	}
	return nil
}

// handBack gives partitions up in good order.
func (m *member) handBack(ctx context.Context, names []cluster.Partition, patience time.Duration) {
	select {
	case <-m.mirror(m.engine.revoke(ctx, names, patience)):
	case <-time.After(time.Second):
	}
}

// mirror commits the stored offsets to Kafka, for tools that watch lag. Nothing reads them to resume,
// so a failure costs nothing. The channel closes when the commit is over.
func (m *member) mirror(partitions []*partition) <-chan struct{} {
	s, done := m.engine.scheduler, make(chan struct{})
	var offsets []kafka.TopicPartition
	turns := map[*partition]int64{}
	s.locked(func() {
		for _, p := range partitions {
			if (p.taken || p.revoked) && !p.orphan && p.turn > p.mirroredTurn {
				tp := p.name.At(kafka.Offset(p.nextOffset))
				tp.Metadata = new(mirrorPrefix + strconv.FormatInt(p.turn, 10))
				offsets, turns[p] = append(offsets, tp), p.turn
			}
		}
	})
	if len(offsets) == 0 {
		close(done)
		return done
	}
	m.commits.Go(func() {
		defer close(done)
		results, err := m.consumer.CommitOffsets(offsets)
		if err != nil || slices.ContainsFunc(results, func(tp kafka.TopicPartition) bool { return tp.Error != nil }) {
			m.engine.log.Debug("offsets not mirrored to Kafka this time", "error", err)
			return
		}
		s.locked(func() {
			for p, turn := range turns {
				p.mirroredTurn = turn
			}
		})
	})
	return done
}

// The mirror carries the partition's turn. A database that is behind it has gone back in time.
const mirrorPrefix = "onceward turn "

func mirroredTurn(commit cluster.Commit) (int64, bool) {
	digits, ours := strings.CutPrefix(commit.Metadata, mirrorPrefix)
	turn, err := strconv.ParseInt(digits, 10, 64)
	return turn, ours && err == nil
}

// close leaves the group.
func (m *member) close() {
	m.commits.Wait()
	if err := m.consumer.Close(); err != nil {
		m.engine.log.Warn("leaving the group", "error", err)
	}
}
