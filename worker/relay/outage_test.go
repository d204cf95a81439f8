package relay_test

import (
	"bytes"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/onceward/internal/testenv"
	"example.com/onceward/worker/relay"
)

// newRigWithOwnBroker also makes the test parallel, once the broker has its port.
func newRigWithOwnBroker(t *testing.T) (*rig, *kfake.Cluster) {
	broker := testenv.OwnBroker(t)
	t.Parallel()
	return newRigOn(t, testenv.Database(t), broker.Addr()), broker.Cluster()
}

// outageSwitch makes the broker drop every connection while it is on.
func outageSwitch(broker *kfake.Cluster) *atomic.Bool {
	down := new(atomic.Bool)
	broker.Control(func(kmsg.Request) (kmsg.Response, error, bool) {
		broker.KeepControl()
		if down.Load() {
			return nil, errors.New("down"), true
		}
		return nil, nil, false
	})
	return down
}

func TestKafkaOutageLosesNothing(t *testing.T) {
	r, broker := newRigWithOwnBroker(t)
	topic, down := r.newTopic(3, nil), outageSwitch(broker)
	running, _ := r.start()
	r.write(series(topic, 10, 0, 10, 10)...)
	r.published(100)

	down.Store(true)
	r.write(series(topic, 10, 10, 10, 10)...)
	r.awaitWaiting(running, topic)
	r.expectRows("refusals = 0", 100)
	testenv.Eventually(t, "the relay has let go of its transaction", func() bool {
		return r.number("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND state = 'idle in transaction'") == 0
	})

	down.Store(false)
	r.published(200)
	r.awaitWell(running)
	r.expectSeries(topic, 10, 20)
}

func TestStopDuringKafkaOutage(t *testing.T) {
	r, broker := newRigWithOwnBroker(t)
	topic, down := r.newTopic(1, nil), outageSwitch(broker)
	_, stop := r.start()
	r.write(series(topic, 1, 0, 1, 10)...)
	r.published(1)

	down.Store(true)
	r.write(series(topic, 1, 1, 5, 10)...)
	testenv.Eventually(t, "a round holds the topic", func() bool {
		return r.number(`SELECT count(*) FROM pg_locks l JOIN pg_database d ON d.oid = l.database
			WHERE locktype = 'advisory' AND datname = current_database()`) == 1
	})
	stop()
	r.expectRows("true", 5)

	down.Store(false)
	r.start()
	r.published(6)
	r.expectSeries(topic, 1, 6)
}

func TestMissingTopicsDelayOnlyTheirOwnRows(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	present, late := r.newTopic(1, nil), testenv.Name(t)
	for range 2 * relay.Connections {
		r.write(relay.Record{Topic: testenv.Name(t)})
	}
	r.write(series(late, 2, 0, 5, 10)...)
	running, _ := r.start()
	r.awaitWaiting(running, late+": it does not exist")
	r.write(series(present, 2, 0, 5, 10)...)
	r.published(10)

	r.createTopic(late, 1, nil)
	r.published(20)
	r.expectSeriesOnce(late, 2, 5)
	r.expectRows("refusals = 0", 2*relay.Connections)
	r.exec("DELETE FROM onceward_outbox")
	r.awaitWell(running)
}

func TestDeniedTopicBlamesNoRow(t *testing.T) {
	r, broker := newRigWithOwnBroker(t)
	topic := r.newTopic(1, nil)
	denial := broker.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.TopicAuthorizationFailed, Count: -1})
	r.write(series(topic, 2, 0, 5, 10)...)
	running, _ := r.start()
	r.awaitWaiting(running, "authorization failed")
	r.expectRows("refusals = 0", 10)

	denial.Remove()
	r.published(10)
	r.awaitWell(running)
	r.expectSeriesOnce(topic, 2, 5)
}

