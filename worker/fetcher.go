package worker

import (
	"context"
	"fmt"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"example.com/onceward/worker/internal/cluster"
	"example.com/onceward/worker/kafkaconf"
)

const (
	// pollTimeoutMs is how long a quiet client may take to notice anything but Kafka. Each wait costs CPU.
	pollTimeoutMs, idlePollTimeoutMs = 100, 500
	// burst is how many records are polled before they are handed over, if that many are there.
	burst = 1000
	// A topic cannot be deleted and created again within this silence.
	shortSilence = 200 * time.Millisecond
	// stuckAfter is how long a partition may hog a full buffer.
	stuckAfter = 3 * time.Second
	// The client repeats its error for as long as a batch is unreadable, so this long without one ends the trouble.
	readableAfter   = 2 * time.Second
	readableSubject = "a readable batch from Kafka"
)

// fetcher reads the owned partitions into their queues. Its client is apart from the group's member, so
// it can stop polling when the buffer is full, and it never pauses or seeks: each partition is assigned
// at the exact offset wanted, and unassigned to stop.
type fetcher struct {
	engine   *Engine
	consumer *kafka.Consumer
	feeds    map[cluster.Partition]*feed
	// lastRecord is when each topic last gave a record.
	lastRecord map[string]time.Time
	// unreadableAt is when the client last met a batch that it could not read, until that is over.
	unreadableAt time.Time
	// busyAt is when a record last came or a partition was assigned.
	busyAt time.Time
}

// feed is one assignment of a partition.
type feed struct {
	part       *partition
	epoch      int
	topicID    string
	generation int32
	next       int64
	pending    []*item
	// silent: the topic has had a silence since this partition's last record.
	silent bool
	// The client skips a batch that it cannot read, and does not say in which partition. So after such an error,
	// a feed whose next record does not follow its last is broken, and starts again.
	corruption error
	broken     bool
}

func newFetcher(e *Engine) (*fetcher, error) {
	consumer, err := kafka.NewConsumer(e.config.Kafka.Fetcher(e.config.Group))
	if err != nil {
		return nil, err
	}
	go kafkaconf.ForwardLogs(consumer.Logs(), e.log)
	return &fetcher{engine: e, consumer: consumer, feeds: map[cluster.Partition]*feed{}, lastRecord: map[string]time.Time{}}, nil
}

func (f *fetcher) run(ctx context.Context) error {
	s := f.engine.scheduler
	for ctx.Err() == nil {
		if !f.unreadableAt.IsZero() && time.Since(f.unreadableAt) > readableAfter {
			f.unreadableAt = time.Time{}
			f.engine.note(readableSubject, nil)
		}
		room, err := f.reconcile()
		if err != nil {
			return fmt.Errorf("assigning partitions: %w", err)
		}
		if room <= 0 || len(f.feeds) == 0 {
			select {
			case <-s.wakeFetcher:
			case <-time.After(time.Second):
			case <-ctx.Done():
			}
			continue
		}
		if err := f.poll(room); err != nil {
			return err
		}
	}
	return nil
}

// poll waits briefly for one record, takes whatever else is there, and hands them over.
func (f *fetcher) poll(room int) error {
	var now time.Time
	n := 0
	defer func() { f.handOver(n == burst && room > 0) }()
	wait := pollTimeoutMs
	if time.Since(f.busyAt) > idleAfter {
		wait = idlePollTimeoutMs
	}
	for ; n < burst && room > 0; n, wait = n+1, 0 {
		switch event := f.consumer.Poll(wait).(type) {
		case nil:
			return nil
		case *kafka.Message:
			if now.IsZero() {
				now = time.Now()
				f.busyAt = now
			}
			if event.TopicPartition.Error != nil {
				f.restartAll(event.TopicPartition.Error)
				return nil
			}
			room -= f.receive(event, now)
		case kafka.PartitionEOF:
			feed := f.feeds[cluster.PartitionOf(kafka.TopicPartition(event))]
			if feed != nil && int64(event.Offset) > feed.next {
				f.add(feed, &item{positionOnly: true, afterSilence: true, record: Record{Offset: int64(event.Offset) - 1}})
			}
		case kafka.Error:
			switch event.Code() {
			case kafka.ErrAutoOffsetReset, kafka.ErrOffsetOutOfRange, kafka.ErrLogTruncation:
				f.restartAll(event)
				return nil
			case kafka.ErrBadMsg, kafka.ErrBadCompression, kafka.ErrNotImplemented, kafka.ErrInvalidMsg:
				for _, feed := range f.feeds {
					feed.corruption = event
				}
				// The client may also stay on that batch, and then no later record shows the break.
				f.unreadableAt = time.Now()
				f.engine.note(readableSubject, event)
			default:
				if event.IsFatal() {
					return fmt.Errorf("reading from Kafka: %w", event)
				}
				kafkaconf.LogEvent(event, f.engine.log)
			}
		}
	}
	return nil
}

