package admin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"example.com/onceward/worker/internal/cluster"
)

// Position is a place in a partition. The zero value is none.
type Position struct {
	kind   positionKind
	offset int64
	time   time.Time
	// group has committed the position, unless it is empty and stands for our own.
	group string
	// uncommitted is the position where the group has committed nothing.
	uncommitted positionKind
}

type positionKind string

const (
	atBeginning positionKind = "beginning"
	atEnd       positionKind = "end"
	atCommitted positionKind = "committed"
	atOffset    positionKind = "offset"
	atTime      positionKind = "time"
)

// The named positions.
var (
	Beginning = Position{kind: atBeginning}
	End       = Position{kind: atEnd}
	// Committed is where the group stands by Kafka's own account.
	Committed = Position{kind: atCommitted}
)

// CommittedBy is where another consumer group stands.
func CommittedBy(group string) Position { return Position{kind: atCommitted, group: group} }

func (p Position) orElse(uncommitted Position) Position {
	p.uncommitted = uncommitted.kind
	return p
}

func (a *Admin) groupOf(position Position) string { return cmp.Or(position.group, a.cfg.Group) }

// AtOffset is the record with that offset.
func AtOffset(offset int64) Position { return Position{kind: atOffset, offset: offset} }

// AtTime is the first record stamped at or after t, or the end if there is none.
func AtTime(t time.Time) Position { return Position{kind: atTime, time: t} }

// ParsePosition reads beginning, end, committed, committed:GROUP, an offset, an RFC 3339 time, or a date,
// which is midnight UTC.
func ParsePosition(text string) (Position, error) {
	for _, named := range []Position{Beginning, End, Committed} {
		if text == string(named.kind) {
			return named, nil
		}
	}
	if group, ok := strings.CutPrefix(text, string(atCommitted)+":"); ok && group != "" {
		return CommittedBy(group), nil
	}
	if offset, err := strconv.ParseInt(text, 10, 64); err == nil && offset >= 0 {
		return AtOffset(offset), nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if t, err := time.Parse(layout, text); err == nil {
			return AtTime(t), nil
		}
	}
	return Position{}, inputErrorf("%q is no position; a time needs its zone, as in 2026-01-31T09:00:00Z", text)
}

func (p Position) String() string {
	switch p.kind {
	case atOffset:
		return strconv.FormatInt(p.offset, 10)
	case atTime:
		return p.time.Format(time.RFC3339Nano)
	default:
		return strings.TrimSuffix(string(p.kind)+":"+p.group, ":")
	}
}

// locate turns a position into an offset that Kafka holds, for each partition.
func (a *Admin) locate(ctx context.Context, found survey, partitions []cluster.Partition, position Position) (map[cluster.Partition]int64, error) {
	client, err := a.cluster()
	if err != nil {
		return nil, err
	}
	var byTime map[cluster.Partition]int64
	var commits map[cluster.Partition]cluster.Commit
	if position.kind == atTime {
		// Kafka gives negative times other meanings.
		stamp := kafka.NewOffsetSpecForTimestamp(max(position.time.UnixMilli(), 0))
		byTime, err = cluster.Patiently(ctx, func() (map[cluster.Partition]int64, error) {
			// Only a description tells the client of a new leader.
			if _, err := client.Topics(ctx, slices.Collect(maps.Keys(found.topics))); err != nil {
				return nil, err
			}
			return client.Offsets(ctx, partitions, stamp)
		})
	}
	if position.kind == atCommitted {
		commits, err = cluster.Patiently(ctx, func() (map[cluster.Partition]cluster.Commit, error) {
			return client.Committed(ctx, a.groupOf(position), partitions)
		})
	}
	if err != nil {
		return nil, err
	}

	offsets := make(map[cluster.Partition]int64, len(partitions))
	for _, partition := range partitions {
		held := found.extents[partition]
		offset := held.end
		switch position.kind {
		case atEnd:
		case atBeginning:
			offset = held.earliest
		case atOffset:
			offset = position.offset
		case atTime:
			if first := byTime[partition]; first >= 0 {
				offset = min(first, held.end)
			}
		case atCommitted:
			switch commit, ok := commits[partition]; {
			case ok:
				offset = commit.Offset
			case held.earliest == held.end:
			case len(commits) == 0:
				// A misspelt name looks the same, and must not fall back to reading everything or nothing.
				return nil, inputErrorf("group %s has no committed offset in %s, which has records; check the group's name, or choose beginning, end or a time",
					a.groupOf(position), partition.Topic)
			case position.uncommitted == atBeginning:
				offset = held.earliest
			case position.uncommitted != atEnd:
				return nil, inputErrorf("group %s has no committed offset in %s, which has records; `setup` takes --uncommitted beginning|end for such partitions",
					a.groupOf(position), partition)
			}
		default:
			return nil, InputError("no position was given")
		}
		if !held.holds(offset) {
			return nil, inputErrorf("offset %d is outside %s, which runs from %d to %d", offset, partition, held.earliest, held.end)
		}
		offsets[partition] = offset
	}
	return offsets, nil
}

// requireStopped refuses a group that still reads the topic: what it applies from now on would be applied again.
func (a *Admin) requireStopped(ctx context.Context, group, topic string) error {
	client, err := a.cluster()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, cluster.Timeout)
	defer cancel()
	result, err := client.DescribeConsumerGroups(ctx, []string{group})
	if err != nil {
		return fmt.Errorf("asking Kafka about group %s: %w", group, err)
	}
	for _, described := range result.ConsumerGroupDescriptions {
		if code := described.Error.Code(); code != kafka.ErrNoError && code != kafka.ErrGroupIDNotFound {
			return fmt.Errorf("asking Kafka about group %s: %w", group, described.Error)
		}
		for _, member := range described.Members {
			// During a rebalance nobody has an assignment.
			if described.State != kafka.ConsumerGroupStateStable ||
				slices.ContainsFunc(member.Assignment.TopicPartitions, func(tp kafka.TopicPartition) bool { return *tp.Topic == topic }) {
				return fmt.Errorf("group %s is still running (client %s on %s), so its offsets in %s are not final; stop it first",
					group, member.ClientID, member.Host, topic)
			}
		}
	}
	return nil
}
