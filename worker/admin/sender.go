package admin

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"example.com/onceward/worker"
	"example.com/onceward/worker/kafkaconf"
)

// sendPatience is how long Kafka may confirm nothing. The producer has no timeout of its own, as a
// record could then pass a timed-out one of its key.
const sendPatience = 30 * time.Second

// sender is a producer that gives up at the first record it cannot deliver.
type sender struct {
	producer          *kafka.Producer
	topic             string
	queued, confirmed atomic.Int64
	fail              context.CancelCauseFunc
	watching          sync.WaitGroup
}

// startSender returns a context that ends, with the reason as its cause, when sending fails.
func startSender(ctx context.Context, cfg worker.Config, topic string) (*sender, context.Context, error) {
	config := cfg.Kafka.Producer()
	(*config)["queue.buffering.max.messages"] = 50_000
	(*config)["queue.buffering.max.kbytes"] = 2 * maxLineBytes >> 10
	producer, err := kafka.NewProducer(config)
	if err != nil {
		return nil, nil, fmt.Errorf("starting a Kafka producer: %w", err)
	}
	go kafkaconf.ForwardLogs(producer.Logs(), cfg.Logger)
	ctx, fail := context.WithCancelCause(ctx)
	s := &sender{producer: producer, topic: topic, fail: fail}
	s.watching.Go(func() { s.watch(cfg.Logger) })
	return s, ctx, nil
}

// watch counts delivery reports until the producer is closed.
func (s *sender) watch(log *slog.Logger) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	progressAt, confirmedThen := time.Now(), int64(0)
	for {
		select {
		case event, open := <-s.producer.Events():
			if !open {
				return
			}
			if report, ok := event.(*kafka.Message); ok {
				s.note(report)
			} else {
				kafkaconf.LogEvent(event, log)
			}
		case now := <-ticker.C:
			if confirmed := s.confirmed.Load(); confirmed != confirmedThen || confirmed >= s.queued.Load() {
				progressAt, confirmedThen = now, confirmed
			} else if now.Sub(progressAt) > sendPatience {
				s.fail(fmt.Errorf("no record was confirmed for %s: Kafka is unreachable or has no leader for %s", sendPatience, s.topic))
			}
		}
	}
}

func (s *sender) note(report *kafka.Message) {
	err := report.TopicPartition.Error
	if err == nil {
		s.confirmed.Add(1)
		return
	}
	// A refusal purges the rest of the queue, and those reports may come first.
	if refusal, _ := errors.AsType[kafka.Error](err); refusal.Code() != kafka.ErrPurgeQueue && refusal.Code() != kafka.ErrPurgeInflight {
		s.fail(fmt.Errorf("line %v was refused: %w", report.Opaque, err))
	}
}

// send queues one record, and waits while the queue is full.
func (s *sender) send(ctx context.Context, line int64, key, value []byte) error {
	message := kafka.Message{
		TopicPartition: kafka.TopicPartition{Topic: &s.topic, Partition: kafka.PartitionAny}, Key: key, Value: value, Opaque: line,
	}
	for ctx.Err() == nil {
		err := s.producer.Produce(&message, nil)
		if err == nil {
			s.queued.Add(1)
			return nil
		}
		if refusal, _ := errors.AsType[kafka.Error](err); refusal.Code() != kafka.ErrQueueFull {
			return fmt.Errorf("line %d was refused: %w", line, err)
		}
		time.Sleep(5 * time.Millisecond)
	}
	return context.Cause(ctx)
}

// finish waits for what is queued, closes the producer, and returns the number of confirmed records.
func (s *sender) finish(ctx context.Context) (int64, error) {
	for s.confirmed.Load() < s.queued.Load() && ctx.Err() == nil {
		time.Sleep(2 * time.Millisecond)
	}
	s.producer.Close()
	s.watching.Wait()
	err := context.Cause(ctx)
	s.fail(nil)
	return s.confirmed.Load(), err
}
