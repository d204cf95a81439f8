package faulttest

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/onceward/internal/rig"
	"example.com/onceward/internal/testdomain"
	"example.com/onceward/worker"
)

func TestFiftyFailuresDoNotGrowTheRecord(t *testing.T) {
	t.Parallel()
	r := rig.New(t, hooked(func(context.Context, *worker.Tx, *decoded) error {
		return errors.New(strings.Repeat("€", 7000))
	}), rig.Schedule(slices.Repeat([]time.Duration{time.Millisecond}, 49)...))
	r.Send(event{ID: "e1", Key: "a"})
	r.Start()
	r.Await(counts{Dead: 1})
	retries := r.Read(r.Topic+".retry", 49)
	first, last := retries[0], retries[48]
	if len(last.Headers) != len(first.Headers) || rig.Header(last, "error-message") != strings.Repeat("€", 2048/3) {
		t.Errorf("the first retry has %d headers, and the last has %v", len(first.Headers), last.Headers)
	}
	if attempts := r.Letters()[0].Attempts; attempts != 50 {
		t.Errorf("%d attempts, want 50", attempts)
	}
}

func TestRecordThatOurHeadersPushOverTheLimitIsKeptWhole(t *testing.T) {
	t.Parallel()
	const limit = 100_000
	r := rig.New(t, plainDomain())
	for _, topic := range []string{r.Topic + ".retry", r.Topic + ".dlq"} {
		results, err := kafkaAdmin(r).IncrementalAlterConfigs(t.Context(), []kafka.ConfigResource{{
			Type: kafka.ResourceTopic, Name: topic, Config: []kafka.ConfigEntry{{Name: "max.message.bytes", Value: strconv.Itoa(limit)}},
		}})
		if r.Must(err); results[0].Error.Code() != kafka.ErrNoError {
			t.Fatal(results[0].Error)
		}
	}
	large := rig.Record(0, event{ID: "large", Key: "a", Fail: testdomain.Transient})
	large.Value = append(large.Value, bytes.Repeat([]byte(" "), limit-200-len(large.Value))...)
	r.Produce(rig.Record(0, event{ID: "before", Key: "b", Fail: testdomain.Transient}), large,
		rig.Record(0, event{ID: "after", Key: "c", Fail: testdomain.Transient}))
	r.Start()
	r.Await(counts{Dead: 3})
	for _, notice := range r.Read(r.Topic+".dlq", 3) {
		id, omitted := rig.Header(notice, "event-id"), rig.Header(notice, "payload-omitted") == "true"
		if omitted != (id == "large") || omitted != (len(notice.Value) == 0) {
			t.Errorf("%s has %d bytes, omitted: %t", id, len(notice.Value), omitted)
		}
	}
	r.AwaitSQL("SELECT value = $1 FROM onceward_inbox WHERE event_id = 'large'", large.Value)
	r.Heal("before", "large", "after")
	r.ReplayAll()
	r.Await(counts{Applied: 3})
}

func TestLongRandomKeysAndIDsAreRecorded(t *testing.T) {
	t.Parallel()
	var random strings.Builder
	for random.Len() < 3200 {
		random.WriteString(rand.Text())
	}
	r := rig.New(t, plainDomain())
	bad, behind := rig.Record(0, event{ID: "bad", Fail: testdomain.Transient}), rig.Record(0, event{ID: "behind"})
	bad.Key, behind.Key = []byte(random.String()), []byte(random.String())
	r.Produce(bad, behind, rig.Record(0, event{ID: random.String()}), rig.Record(0, event{ID: random.String()[:worker.MaxIDBytes]}))
	r.Start()
	r.Await(counts{Applied: 1, Dead: 2, Waiting: 1, Held: 1})
}

func TestRetryHeadersOnTheMainTopicDecideNothing(t *testing.T) {
	t.Parallel()
	r := rig.New(t, plainDomain(), rig.Schedule(time.Hour))
	r.Send(event{ID: "waiting", Key: "a", Fail: testdomain.Transient})
	r.Start()
	r.Await(counts{Waiting: 1})
	r.Heal("waiting")
	var headers []kgo.RecordHeader
	for name, value := range map[string]string{
		"retry-token": rig.Column[string](r, "SELECT token::text FROM onceward_inbox")[0], "event-id": "waiting",
		"retry-count": "99", "original-offset": "0", "reprocessed-from-dlq": "true", "payload-omitted": "true",
	} {
		headers = append(headers, kgo.RecordHeader{Key: name, Value: []byte(value)})
	}
	for _, e := range []event{{ID: "good", Key: "b"}, {ID: "behind", Key: "a"}, {ID: "failing", Key: "c", Fail: testdomain.Transient}} {
		record := rig.Record(0, e)
		record.Headers = headers
		r.Produce(record)
	}
	r.Await(counts{Applied: 1, Waiting: 3, Held: 1})
	r.AwaitSQL("SELECT count(*) = 2 FROM onceward_inbox WHERE state = 'retrying' AND attempts = 1")
	wantApplied(r, "good")
}

func TestReplaysFromSeveralTerminalsApplyOnce(t *testing.T) {
	t.Parallel()
	r := rig.New(t, plainDomain(), rig.Partitions(3))
	load := &stream{rig: r}
	events := load.next(2 * streamKeys)
	for i := range streamKeys {
		events[i].Fail = testdomain.Permanent
	}
	r.Send(events...)
	r.Start()
	r.Await(counts{Dead: streamKeys, Waiting: streamKeys, Held: streamKeys})
	r.Exec("INSERT INTO healed SELECT event_id FROM onceward_inbox")
	selection, err := r.Admin.SelectAll(t.Context())
	r.Must(err)
	var terminals sync.WaitGroup
	var replayed atomic.Int64
	for range 4 {
		terminals.Go(func() {
			run, err := r.Admin.Replay(t.Context(), selection, "test")
			if replayed.Add(run.Queued()); err != nil {
				t.Error(err)
			}
		})
	}
	terminals.Wait()
	load.settle()
	if replayed.Load() != streamKeys {
		t.Errorf("%d replays of %d letters", replayed.Load(), streamKeys)
	}
}

func TestRetryRecordThatNeverArrivesIsSentAgain(t *testing.T) {
	t.Parallel()
	r := rig.New(t, plainDomain(), rig.With(func(c *worker.Config) { c.ResendAfter = 300 * time.Millisecond }))
	r.Send(event{ID: "e1", Key: "a", Fail: testdomain.Permanent})
	w := r.Start()
	r.Await(counts{Dead: 1})
	w.Stop()
	r.Heal("e1")
	r.ReplayAll()
	r.Exec("DELETE FROM onceward_outbox")
	r.Start()
	r.Await(counts{Applied: 1})
}