// Small batches leave many queued behind the one that fails.
func TestNothingPassesAFailedBatch(t *testing.T) {
	for name, c := range map[string]struct {
		request int32
		err     *kerr.Error
	}{
		"a producer's first batch": {1, kerr.UnknownServerError},
		"a later batch":            {5, kerr.UnknownServerError},
		"a fatal sequence error":   {5, kerr.OutOfOrderSequenceNumber},
		"a batch that is retried":  {5, kerr.NotEnoughReplicas},
		"written but unconfirmed":  {5, kerr.NotEnoughReplicasAfterAppend},
	} {
		t.Run(name, func(t *testing.T) {
			r, broker := newRigWithOwnBroker(t)
			const keys, count = 2, 5000
			topic := r.newTopic(1, nil)
			// An empty partition would insist on sequence number zero.
			r.write(series(topic, keys, 0, 1, 10)...)
			_, stop := r.start()
			r.published(keys)
			stop()

			// A producer that is connected already sends while the rest is still being queued.
			r.config.Kafka.Properties = settings{"batch.num.messages": "200"}
			r.write(relay.Record{Topic: r.newTopic(1, nil)})
			r.start()
			r.published(keys + 1)

			// A slow answer gives the producer time to queue the next batch.
			broker.ControlKey(kmsg.Produce.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
				broker.KeepControl()
				time.Sleep(10 * time.Millisecond)
				return nil, nil, false
			})
			var requests atomic.Int32
			broker.Fault(kfake.Fault{
				Keys: []kmsg.Key{kmsg.Produce}, Err: c.err, Count: -1,
				When: func(kmsg.Request) bool { return requests.Add(1) == c.request },
			})
			r.write(series(topic, keys, 1, count-1, 10)...)
			r.published(keys*count + 1)
			r.expectSeriesOnce(topic, keys, count)
			if requests.Load() <= c.request {
				t.Error("the fault never struck")
			}
		})
	}
}

func TestInvalidRecordIsFoundInItsBatch(t *testing.T) {
	r, broker := newRigWithOwnBroker(t)
	topic, poison := r.newTopic(1, nil), []byte("the broker's policy refuses this")
	broker.Fault(kfake.Fault{
		Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.InvalidRecord, Count: -1,
		When: func(request kmsg.Request) bool {
			return bytes.Contains(request.(*kmsg.ProduceRequest).Topics[0].Partitions[0].Records, poison)
		},
	})
	r.write(relay.Record{Topic: topic, Value: poison}, relay.Record{Topic: topic, EventID: "0"})
	r.write(series(topic, 5, 0, 10, 10)...)
	r.start()
	r.published(51)
	r.awaitRows("refusals > 1 AND key IS NULL", 1)
	r.expectSeriesOnce(topic, 5, 10)
}

func TestPostgresOutageIsWaitedOutQuietly(t *testing.T) {
	t.Parallel()
	postgres := testenv.OwnPostgres(t)
	url, err := postgres.CreateDatabase(t.Context(), "outbox")
	if err != nil {
		t.Fatal(err)
	}
	r := newRigOn(t, url, testenv.Brokers(t))
	topic := r.newTopic(1, nil)
	r.write(series(topic, 2, 0, 5, 10)...)
	r.must(postgres.Stop(t.Context()))

	pool := r.open(relay.Connections)
	running, _ := r.startOn(pool)
	testenv.Eventually(t, "the relay has tried five times", func() bool { return pool.Stat().NewConnsCount() >= 5 })
	r.awaitWaiting(running, "Postgres")

	r.must(postgres.Start(t.Context()))
	r.published(10)
	r.awaitWell(running)
	r.expectSeriesOnce(topic, 2, 5)
	if warnings := strings.Count(r.logged(), "relay is waiting\" for=Postgres"); warnings != 1 {
		t.Errorf("%d warnings, want 1", warnings)
	}
}

func TestReadOnlyDatabasePublishesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	topic := r.newTopic(1, nil)
	r.write(series(topic, 1, 0, 1, 10)...)
	r.exec(`DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET default_transaction_read_only = on', current_database()); END $$`)
	running, _ := r.start()
	r.awaitWaiting(running, "read-only")
	if records := r.read(topic); len(records) != 0 {
		t.Errorf("%d records went out that cannot be deleted", len(records))
	}
}
