package worker

import (
	"slices"
	"testing"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"
	"github.com/jackc/pgx/v5/pgtype"
	"pgregory.net/rapid"

	"example.com/onceward/internal/testenv/seeded"
	"example.com/onceward/store"
	"example.com/onceward/worker/internal/cluster"
)

func TestTakeoverNeverSkipsARecordSilently(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		offset := rapid.Int64Range(0, 8)
		log := partitionLog{topicID: rapid.SampledFrom([]string{"same", "new"}).Draw(t, "topic"), earliest: offset.Draw(t, "earliest")}
		log.end = log.earliest + offset.Draw(t, "records")
		before := store.Partition{
			TopicID: "same", Generation: 3, NextOffset: offset.Draw(t, "stored"), IsRetry: rapid.Bool().Draw(t, "retry"),
			Counted: make(pgtype.Multirange[pgtype.Range[pgtype.Int8]], 1),
		}
		after := squared(before, log)

		wanted, generation, counted := before.NextOffset, int32(3), 1
		if log.topicID == "new" {
			wanted, generation, counted = 0, 4, 0
		}
		readable := log.earliest <= wanted && wanted <= log.end
		if before.IsRetry && !readable {
			wanted, readable = log.earliest, true
		}
		if after.NextOffset != wanted || after.Generation != generation || len(after.Counted) != counted || (after.Stalled == nil) != readable {
			t.Fatalf("%+v became %+v", before, after)
		}
		if again := squared(after, log); again.NextOffset != wanted || again.Generation != generation {
			t.Fatalf("a second takeover gave %+v", again)
		}
	})
}

// offsetModel runs the fetcher's and the scheduler's bookkeeping against logs with holes, with no server.
type offsetModel struct {
	engine  *Engine
	fetcher *fetcher
	// logs holds the offsets that have a record, and committed those whose transaction has committed.
	logs, committed map[*partition][]int64
	partitions      []*partition
	running         []*turn
}

func newOffsetModel(t *rapid.T) *offsetModel {
	config := DefaultConfig()
	config.BatchSize, config.BufferBytes = rapid.IntRange(1, 8).Draw(t, "batch size"), 8*itemOverhead
	e := &Engine{config: config, scheduler: newScheduler(&config)}
	m := &offsetModel{
		engine: e, fetcher: &fetcher{engine: e, feeds: map[cluster.Partition]*feed{}, lastRecord: map[string]time.Time{}},
		logs: map[*partition][]int64{}, committed: map[*partition][]int64{},
	}
	for number := range int32(2) {
		p := &partition{name: cluster.Partition{Topic: "t", Number: number}, taken: true, fresh: lane{sizer: newSizer(config.BatchSize)}}
		m.logs[p] = slices.Sorted(slices.Values(rapid.SliceOfNDistinct(rapid.Int64Range(0, 60), 10, 30, rapid.ID).Draw(t, "log")))
		e.scheduler.partitions[p.name], m.partitions = p, append(m.partitions, p)
	}
	return m
}

// poll delivers records from a partition's feed, which may be out of date by now.
func (m *offsetModel) poll(p *partition, records int) {
	if feed := m.fetcher.feeds[p.name]; feed != nil {
		from, _ := slices.BinarySearch(m.logs[p], feed.next)
		// The client may deliver a record again.
		for _, offset := range m.logs[p][max(from-1, 0):min(from+records, len(m.logs[p]))] {
			m.fetcher.receive(&kafka.Message{TopicPartition: p.name.At(kafka.Offset(offset))}, time.Now())
		}
		m.fetcher.handOver(false)
	}
}

func (m *offsetModel) reconcile(now time.Time) {
	m.engine.scheduler.shareBuffer(now)
	for _, p := range m.partitions {
		if current := m.fetcher.feeds[p.name]; p.fetching() && (current == nil || current.epoch != p.epoch) {
			m.fetcher.feeds[p.name] = &feed{part: p, epoch: p.epoch, next: p.nextFetch}
		}
	}
}

