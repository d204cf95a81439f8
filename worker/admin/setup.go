package admin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"example.com/onceward/store"
	"example.com/onceward/worker/internal/cluster"
)

// SetupOptions may be left zero.
type SetupOptions struct {
	// From is where reading starts in a main topic that has records and is not bound yet.
	From Position
	// Uncommitted, Beginning or End, is the start in a partition where From's group has committed nothing.
	// Left zero, such a partition is refused if it has records.
	Uncommitted Position
	// Partitions and Replication shape the topics that are created.
	// Zero means DefaultPartitions and the broker's own replication factor.
	Partitions, Replication int
}

// SetupResult says what one call of Setup changed.
type SetupResult struct {
	Group   string    `json:"group"`
	Created []string  `json:"created_topics,omitempty"`
	Bound   []Binding `json:"bound_topics,omitempty"`
}

// Binding is where reading starts in a topic.
type Binding struct {
	Topic string `json:"topic"`
	// Offsets has an entry for each partition.
	Offsets []int64 `json:"offsets"`
}

const bindLock = 0x6f6e6310

// Setup migrates the database, creates missing topics, and binds the group and its starting offsets in
// one transaction. It changes nothing that is already set up, and any number of callers may race.
func (a *Admin) Setup(ctx context.Context, options SetupOptions) (SetupResult, error) {
	result := SetupResult{Group: a.cfg.Group}
	if err := options.check(); err != nil {
		return result, err
	}
	if err := a.migrate(ctx, a.spec.Lines()...); err != nil {
		return result, err
	}
	found, err := a.survey(ctx, a.plan.All())
	if err != nil {
		return result, err
	}
	// Whatever can be refused is refused before a topic is created.
	starts, err := a.chooseStarts(ctx, found, options.From.orElse(options.Uncommitted))
	if err != nil {
		return result, err
	}
	missing := slices.DeleteFunc(a.plan.All(), func(topic string) bool { return found.topics[topic].Partitions > 0 })
	if len(missing) > 0 {
		if result.Created, err = a.createTopics(ctx, missing, options); err != nil {
			return result, err
		}
		if found, err = a.survey(ctx, a.plan.All(), missing...); err != nil {
			return result, err
		}
	}
	err = a.inTx(ctx, func(q *store.Queries) (err error) {
		result.Bound, err = a.bind(ctx, q, found, starts)
		return err
	})
	return result, err
}

// SetupOutbox makes the engine's tables for a service that only produces. It binds no group and needs no Kafka.
func (a *Admin) SetupOutbox(ctx context.Context) error { return a.migrate(ctx, store.EngineLine) }

func (o SetupOptions) check() error {
	switch {
	case o.From.kind == atOffset:
		return InputError("--from takes beginning, end, committed or a time; set single offsets afterwards with `onceward offsets move`")
	case o.Uncommitted != Position{} && (o.From.kind != atCommitted || (o.Uncommitted != Beginning && o.Uncommitted != End)):
		return InputError("--uncommitted takes beginning or end, and goes with --from committed")
	case o.Partitions < 0 || o.Partitions > 10_000:
		return InputError("--partitions must be from 1 to 10000")
	case o.Replication < 0 || o.Replication > 100:
		return InputError("--replication must be from 1 to 100")
	}
	return nil
}

func (a *Admin) migrate(ctx context.Context, lines ...store.Line) error {
	encoding, err := store.New(a.pool).DatabaseEncoding(ctx)
	if err != nil {
		return err
	}
	if encoding != "UTF8" {
		return fmt.Errorf("the database's encoding is %s, which cannot hold every event id; create it with ENCODING 'UTF8'", encoding)
	}
	// Migrating a current schema would need no change, but might need rights that this role lacks.
	if err := store.CheckSchema(ctx, a.pool, lines...); !errors.Is(err, store.ErrBehind) {
		return err
	}
	return store.Migrate(ctx, a.pool, lines...)
}

// chooseStarts finds the starting offsets in existing main topics that are not bound. It reads the
// bindings after Kafka was surveyed, so records sent once a racing setup had finished need no --from.
func (a *Admin) chooseStarts(ctx context.Context, found survey, from Position) (map[cluster.Partition]int64, error) {
	q := store.New(a.pool)
	var bound []string
	group, err := a.findGroup(ctx, q)
	if err == nil {
		bound, err = q.BoundTopics(ctx, group.ID)
	}
	if err != nil && !errors.Is(err, errUnbound) {
		return nil, err
	}

	starts := map[cluster.Partition]int64{}
	for _, topic := range a.plan.Main {
		if slices.Contains(bound, topic) {
			continue
		}
		partitions, position := found.partitionsOf(topic), Beginning
		if slices.ContainsFunc(partitions, func(p cluster.Partition) bool { return found.extents[p].earliest < found.extents[p].end }) {
			if position = from; position.kind == "" {
				return nil, inputErrorf("topic %s already has records; say where to start with --from beginning|end|committed|TIME", topic)
			}
		}
		if position.kind == atCommitted {
			if err := a.requireStopped(ctx, a.groupOf(position), topic); err != nil {
				return nil, err
			}
		}
		offsets, err := a.locate(ctx, found, partitions, position)
		if err != nil {
			return nil, err
		}
		maps.Copy(starts, offsets)
	}
	return starts, nil
}

// bindGroup finds or writes the group's row. The lock also keeps Setup from letting workers start during an import.
func (a *Admin) bindGroup(ctx context.Context, q *store.Queries) (store.Group, error) {
	if err := q.AdvisoryLock(ctx, store.AdvisoryLockParams{Kind: bindLock}); err != nil {
		return store.Group{}, fmt.Errorf("waiting for another `setup` or `ids import` to end: %w", err)
	}
	group, err := a.findGroup(ctx, q)
	if errors.Is(err, errUnbound) {
		return q.InsertGroup(ctx, store.InsertGroupParams{Name: a.cfg.Group, Domain: a.spec.Name})
	}
	return group, err
}

// bind writes the group's row and every partition's. A main partition with no chosen start is new,
// and starts at 0: if retention has already taken records from it, the worker reports the gap.
func (a *Admin) bind(ctx context.Context, q *store.Queries, found survey, starts map[cluster.Partition]int64) ([]Binding, error) {
	group, err := a.bindGroup(ctx, q)
	if err != nil {
		return nil, err
	}
	bound, err := q.BoundTopics(ctx, group.ID)
	if err != nil {
		return nil, err
	}

	var bindings []Binding
	for _, topic := range slices.Concat(a.plan.Main, a.plan.Retry) {
		binding, isRetry := Binding{Topic: topic}, slices.Contains(a.plan.Retry, topic)
		for _, partition := range found.partitionsOf(topic) {
			start := starts[partition]
			if isRetry {
				start = found.extents[partition].earliest
			}
			binding.Offsets = append(binding.Offsets, start)
			if err := q.EnsurePartition(ctx, store.EnsurePartitionParams{
				GroupID: group.ID, Topic: topic, Partition: partition.Number, TopicID: found.topics[topic].ID, IsRetry: isRetry, Start: start,
			}); err != nil {
				return nil, err
			}
		}
		if !slices.Contains(bound, topic) {
			bindings = append(bindings, binding)
		}
	}
	if len(bindings) == 0 {
		return nil, nil
	}
	return bindings, a.record(ctx, q, ActionBind, "", bindings)
}
