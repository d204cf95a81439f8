package rig

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/onceward/internal/testdomain"
)

// The rig writes and reads with another client than the engine's, as other teams would.
type producer struct {
	once   sync.Once
	client *kgo.Client
}

func (r *Rig) client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(strings.Split(r.Config.Kafka.Brokers, ",")...),
		kgo.MetadataMinAge(50*time.Millisecond))...)
	r.Must(err)
	return client
}

// Produce publishes records, each to the partition that it names. The topic defaults to the rig's.
func (r *Rig) Produce(records ...*kgo.Record) {
	r.T.Helper()
	r.producer.once.Do(func() {
		r.producer.client = r.client(kgo.DefaultProduceTopic(r.Topic), kgo.RecordPartitioner(kgo.ManualPartitioner()),
			kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(1<<20), kgo.ProducerLinger(time.Millisecond),
			kgo.UnknownTopicRetries(-1))
		r.T.Cleanup(r.producer.client.Close)
	})
	ctx, cancel := context.WithTimeout(r.T.Context(), time.Minute)
	defer cancel()
	r.Must(r.producer.client.ProduceSync(ctx, records...).FirstErr())
}

// Record is an event of the test domain as a record for the given partition.
func Record(partition int32, event testdomain.Event) *kgo.Record {
	record := &kgo.Record{Partition: partition, Value: event.JSON()}
	if event.Key != "" {
		record.Key = []byte(event.Key)
	}
	return record
}

// Send publishes events of the test domain, each to the partition of its key.
func (r *Rig) Send(events ...testdomain.Event) {
	r.T.Helper()
	byKey := kgo.StickyKeyPartitioner(nil).ForTopic(r.Topic)
	records := make([]*kgo.Record, len(events))
	for i, event := range events {
		records[i] = Record(0, event)
		records[i].Partition = int32(byKey.Partition(records[i], r.partitions)) //nolint:gosec // Tests have few partitions.
	}
	r.Produce(records...)
}

// Read waits for at least n records of a topic, and returns what it has read by then.
func (r *Rig) Read(topic string, n int) []*kgo.Record {
	r.T.Helper()
	client := r.client(kgo.ConsumeTopics(topic), kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()))
	defer client.Close()
	ctx, cancel := context.WithTimeout(r.T.Context(), time.Minute)
	defer cancel()
	var records []*kgo.Record
	for len(records) < n {
		if records = append(records, client.PollFetches(ctx).Records()...); ctx.Err() != nil {
			r.T.Fatalf("topic %s has %d records, want %d", topic, len(records), n)
		}
	}
	return records
}

// Header is the value of a record's last header with that name.
func Header(record *kgo.Record, name string) string {
	value := ""
	for _, header := range record.Headers {
		if header.Key == name {
			value = string(header.Value)
		}
	}
	return value
}

// Applied lists the ids in the test domain's table, in the order applied. With a key, only that key's.
func (r *Rig) Applied(key ...string) []string {
	r.T.Helper()
	return Column[string](r, "SELECT event_id FROM effects WHERE $1::text[] IS NULL OR key = ANY($1) ORDER BY n", key)
}

// Heal makes events of the test domain stop failing.
func (r *Rig) Heal(ids ...string) {
	r.T.Helper()
	for _, id := range ids {
		r.Exec(testdomain.HealSQL, id)
	}
}

// Reconnect lets Produce reach the rig's topic after it was deleted and created again.
func (r *Rig) Reconnect() { r.producer = producer{} }
