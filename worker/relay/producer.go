package relay

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"example.com/onceward/worker/kafkaconf"
)

// reportTimeout bounds a wave. The producer itself never gives up on a record, which would leave a gap.
const reportTimeout = 10 * time.Second

var errNoReport = fmt.Errorf("no confirmation from Kafka within %s", reportTimeout)

// producer serves one wave at a time, so a failure touches one topic only.
type producer struct {
	client *kafka.Producer
	// reports has room for a whole round, so librdkafka never waits for us.
	reports   chan kafka.Event
	idleSince time.Time
}

// send produces the rows in order and notes each one's report on it. It returns nil if all were confirmed.
func (p *producer) send(ctx context.Context, topic string, rows []*row) error {
	ctx, cancel := context.WithTimeoutCause(ctx, reportTimeout, errNoReport)
	defer cancel()

	var failure error
	sent := 0
	// No timestamp: the record gets today's, or retention could delete it at once.
	message := kafka.Message{TopicPartition: kafka.TopicPartition{Topic: &topic, Partition: kafka.PartitionAny}}
	for _, row := range rows {
		message.Key, message.Value, message.Opaque, message.Headers = row.Key, row.Value, row, message.Headers[:0]
		for i := range min(len(row.HeaderKeys), len(row.HeaderValues)) {
			message.Headers = append(message.Headers, kafka.Header{Key: string(row.HeaderKeys[i]), Value: row.HeaderValues[i]})
		}
		if row.err = p.enqueue(ctx, &message); row.err != nil {
			failure = row.err
			break
		}
		sent++
	}

	for range sent {
		select {
		case event := <-p.reports:
			report := event.(*kafka.Message) //nolint:errcheck // A delivery channel carries nothing else.
			row := report.Opaque.(*row)      //nolint:errcheck // Set above.
			row.err = report.TopicPartition.Error
			row.confirmed = row.err == nil
			if row.err != nil && (failure == nil || isAftermath(failure)) {
				failure = row.err
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return failure
}

// enqueue waits while librdkafka's queue is full, which a user's small queue allows.
func (p *producer) enqueue(ctx context.Context, message *kafka.Message) error {
	for {
		err := p.client.Produce(message, p.reports)
		if !hasCode(err, kafka.ErrQueueFull) || ctx.Err() != nil {
			return err
		}
		time.Sleep(time.Millisecond)
	}
}

func isTooLarge(err error) bool {
	return hasCode(err, kafka.ErrMsgSizeTooLarge, kafka.ErrRecordListTooLarge)
}

// isInvalid reports a refusal of a record's content, such as no key on a compacted topic.
func isInvalid(err error) bool {
	return hasCode(err, kafka.ErrInvalidRecord, kafka.ErrInvalidMsg, kafka.ErrPolicyViolation)
}

// isAftermath reports an error that only follows from another record's.
func isAftermath(err error) bool {
	return hasCode(err, kafka.ErrFatal, kafka.ErrPurgeQueue, kafka.ErrPurgeInflight)
}

func hasCode(err error, codes ...kafka.ErrorCode) bool {
	kafkaErr, ok := errors.AsType[kafka.Error](err)
	return ok && slices.Contains(codes, kafkaErr.Code())
}

// producers lends out producers of one kind. The last one returned goes out first, so a quiet relay has just one.
type producers struct {
	config  *kafka.ConfigMap
	log     *slog.Logger
	closing *sync.WaitGroup
	mu      sync.Mutex
	idle    []*producer
}

func (ps *producers) take() (*producer, error) {
	ps.mu.Lock()
	if last := len(ps.idle) - 1; last >= 0 {
		defer ps.mu.Unlock()
		p := ps.idle[last]
		ps.idle = ps.idle[:last]
		return p, nil
	}
	ps.mu.Unlock()
	p, err := ps.make()
	if err == nil {
		p.greet()
	}
	return p, err
}

// greet saves a new producer half a second. librdkafka asks for its producer id after an answer
// from a broker that it already knew, and otherwise on a timer. So it does no harm if this fails.
func (p *producer) greet() {
	const patienceMs = 100
	for range 2 {
		_, _ = p.client.GetMetadata(nil, false, patienceMs)
	}
}

func (ps *producers) make() (*producer, error) {
	client, err := kafka.NewProducer(ps.config)
	if err != nil {
		return nil, fmt.Errorf("Kafka settings: %w", err) //nolint:staticcheck // Kafka is a name.
	}
	go kafkaconf.ForwardLogs(client.Logs(), ps.log)
	go kafkaconf.LogEvents(client.Events(), ps.log) // Whatever matters here also fails a record.
	return &producer{client: client, reports: make(chan kafka.Event, roundRows)}, nil
}

func (ps *producers) put(p *producer) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	p.idleSince, ps.idle = time.Now(), append(ps.idle, p)
}

// discard drops what the producer still holds, so that it is not sent behind the next round, and closes it aside.
func (ps *producers) discard(p *producer) {
	if err := p.client.Purge(kafka.PurgeQueue | kafka.PurgeInFlight | kafka.PurgeNonBlocking); err != nil {
		ps.log.Warn("purging a Kafka producer", "error", err)
	}
	ps.closing.Go(p.client.Close)
}

// discardIdle closes the producers that have not been used for that long.
func (ps *producers) discardIdle(unusedFor time.Duration) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	for len(ps.idle) > 0 && time.Since(ps.idle[0].idleSince) >= unusedFor {
		ps.discard(ps.idle[0])
		ps.idle = slices.Delete(ps.idle, 0, 1)
	}
}
