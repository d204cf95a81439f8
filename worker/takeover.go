package worker

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"example.com/onceward/store"
	"example.com/onceward/worker/internal/cluster"
)

// steward takes, in Postgres, each partition that this worker has been given or no longer trusts.
func (e *Engine) steward(ctx context.Context) {
	s := e.scheduler
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.wakeSteward:
		}
		var wanted []*partition
		var assigned []cluster.Partition
		s.locked(func() {
			for name, p := range s.partitions {
				if !p.taken && p.busy == nil && !time.Now().Before(p.notBefore) {
					if wanted = append(wanted, p); !p.orphan {
						assigned = append(assigned, name)
					}
				}
			}
		})
		logs, err := e.inspect(ctx, assigned)
		for _, p := range wanted {
			if log, err := logOf(p, logs, err); err == nil {
				e.take(ctx, p, log)
			} else if ctx.Err() == nil {
				s.locked(func() { e.setBack(p, err) })
			}
		}
	}
}

// partitionLog is what Kafka says of a partition.
type partitionLog struct {
	topicID       string
	earliest, end int64
	commit        *cluster.Commit
}

func logOf(p *partition, logs map[cluster.Partition]partitionLog, err error) (partitionLog, error) {
	log, found := logs[p.name]
	switch {
	case found || p.orphan:
		return log, nil
	case err == nil:
		err = fmt.Errorf("partition %s is not in Kafka; `onceward setup` creates missing topics", p.name)
	}
	return log, err
}

// inspect leaves out partitions that do not exist. If some have no leader, it returns the rest beside the error.
func (e *Engine) inspect(ctx context.Context, names []cluster.Partition) (map[cluster.Partition]partitionLog, error) {
	logs := map[cluster.Partition]partitionLog{}
	if len(names) == 0 {
		return logs, nil
	}
	topics, err := e.cluster.Topics(ctx, slices.Concat(e.topics.Main, e.topics.Retry))
	if err != nil {
		return nil, err
	}
	names = slices.DeleteFunc(names, func(name cluster.Partition) bool { return name.Number >= topics[name.Topic].Partitions })
	earliest, unanswered := e.cluster.Offsets(ctx, names, kafka.EarliestOffsetSpec)
	end, alsoUnanswered := e.cluster.Offsets(ctx, slices.Collect(maps.Keys(earliest)), kafka.LatestOffsetSpec)
	commits, err := e.cluster.Committed(ctx, e.config.Group, slices.Collect(maps.Keys(end)))
	if err != nil {
		return nil, err
	}
	for name := range end {
		log := partitionLog{topicID: topics[name.Topic].ID, earliest: earliest[name], end: end[name]}
		if commit, found := commits[name]; found {
			log.commit = &commit
		}
		logs[name] = log
	}
	return logs, cmp.Or(unanswered, alsoUnanswered)
}

// takeover is the result of taking a partition.
type takeover struct {
	row      store.Partition
	died     bool
	suspects []store.ChargeSuspectsRow
}

func (e *Engine) take(ctx context.Context, p *partition, log partitionLog) {
	s := e.scheduler
	ctx, cancel := context.WithTimeout(ctx, engineStepTimeout)
	defer cancel()
	s.mu.Lock()
	defer s.mu.Unlock()
	if p.revoked {
		return
	}
	p.busy = cancel
	lastTurn := p.turn
	s.mu.Unlock()
	result, err := e.takeRow(ctx, p, lastTurn, log)
	s.mu.Lock()
	p.busy = nil
	s.idle.Broadcast()
	if err != nil {
		e.setBack(p, err)
		return
	}

	row := result.row
	p.stored = stored{
		id: row.ID, topicID: row.TopicID, generation: row.Generation, nextOffset: row.NextOffset, turn: row.Turn,
		counted: rangesOf(row), endAtTakeover: log.end,
	}
	if row.Stalled != nil {
		p.stalled = *row.Stalled
		e.log.Error("reading has stopped", "topic", p.name.Topic, "partition", p.name.Number, "reason", p.stalled)
	}
	most := e.config.BatchSize
	if e.service.form() == formEach && !p.isRetry {
		most = min(most, eachBatchLimit)
	}
	p.fresh = lane{sizer: newSizer(most), probation: p.fresh.probation}
	p.parked = lane{sizer: newSizer(most), probation: p.parked.probation}
	p.verdicts = map[position]*failure{}
	p.readSuspects(result.suspects, result.died)
	s.dropQueue(p, 0)
	p.nextFetch, p.suspended, p.parkedDue, p.setbacks, p.trouble = row.NextOffset, false, !p.isRetry, 0, ""
	p.taken = !p.revoked
	s.work.Signal()
}

