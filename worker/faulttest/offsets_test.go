package faulttest

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/onceward/internal/rig"
	"example.com/onceward/internal/testdomain"
	"example.com/onceward/internal/testenv"
	"example.com/onceward/worker"
	"example.com/onceward/worker/admin"
)

func TestTransactionMarkersAndAbortedRecordsAreHoles(t *testing.T) {
	t.Parallel()
	r := rig.New(t, plainDomain())
	producer, err := kgo.NewClient(kgo.SeedBrokers(strings.Split(r.Config.Kafka.Brokers, ",")...),
		kgo.DefaultProduceTopic(r.Topic), kgo.TransactionalID(testenv.Name(t)))
	r.Must(err)
	defer producer.Close()
	transact := func(id string, end kgo.TransactionEndTry) {
		r.Must(producer.BeginTransaction())
		r.Must(producer.ProduceSync(t.Context(), rig.Record(0, event{ID: id, Key: "a"})).FirstErr())
		r.Must(producer.EndTransaction(t.Context(), end))
	}
	transact("first", kgo.TryCommit)
	transact("aborted", kgo.TryAbort)
	transact("second", kgo.TryCommit)
	transact("aborted at the end", kgo.TryAbort)
	w := r.Start()
	r.AwaitSQL("SELECT next_offset = 8 FROM onceward_partitions WHERE NOT is_retry")
	r.Await(counts{Applied: 2})

	w.Stop()
	transact("third", kgo.TryCommit)
	rewind(r)
	r.Start()
	r.Await(counts{Applied: 3})
	wantApplied(r, "first", "second", "third")
}

func TestCompactedRecordsAreHoles(t *testing.T) {
	t.Parallel()
	broker, topic := testenv.OwnBroker(t), testenv.Name(t)
	if err := broker.Cluster().CreateTopic(topic, 1, map[string]string{"cleanup.policy": "compact"}); err != nil {
		t.Fatal(err)
	}
	r := rig.New(t, plainDomain(), onBroker(broker), rig.With(func(c *worker.Config) { c.Topics = []string{topic} }))
	for i, key := range []string{"a", "b", "b", "b", "c"} {
		r.Send(event{ID: fmt.Sprint(key, i), Key: key})
	}
	broker.Cluster().Compact()
	r.Start()
	r.Await(counts{Applied: 3})
	wantApplied(r, "a0", "b3", "c4")
}

func TestRecordsDeletedAheadOfARunningWorkerStopOnlyTheirPartition(t *testing.T) {
	t.Parallel()
	slow := newGate(t)
	r := rig.New(t, hooked(func(context.Context, *worker.Tx, *decoded) error {
		slow.pass()
		return nil
	}), rig.Partitions(2), properties("queued.min.messages=1", "max.partition.fetch.bytes=1"),
		rig.With(func(c *worker.Config) { c.BatchBytes, c.BufferBytes = 1, 1 }))
	for i := range 50 {
		produceTo(r, 0, event{ID: fmt.Sprint("e", i), Key: "a"})
	}
	w := r.Start()
	slow.await(r)
	_, err := kafkaAdmin(r).DeleteRecords(t.Context(), []kafka.TopicPartition{{Topic: &r.Topic, Offset: 49}})
	r.Must(err)
	slow.open()
	w.AwaitWaiting(t, "accept-gap")
	produceTo(r, 1, event{ID: "elsewhere", Key: "b"})
	r.AwaitSQL("SELECT count(*) = 1 FROM effects WHERE key = 'b'")
	r.AwaitSQL("SELECT next_offset = read AND read < 49 FROM onceward_partitions WHERE stalled IS NOT NULL")

	moves, err := r.Admin.AcceptGaps(t.Context(), admin.Scope{}, "retention")
	r.Must(err)
	r.Await(counts{Applied: 51 - moves[0].Skipped})
	awaitReady(r, w)
}

