package chaos

import (
	"context"
	"fmt"
	"math"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/onceward/internal/chaos/script"
)

// producer sends the stream. It is idempotent and never gives a record up, and the checker compares
// its count of confirmations with what the topic holds.
type producer struct {
	client *kgo.Client
	stream script.Stream
	// sent counts events, and confirmed records.
	sent, confirmed atomic.Int64
}

func newProducer(brokers string, stream script.Stream) (*producer, error) {
	client, err := kgo.NewClient(kgo.SeedBrokers(strings.Split(brokers, ",")...),
		kgo.DefaultProduceTopic(script.InputTopic), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.RequiredAcks(kgo.AllISRAcks()), kgo.UnknownTopicRetries(-1), kgo.StopProducerOnDataLossDetected(),
		kgo.MaxBufferedRecords(200_000), kgo.MetadataMinAge(250*time.Millisecond))
	return &producer{client: client, stream: stream}, err
}

// send spreads the events evenly over the time that is left, and returns once Kafka has confirmed them all.
func (p *producer) send(ctx context.Context, timeLeft func() time.Duration) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	confirm := func(_ *kgo.Record, err error) {
		if err != nil {
			fail(fmt.Errorf("sending the stream: %w", err))
		} else {
			p.confirmed.Add(1)
		}
	}
	var next int32
	total, due := float64(p.stream.Events), 0.0
	for last := time.Now(); next < p.stream.Events; {
		if err := sleep(ctx, 20*time.Millisecond); err != nil {
			return err
		}
		passed := time.Since(last)
		last = last.Add(passed)
		due += (total - due) * float64(passed) / float64(passed+max(timeLeft(), 0))
		for ; next < int32(math.Round(due)) && ctx.Err() == nil; next++ {
			for _, record := range p.stream.Step(next) {
				p.client.Produce(ctx, &kgo.Record{Partition: record.Partition, Key: record.Key, Value: record.Value}, confirm)
			}
			p.sent.Add(1)
		}
	}
	_ = p.client.Flush(ctx) // It fails only once ctx has ended, and the cause says why.
	return context.Cause(ctx)
}