func (f *fetcher) receive(message *kafka.Message, now time.Time) (size int) {
	feed := f.feeds[cluster.PartitionOf(message.TopicPartition)]
	if feed == nil || int64(message.TopicPartition.Offset) < feed.next {
		return 0
	}
	name := feed.part.name
	it := &item{record: Record{
		Topic: name.Topic, TopicID: feed.topicID, Partition: name.Number, Offset: int64(message.TopicPartition.Offset),
		Timestamp: message.Timestamp, Key: message.Key, Value: message.Value,
	}}
	for _, header := range message.Headers {
		it.record.Headers = append(it.record.Headers, Header(header))
	}
	if len(feed.pending) == 0 {
		if now.Sub(f.lastRecord[name.Topic]) > shortSilence {
			for other, feed := range f.feeds {
				feed.silent = feed.silent || other.Topic == name.Topic
			}
		}
		f.lastRecord[name.Topic] = now
	}
	it.afterSilence, feed.silent = feed.silent, false
	f.add(feed, it)
	return it.size()
}

func (f *fetcher) add(feed *feed, it *item) {
	if feed.corruption != nil && (it.positionOnly || it.record.Offset > feed.next) {
		feed.broken = true
	}
	if feed.broken {
		return
	}
	it.part, it.generation = feed.part, feed.generation
	feed.pending, feed.next, feed.corruption = append(feed.pending, it), it.record.Offset+1, nil
}

func (f *fetcher) handOver(more bool) {
	s, now := f.engine.scheduler, time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.setStreaming(more)
	for _, feed := range f.feeds {
		p := feed.part
		if len(feed.pending) > 0 && p.epoch == feed.epoch && p.fetching() {
			for _, it := range feed.pending {
				size := it.size()
				it.queuedAt = now
				p.queueBytes += size
				s.buffered += size
			}
			p.queue, p.nextFetch = append(p.queue, feed.pending...), feed.next
			s.work.Signal()
		}
		if feed.broken && p.epoch == feed.epoch {
			s.dropQueue(p, len(p.queue))
			p.refetchAt = now.Add(time.Second)
			f.engine.setBack(p, fmt.Errorf("%s has a batch that cannot be read at offset %d: %w", p.name, feed.next, feed.corruption))
		}
		clear(feed.pending)
		feed.pending = feed.pending[:0]
	}
}

// restartAll answers an error after which the client would skip records or stop. The error does not say
// which partition it is about, so each is taken anew, and that finds any gap.
func (f *fetcher) restartAll(err error) {
	f.engine.log.Warn("Kafka cannot deliver the next record; checking each partition's offsets", "error", err)
	s := f.engine.scheduler
	s.locked(func() {
		for _, feed := range f.feeds {
			s.distrust(feed.part)
			s.rest(feed.part, 500*time.Millisecond)
		}
	})
}

// reconcile makes the client's assignment match the partitions that should be fetched, and returns the room left.
func (f *fetcher) reconcile() (room int, err error) {
	var stop, start []kafka.TopicPartition
	s := f.engine.scheduler
	s.locked(func() {
		s.shareBuffer(time.Now())
		for name, feed := range f.feeds {
			if p := feed.part; p.epoch != feed.epoch || !p.fetching() {
				stop = append(stop, name.At(kafka.OffsetInvalid))
				delete(f.feeds, name)
			}
		}
		for name, p := range s.partitions {
			if f.feeds[name] == nil && p.fetching() && time.Now().After(p.refetchAt) {
				start = append(start, name.At(kafka.Offset(p.nextFetch)))
				f.feeds[name] = &feed{part: p, epoch: p.epoch, topicID: p.topicID, generation: p.generation, next: p.nextFetch}
			}
		}
		room = s.config.BufferBytes - s.buffered
		s.setStreaming(s.streaming && room > 0 && len(f.feeds) > 0)
	})
	if len(stop) > 0 {
		if err := f.consumer.IncrementalUnassign(stop); err != nil {
			return 0, err
		}
	}
	if len(start) > 0 {
		f.busyAt, err = time.Now(), f.consumer.IncrementalAssign(start)
	}
	return room, err
}

// shareBuffer keeps slow partitions from filling the buffer and starving the rest. One that has long been
// behind is cut back to its share and not fetched until it has worked through half of that.
func (s *scheduler) shareBuffer(now time.Time) {
	fair := s.config.BufferBytes / (2 * max(len(s.partitions), 1))
	for _, p := range s.partitions {
		switch {
		case p.suspended && p.queueBytes <= fair/2:
			p.suspended = false
		case s.buffered >= s.config.BufferBytes && p.queueBytes > fair && p.taken && now.Sub(p.queue[0].queuedAt) > stuckAfter:
			keep, bytes := p.running, 0
			for i := 0; i < len(p.queue) && bytes < fair; i++ {
				bytes += p.queue[i].size()
				keep = max(keep, i+1)
			}
			if !p.suspended || keep < len(p.queue) {
				p.suspended = true
				s.dropQueue(p, keep)
			}
		}
	}
}