func (m *offsetModel) begin() {
	if s := m.engine.scheduler; slices.ContainsFunc(m.partitions, func(p *partition) bool { return p.busy == nil && len(p.queue) > 0 }) {
		t := s.next(func() {})
		t.engine, m.running = m.engine, append(m.running, t)
	}
}

// end ends the oldest turn. One that commits may have got through only its first records.
func (m *offsetModel) end(commit bool, records int) {
	if len(m.running) == 0 {
		return
	}
	t := m.running[0]
	if m.running = m.running[1:]; commit {
		for _, share := range t.shares {
			share.items = share.items[:min(records, len(share.items))]
			records -= len(share.items)
			for _, it := range share.items {
				m.committed[share.part] = append(m.committed[share.part], it.record.Offset)
			}
		}
		t.wrote = true
		t.committed(0)
	} else {
		t.rolledBack(&codeError{cause: errGoexit})
	}
	if records%2 == 0 && !t.parked {
		t.leaveItemsBehind()
	}
	m.engine.scheduler.release(t)
}

func (m *offsetModel) check(t *rapid.T) {
	buffered := 0
	for _, p := range m.partitions {
		behind, _ := slices.BinarySearch(m.logs[p], p.nextOffset)
		if !slices.Equal(m.committed[p], m.logs[p][:behind]) {
			t.Fatalf("offset %d is stored after committing %v of %v", p.nextOffset, m.committed[p], m.logs[p])
		}
		buffered += len(p.queue) * itemOverhead
	}
	if got := m.engine.scheduler.buffered; got != buffered {
		t.Fatalf("the buffer counts %d bytes and holds %d", got, buffered)
	}
}

func TestStoredOffsetPassesExactlyTheCommittedRecords(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		m, records := newOffsetModel(t), rapid.IntRange(1, 12)
		m.reconcile(time.Now())
		t.Repeat(map[string]func(*rapid.T){
			"poll": func(t *rapid.T) {
				m.poll(m.partitions[rapid.IntRange(0, 1).Draw(t, "partition")], records.Draw(t, "records"))
			},
			"reconcile": func(*rapid.T) { m.reconcile(time.Now().Add(2 * stuckAfter)) },
			"begin":     func(*rapid.T) { m.begin() },
			"end":       func(t *rapid.T) { m.end(rapid.Bool().Draw(t, "commit"), records.Draw(t, "records")) },
			"":          m.check,
		})
		// Once nothing goes wrong, every record gets through.
		for range 100 {
			m.end(true, 100)
			m.reconcile(time.Now())
			m.poll(m.partitions[0], 5)
			m.poll(m.partitions[1], 5)
			m.begin()
			m.check(t)
		}
		for p, log := range m.logs {
			if !slices.Equal(m.committed[p], log) {
				t.Fatalf("stuck after %v of %v", m.committed[p], log)
			}
		}
	})
}

func TestFetchingIsInterruptedOnlyByAFullBuffer(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		m := newOffsetModel(t)
		p := m.partitions[0]
		for range 30 {
			m.reconcile(time.Now().Add(2 * stuckAfter))
			m.poll(p, rapid.IntRange(0, 7-len(p.queue)).Draw(t, "records"))
			m.begin()
			m.end(true, 100)
		}
		if p.epoch != 0 || p.suspended {
			t.Fatalf("fetching started again %d times", p.epoch)
		}
	})
}

func TestSplittingFindsTheCulpritInFewTries(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		s := sizer{limit: rapid.IntRange(1, 5000).Draw(t, "batch"), most: 5000}
		culprit, slow := rapid.IntRange(0, s.limit-1).Draw(t, "culprit"), rapid.Bool().Draw(t, "slow")
		// Halving 5,000 takes 13 steps. A try that times out is dear, so there are fewer of those.
		allowed := map[bool]int{false: 13, true: 2}[slow]
		for done, failures := 0, 0; ; {
			switch taken := s.next(); {
			case taken < 1 || failures > allowed:
				t.Fatalf("%d records next, after %d failures", taken, failures)
			case done+taken <= culprit:
				s.passed(taken, taken, 0)
				done += taken
			case taken == 1:
				return
			default:
				s.failed(taken, slow)
				failures++
			}
		}
	})
}