// takeRow makes this worker the partition's owner, and squares its row with Kafka.
func (e *Engine) takeRow(ctx context.Context, p *partition, lastTurn int64, log partitionLog) (takeover, error) {
	var result takeover
	name := store.LockPartitionByNameParams{GroupID: e.groupID, Topic: p.name.Topic, Partition: p.name.Number}
	limits := store.Brief
	limits.Lock = time.Second
	err := store.InTx(ctx, e.pool, limits, func(q *store.Queries) error {
		// A restore may have brought back a database from before `setup`, or one bound to another group.
		if err := e.checkBinding(ctx, q); err != nil {
			return err
		}
		err := q.EnsurePartition(ctx, store.EnsurePartitionParams{
			GroupID: e.groupID, Topic: name.Topic, Partition: name.Partition, TopicID: log.topicID, IsRetry: p.isRetry,
		})
		if err != nil {
			return err
		}
		row, err := q.LockPartitionByName(ctx, name)
		if err != nil {
			return err
		}
		result.died = row.Owner != nil && *row.Owner != e.id
		if !p.orphan {
			// The row may have moved on since Kafka was asked, so whatever looks wrong is asked again under the lock.
			if row.TopicID != log.topicID || row.NextOffset > log.end {
				logs, err := e.inspect(ctx, []cluster.Partition{p.name})
				if log, err = logOf(p, logs, err); err != nil {
					return err
				}
			}
			if row, err = e.square(ctx, q, row, lastTurn, log); err != nil {
				return err
			}
		}
		row.Turn++
		result.row = row
		if result.suspects, err = q.ChargeSuspects(ctx, store.ChargeSuspectsParams{PartitionID: row.ID, Died: result.died}); err != nil {
			return err
		}
		if err := e.recallFromOtherPartners(ctx, q, row.ID); err != nil {
			return err
		}
		if err := e.loosenLines(ctx, q, row.ID); err != nil {
			return err
		}
		return q.TakePartition(ctx, store.TakePartitionParams{
			ID: row.ID, Owner: &e.id, Turn: row.Turn, TopicID: row.TopicID, Generation: row.Generation,
			NextOffset: row.NextOffset, RunStart: row.RunStart, Counted: row.Counted, Stalled: row.Stalled,
		})
	})
	if sqlState(err) == stateLockTimeout {
		// The group has given the partition to this worker, so a batch that still holds it is a frozen worker's.
		if ended, _ := e.queries.EndPartitionHolder(ctx, store.EndPartitionHolderParams(name)); ended > 0 {
			e.log.Warn("ended the transaction of the partition's last owner", "topic", name.Topic, "partition", name.Partition)
		}
	}
	return result, err
}

// square compares a partition's row with Kafka and with what this worker last wrote, and says what it finds.
func (e *Engine) square(ctx context.Context, q *store.Queries, row store.Partition, lastTurn int64, log partitionLog) (store.Partition, error) {
	logger := e.log.With("topic", row.Topic, "partition", row.Partition, "stored_offset", row.NextOffset)
	if log.commit != nil {
		turn, ours := mirroredTurn(*log.commit)
		if ours {
			lastTurn = max(lastTurn, turn)
		} else if log.commit.Offset != row.NextOffset && !row.IsRetry {
			logger.Warn("Kafka's committed offset is overruled by the one in Postgres; to read again, use `onceward offsets move`",
				"committed_offset", log.commit.Offset)
		}
	}
	if row.Turn < lastTurn {
		logger.Warn("the database has gone back in time; reading again from its offset")
		row.Turn = lastTurn
		if err := e.pauseCalls(ctx, q); err != nil {
			return row, err
		}
	}
	if row.TopicID != log.topicID {
		logger.Warn("the topic was created again; reading the new one from its start")
	}
	return squared(row, log), nil
}

// squared is the row after what Kafka says: a new topic starts over, and a gap stops the partition.
func squared(row store.Partition, log partitionLog) store.Partition {
	if row.TopicID != log.topicID {
		row.TopicID, row.Generation = log.topicID, row.Generation+1
		row.NextOffset, row.RunStart, row.Counted, row.Stalled = 0, 0, row.Counted[:0], nil
	}
	switch {
	case row.NextOffset >= log.earliest && row.NextOffset <= log.end:
	case row.IsRetry:
		// A retry record that is lost is sent again, and one read twice does nothing.
		row.NextOffset, row.RunStart = log.earliest, log.earliest
	case row.NextOffset < log.earliest:
		row.Stalled = new(fmt.Sprintf("offsets %d to %d were deleted before they were read; `onceward offsets accept-gap` goes on without them",
			row.NextOffset, log.earliest-1))
	default:
		row.Stalled = new(fmt.Sprintf("the log ends at %d, before the stored offset %d; `onceward offsets move` says where to go on",
			log.end, row.NextOffset))
	}
	return row
}

func rangesOf(row store.Partition) offsetRanges {
	ranges := make(offsetRanges, len(row.Counted))
	for i, span := range row.Counted {
		ranges[i].from, ranges[i].to = span.Lower.Int64, span.Upper.Int64
	}
	return ranges
}
