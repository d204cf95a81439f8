package check

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/onceward/internal/chaos/script"
)

// Run says where a finished run left its evidence. Nothing may be writing to it.
type Run struct {
	DatabaseURL, Brokers string
	// Events and Records are what the producer had confirmed.
	Events  int32
	Records int
	Calls   []Call
}

// Check streams the evidence through a Checker.
func (r Run) Check(ctx context.Context) (Result, error) {
	c := New(r.Events)
	if err := r.readTopic(ctx, script.InputTopic, c.Input); err != nil {
		return Result{}, err
	}
	if sent := c.result.Sent; sent.Records != r.Records || sent.Events != int(r.Events) {
		return Result{}, fmt.Errorf("the run proves nothing: Kafka confirmed %d records of %d events, but holds %d of %d",
			r.Records, r.Events, sent.Records, sent.Events)
	}
	for topic, take := range map[string]func(Record){script.OutputTopic: c.Output, script.DLQTopic: c.Notice} {
		if err := r.readTopic(ctx, topic, func(record Record) error { take(record); return nil }); err != nil {
			return Result{}, err
		}
	}
	if err := r.readDatabase(ctx, c); err != nil {
		return Result{}, fmt.Errorf("reading the database: %w", err)
	}
	for _, call := range r.Calls {
		c.Call(call)
	}
	return c.Result(), nil
}

func (r Run) readDatabase(ctx context.Context, c *Checker) error {
	conn, err := pgx.Connect(ctx, r.DatabaseURL)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	each := func(query string, take func(), columns ...any) error {
		rows, _ := conn.Query(ctx, query) // The rows report the error.
		_, err := pgx.ForEachRow(rows, columns, func() error { take(); return nil })
		return err
	}
	var (
		entry        Entry
		account      int32
		balance      int64
		record       Record
		state, class string
	)
	return errors.Join(
		each(`SELECT event, account, amount, receipt FROM chaos_entries ORDER BY entry`,
			func() { c.Entry(entry) }, &entry.Event, &entry.Account, &entry.Amount, &entry.Receipt),
		each(`SELECT account, balance FROM chaos_balances`, func() { c.Balance(account, balance) }, &account, &balance),
		each(`SELECT p.partition, i.source_offset, i.key, i.value, i.state::text, i.error_class
			FROM onceward_inbox i JOIN onceward_partitions p ON p.id = i.partition_id WHERE i.state <> 'applied'`,
			func() { c.Parked(record, state, class) }, &record.Partition, &record.Offset, &record.Key, &record.Value, &state, &class),
	)
}

// patience bounds each wait for Kafka, which may still be electing leaders.
const patience = time.Minute

func (r Run) readTopic(ctx context.Context, topic string, take func(Record) error) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(strings.Split(r.Brokers, ",")...), kgo.ConsumeTopics(topic),
		kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()), kgo.FetchMaxWait(200*time.Millisecond))
	if err != nil {
		return err
	}
	defer client.Close()
	unread, err := endOffsets(ctx, client, topic)
	for deadline := time.Now().Add(patience); err != nil && ctx.Err() == nil && time.Now().Before(deadline); {
		time.Sleep(200 * time.Millisecond)
		unread, err = endOffsets(ctx, client, topic)
	}
	for err == nil && len(unread) > 0 {
		polling, cancel := context.WithTimeout(ctx, patience)
		fetches := client.PollFetches(polling)
		cancel()
		err = fetches.Err()
		for records := fetches.RecordIter(); err == nil && !records.Done(); {
			record := records.Next()
			if record.Offset+1 >= unread[record.Partition] {
				delete(unread, record.Partition)
			}
			err = take(recordOf(record))
		}
	}
	if err != nil {
		return fmt.Errorf("reading %s: %w", topic, err)
	}
	return nil
}

func recordOf(fetched *kgo.Record) Record {
	record := Record{Position: Position{fetched.Partition, fetched.Offset}, Key: fetched.Key, Value: fetched.Value}
	if len(fetched.Headers) > 0 {
		record.Headers = make(map[string]string, len(fetched.Headers))
	}
	for _, header := range fetched.Headers {
		record.Headers[header.Key] = string(header.Value)
	}
	return record
}

// endOffsets leaves out empty partitions.
func endOffsets(ctx context.Context, client *kgo.Client, topic string) (map[int32]int64, error) {
	asked := kmsg.NewListOffsetsRequestTopic()
	asked.Topic = topic
	for number := range int32(script.Partitions) {
		partition := kmsg.NewListOffsetsRequestTopicPartition()
		partition.Partition, partition.Timestamp = number, -1
		asked.Partitions = append(asked.Partitions, partition)
	}
	request := kmsg.NewPtrListOffsetsRequest()
	request.Topics = append(request.Topics, asked)
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return nil, err
	}
	ends := map[int32]int64{}
	for _, answered := range response.Topics {
		for _, partition := range answered.Partitions {
			if err := kerr.ErrorForCode(partition.ErrorCode); err != nil {
				return nil, err
			}
			if partition.Offset > 0 {
				ends[partition.Partition] = partition.Offset
			}
		}
	}
	return ends, nil
}