func recreateTopic(r *rig.Rig, partitions int) {
	client := kafkaAdmin(r)
	knownID := func() string {
		described, err := client.DescribeTopics(r.T.Context(), kafka.NewTopicCollectionOfTopicNames([]string{r.Topic}))
		if err != nil || described.TopicDescriptions[0].Error.Code() != kafka.ErrNoError {
			return ""
		}
		return described.TopicDescriptions[0].TopicID.String()
	}
	oldID := knownID()
	results, err := client.DeleteTopics(r.T.Context(), []string{r.Topic})
	r.Must(err)
	wantNoTopicError(r, results)
	r.Eventually("the topic can be created again", func() bool {
		results, err := client.CreateTopics(r.T.Context(), []kafka.TopicSpecification{{Topic: r.Topic, NumPartitions: partitions}})
		return err == nil && results[0].Error.Code() == kafka.ErrNoError
	})
	// The controller answers before the broker knows, and a worker refuses to start without its topic.
	r.Eventually("the broker to know the new topic", func() bool {
		id := knownID()
		return id != "" && id != oldID
	})
	r.Reconnect()
}

func TestTopicCreatedAgainIsReadFromItsStart(t *testing.T) {
	t.Parallel()
	withEachWorkerFate(t, "recreation", func(t *testing.T, through func(*rig.Rig, rig.Worker, func()) rig.Worker) {
		r := rig.New(t, plainDomain(), rig.Partitions(2), properties("topic.metadata.refresh.interval.ms=500"))
		load, w := &stream{rig: r}, r.Start()
		r.Produce(&kgo.Record{Value: []byte("poison")})
		produceTo(r, 0, load.next(10)...)
		produceTo(r, 1, event{ID: "bad", Key: "x", Seq: 1, Fail: testdomain.Permanent}, event{ID: "behind", Key: "x", Seq: 2})
		load.settleBeside(counts{Dead: 2, Waiting: 1, Held: 1})

		// The new topic has more records than the old offset, poison at the same position, and one partition fewer.
		w = through(r, w, func() {
			recreateTopic(r, 1)
			r.Produce(&kgo.Record{Value: []byte("other poison")})
			produceTo(r, 0, load.next(30)...)
		})
		r.AwaitSQL("SELECT count(*) = 40 FROM effects")
		r.Heal("bad")
		r.ReplayAll()
		load.sent += 2
		load.settleBeside(counts{Dead: 2})
		awaitReady(r, w)
	})
}

func TestKafkasOwnOffsetsAreOverruled(t *testing.T) {
	t.Parallel()
	r := rig.New(t, plainDomain())
	load, w, client := &stream{rig: r}, r.Start(), kafkaAdmin(r)
	r.Produce(&kgo.Record{Value: []byte("poison")})
	load.send(10)
	load.settleBeside(counts{Dead: 1})
	// First a rewind, and then a jump past records that were never read.
	for i, offset := range []kafka.Offset{0, 31} {
		w.Stop()
		load.send(10)
		r.Eventually("Kafka takes the offset", func() bool {
			result, err := client.AlterConsumerGroupOffsets(t.Context(), []kafka.ConsumerGroupTopicPartitions{
				{Group: r.Config.Group, Partitions: []kafka.TopicPartition{{Topic: &r.Topic, Offset: offset}}},
			})
			return err == nil && result.ConsumerGroupsTopicPartitions[0].Partitions[0].Error == nil
		})
		w = r.Start()
		load.settleBeside(counts{Dead: 1})
		awaitMirror(r)
		if warnings := strings.Count(r.Log.String(), "onceward offsets move"); warnings != i+1 {
			t.Fatalf("the log names the command %d times, want %d", warnings, i+1)
		}
	}
}

func TestRewindsUnderLoadChangeNothing(t *testing.T) {
	t.Parallel()
	r := rig.New(t, plainDomain(), rig.Partitions(2), noRetries)
	load := &stream{rig: r}
	r.Start()
	load.during(func() {
		for range 5 {
			r.AwaitSQL("SELECT count(*) > $1 FROM effects", len(r.Applied()))
			rewind(r)
			time.Sleep(50 * time.Millisecond)
		}
	})
	load.settle()
	if r.Log.Has("gone back in time") {
		t.Error("a rewind was taken for a restore")
	}
}
