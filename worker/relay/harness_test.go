package relay_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"
	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/onceward/internal/testenv"
	"example.com/onceward/store"
	"example.com/onceward/worker/internal/cluster"
	"example.com/onceward/worker/kafkaconf"
	"example.com/onceward/worker/relay"
	"example.com/onceward/worker/retry"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// rig is an outbox, a broker, and a record of what its relays reported.
type rig struct {
	testing.TB
	url    string
	pool   *pgxpool.Pool
	config relay.Config

	mu     sync.Mutex
	rounds []int
	log    strings.Builder
}

func newRig(t testing.TB) *rig { return newRigOn(t, testenv.Database(t), testenv.Brokers(t)) }

func newRigOn(t testing.TB, url, brokers string) *rig {
	r := &rig{TB: t, url: url}
	r.pool = r.open(4)
	r.must(store.Migrate(t.Context(), r.pool, store.EngineLine))
	r.config = relay.Config{
		Kafka:   kafkaconf.Settings{Brokers: brokers},
		Backoff: retry.Policy{Schedule: []time.Duration{50 * time.Millisecond}},
		Logger:  slog.New(slog.NewTextHandler(r, nil)),
		Published: func(_ string, count int) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.rounds = append(r.rounds, count)
		},
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(r.logged())
		}
	})
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) open(size int) *pgxpool.Pool {
	pool, err := store.Open(r.Context(), r.url, size, nil)
	r.must(err)
	r.Cleanup(pool.Close)
	return pool
}

func (r *rig) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(line)
}

func (r *rig) logged() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.String()
}

// published waits until the relays have reported so many rows, and returns the count of each round.
func (r *rig) published(total int) (rounds []int) {
	r.Helper()
	sum := 0
	testenv.Eventually(r, fmt.Sprintf("%d rows are published", total), func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		rounds, sum = slices.Clone(r.rounds), 0
		for _, count := range rounds {
			sum += count
		}
		return sum >= total
	})
	if sum != total {
		r.Fatalf("%d rows were published, want %d", sum, total)
	}
	return rounds
}

// start runs a relay on a pool of its own, until stop or the end of the test.
func (r *rig) start() (running *relay.Relay, stop func()) {
	return r.startOn(r.open(relay.Connections))
}

func (r *rig) startOn(pool *pgxpool.Pool) (running *relay.Relay, stop func()) {
	running = relay.New(pool, r.config)
	ctx, cancel := context.WithCancel(r.Context())
	done := make(chan error, 1)
	go func() { done <- running.Run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		testenv.Eventually(r, "Run returns", func() bool { return len(done) == 1 })
		r.must(<-done)
	})
	r.Cleanup(stop)
	return running, stop
}

func (r *rig) admin() *cluster.Client {
	admin, err := cluster.Connect(r.config.Kafka, slog.New(slog.DiscardHandler))
	r.must(err)
	r.Cleanup(admin.Close)
	return admin
}

type settings = map[string]string

func (r *rig) newTopic(partitions int, config settings) string {
	name := testenv.Name(r)
	r.createTopic(name, partitions, config)
	return name
}

func (r *rig) createTopic(name string, partitions int, config settings) {
	admin := r.admin()
	results, err := admin.CreateTopics(r.Context(), []kafka.TopicSpecification{{Topic: name, NumPartitions: partitions, Config: config}})
	r.must(err)
	if results[0].Error.Code() != kafka.ErrNoError {
		r.Fatal(results[0].Error)
	}
	testenv.Eventually(r, "the topic is known", func() bool {
		topics, _ := admin.Topics(r.Context(), []string{name})
		return len(topics) == 1
	})
}

func (r *rig) write(records ...relay.Record) {
	r.Helper()
	r.must(relay.Write(r.Context(), r.pool, records...))
}

func (r *rig) writeNotice(record relay.Record, due time.Time) {
	keys, values := store.SplitHeaders(record.Headers)
	_, err := store.New(r.pool).InsertOutbox(r.Context(), []store.InsertOutboxParams{{
		DueAt: due, InboxID: new(uuid.New()), Topic: record.Topic, Key: record.Key, Value: record.Value, HeaderKeys: keys, HeaderValues: values,
	}})
	r.must(err)
}

func (r *rig) exec(sql string) {
	r.Helper()
	_, err := r.pool.Exec(r.Context(), sql)
	r.must(err)
}

func (r *rig) number(sql string) (n int) {
	r.Helper()
	r.must(r.pool.QueryRow(r.Context(), sql).Scan(&n))
	return n
}

func (r *rig) rows(where string) int {
	return r.number("SELECT count(*) FROM onceward_outbox WHERE " + where)
}

func (r *rig) expectRows(where string, want int) {
	r.Helper()
	if got := r.rows(where); got != want {
		r.Fatalf("%d outbox rows where %s, want %d", got, where, want)
	}
}

func (r *rig) awaitRows(where string, want int) {
	r.Helper()
	testenv.Eventually(r, fmt.Sprintf("%d outbox rows have %s", want, where), func() bool { return r.rows(where) == want })
}

// read returns all that a topic holds, through another client than the relay's.
func (r *rig) read(topic string) (records []*kgo.Record) {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.Context(), time.Minute)
	defer cancel()
	admin := r.admin()
	topics, err := admin.Topics(ctx, []string{topic})
	r.must(err)
	var partitions []cluster.Partition
	for number := range topics[topic].Partitions {
		partitions = append(partitions, cluster.Partition{Topic: topic, Number: number})
	}
	ends, err := admin.Offsets(ctx, partitions, kafka.LatestOffsetSpec)
	r.must(err)
	var total int64
	for _, end := range ends {
		total += end
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(strings.Split(r.config.Kafka.Brokers, ",")...), kgo.ConsumeTopics(topic))
	r.must(err)
	defer client.Close()
	for int64(len(records)) < total {
		fetches := client.PollFetches(ctx)
		r.must(fetches.Err())
		records = append(records, fetches.Records()...)
	}
	return records
}

// series makes count records for each of so many keys, numbered from first in their event ids.
func series(topic string, keys, first, count, valueBytes int) (records []relay.Record) {
	value := noise(valueBytes)
	for n := first; n < first+count; n++ {
		for key := range keys {
			records = append(records, relay.Record{Topic: topic, Key: fmt.Appendf(nil, "key-%d", key), Value: value, EventID: strconv.Itoa(n)})
		}
	}
	return records
}

// expectSeries requires every record of a series, each first seen in its key's order. It returns the count of repeats.
func (r *rig) expectSeries(topic string, keys, count int) (repeats int) {
	r.Helper()
	next := map[string]int{}
	for _, record := range r.read(topic) {
		n, err := strconv.Atoi(header(record, "event-id"))
		r.must(err)
		switch key := string(record.Key); {
		case n > next[key]:
			r.Fatalf("%s: record %d came before record %d", key, n, next[key])
		case n < next[key]:
			repeats++
		default:
			next[key]++
		}
	}
	for key := range keys {
		if got := next[fmt.Sprintf("key-%d", key)]; got != count {
			r.Fatalf("key-%d has %d records, want %d", key, got, count)
		}
	}
	return repeats
}

func (r *rig) expectSeriesOnce(topic string, keys, count int) {
	r.Helper()
	if repeats := r.expectSeries(topic, keys, count); repeats != 0 {
		r.Fatalf("%d records came twice", repeats)
	}
}

func header(record *kgo.Record, key string) string {
	for _, h := range record.Headers {
		if h.Key == key {
			return string(h.Value)
		}
	}
	return ""
}

// noise does not compress.
func noise(size int) []byte {
	data := make([]byte, size)
	rand.Read(data)
	return data
}

func (r *rig) awaitWaiting(running *relay.Relay, text string) {
	r.Helper()
	testenv.Eventually(r, "the relay waits for "+text, func() bool { return strings.Contains(strings.Join(running.Waiting(), "\n"), text) })
}

func (r *rig) awaitWell(running *relay.Relay) {
	r.Helper()
	testenv.Eventually(r, "the relay waits for nothing", func() bool { return len(running.Waiting()) == 0 })
}
