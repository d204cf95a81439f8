package relay_test

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/onceward/store"
	"example.com/onceward/worker/relay"
)

func TestBytesSurvive(t *testing.T) {
	t.Parallel()
	// The last two are the statement modes for a pooler.
	for _, mode := range []string{"cache_statement", "exec", "simple_protocol"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			separator := "?"
			if strings.Contains(r.url, "?") {
				separator = "&"
			}
			r.url += separator + "default_query_exec_mode=" + mode
			topic := r.newTopic(1, nil)
			shapes := [][]byte{nil, {}, {0, 0xff, 0xfe}}
			headers := []relay.Header{{Key: "h"}, {Key: "h", Value: []byte{}}, {Key: "", Value: shapes[2]}, {Key: "\xff", Value: []byte("x")}}
			written := map[string]relay.Record{}
			for i, key := range shapes {
				for j, value := range shapes {
					record := relay.Record{Topic: topic, Key: key, Value: value, Headers: headers, EventID: fmt.Sprint(i, j)}
					written[record.EventID] = record
					r.write(record)
				}
			}
			r.start()
			r.published(len(written))

			for _, record := range r.read(topic) {
				got := relay.Record{Topic: topic, Key: record.Key, Value: record.Value, EventID: header(record, "event-id")}
				for _, h := range record.Headers[:len(record.Headers)-1] {
					got.Headers = append(got.Headers, relay.Header(h))
				}
				if want := written[got.EventID]; !reflect.DeepEqual(got, want) {
					t.Errorf("got  %#v\nwant %#v", got, want)
				}
				delete(written, got.EventID)
			}
			if len(written) > 0 {
				t.Errorf("never arrived: %v", written)
			}
		})
	}
}

func TestKeysLandWhereJavaPutsThem(t *testing.T) {
	t.Parallel()
	const partitions, keys = 7, 200
	r := newRig(t)
	topic := r.newTopic(partitions, nil)
	r.write(series(topic, keys, 0, 1, 10)...)
	r.start()
	r.published(keys)

	r.expectSeriesOnce(topic, keys, 1)
	java := kgo.StickyKeyPartitioner(nil).ForTopic(topic)
	for _, record := range r.read(topic) {
		if want := java.Partition(record, partitions); int(record.Partition) != want {
			t.Errorf("%s is in partition %d, want %d", record.Key, record.Partition, want)
		}
	}
}

func TestOldRowGetsTodaysTimestamp(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	topic, began := r.newTopic(1, nil), time.Now().Truncate(time.Millisecond)
	r.writeNotice(relay.Record{Topic: topic}, began.AddDate(0, 0, -7))
	r.exec("UPDATE onceward_outbox SET created_at = due_at")
	r.start()
	r.published(1)
	if stamp := r.read(topic)[0].Timestamp; stamp.Before(began) {
		t.Errorf("the timestamp is %s", stamp)
	}
}

func TestDelayedRowWaitsAndBlocksNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	topic, key := r.newTopic(1, nil), []byte("k")
	r.start()
	r.writeNotice(relay.Record{Topic: topic, Key: key, Value: []byte("tomorrow")}, time.Now().AddDate(0, 0, 1))
	due := time.Now().Add(2 * time.Second).Truncate(time.Millisecond)
	r.writeNotice(relay.Record{Topic: topic, Key: key, Value: []byte("soon")}, due)
	r.published(1)

	if record := r.read(topic)[0]; string(record.Value) != "soon" || record.Timestamp.Before(due) {
		t.Errorf("%q went out at %s; want \"soon\", not before %s", record.Value, record.Timestamp, due)
	}
	r.expectRows("value = 'tomorrow'", 1)
}

// Nobody wakes the relay here, and the open transaction holds back vacuum.
func TestRowThatCommitsLateIsFound(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	topic := r.newTopic(1, nil)
	records := series(topic, 2, 0, 1, 10)
	slow, err := r.pool.Begin(t.Context())
	r.must(err)
	defer slow.Rollback(t.Context())
	r.must(relay.Write(t.Context(), slow, records[0]))
	r.write(records[1])
	r.start()
	r.published(1)

	r.must(slow.Commit(t.Context()))
	r.published(2)
	r.expectSeriesOnce(topic, 2, 1)
	r.expectRows("true", 0)
}

func TestRelaysSideBySideKeepOrder(t *testing.T) {
	t.Parallel()
	const keys, steps, perStep = 20, 100, 10
	r := newRig(t)
	topics := []string{r.newTopic(3, nil), r.newTopic(1, nil)}
	a, _ := r.start()
	b, _ := r.start()
	for step := range steps {
		for _, topic := range topics {
			r.write(series(topic, keys, step*perStep, perStep, 10)...)
		}
		a.Wake()
		b.Wake()
		if step%10 == 0 {
			r.awaitRows("true", 0)
		}
	}
	r.published(len(topics) * keys * steps * perStep)
	for _, topic := range topics {
		r.expectSeriesOnce(topic, keys, steps*perStep)
	}
}

func TestRoundsAreBounded(t *testing.T) {
	t.Parallel()
	megabyte := bytes.Repeat([]byte("x"), 1_000_000)
	for name, c := range map[string]struct {
		record       relay.Record
		rows, atMost int
	}{
		"by count":        {relay.Record{}, 25_000, 10_000},
		"by value bytes":  {relay.Record{Value: megabyte}, 20, 5},
		"by header bytes": {relay.Record{Headers: []relay.Header{{Key: "h", Value: megabyte}}}, 20, 5},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			c.record.Topic = r.newTopic(1, nil)
			r.write(slices.Repeat([]relay.Record{c.record}, c.rows)...)
			r.start()
			if rounds := r.published(c.rows); slices.Max(rounds) > c.atMost {
				t.Errorf("rounds of %v rows, want at most %d", rounds, c.atMost)
			}
			if got := len(r.read(c.record.Topic)); got != c.rows {
				t.Errorf("the topic has %d records, want %d", got, c.rows)
			}
		})
	}
}

func TestFullQueueLosesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	topic := r.newTopic(2, nil)
	r.config.Kafka.Properties = settings{"queue.buffering.max.messages": "20"}
	r.write(series(topic, 5, 0, 200, 10)...)
	r.start()
	r.published(1000)
	r.expectSeriesOnce(topic, 5, 200)
}

func TestRunRefusesBadSettings(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for _, name := range []string{"acks", "no.such.property"} {
		r.config.Kafka.Properties = settings{name: "1"}
		if err := relay.New(r.pool, r.config).Run(t.Context()); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestOldestDue(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	expectDays := func(want int) {
		t.Helper()
		got, err := relay.OldestDue(t.Context(), r.pool)
		r.must(err)
		if got.Round(24*time.Hour) != time.Duration(want)*24*time.Hour {
			t.Errorf("got %s, want %d days", got, want)
		}
	}
	expectDays(0)
	r.writeNotice(relay.Record{Topic: "a"}, time.Now().AddDate(0, 0, 5))
	r.writeNotice(relay.Record{Topic: "b"}, time.Now().AddDate(0, 0, -1))
	r.exec("UPDATE onceward_outbox SET created_at = now() - interval '9 days'")
	expectDays(1)
	r.writeNotice(relay.Record{Topic: "c"}, store.AtOnce)
	r.exec("UPDATE onceward_outbox SET created_at = now() - interval '2 days' WHERE topic = 'c'")
	expectDays(2)
	r.exec("INSERT INTO onceward_outbox (topic, refusals, due_at, created_at) VALUES ('c', 1, now() + '1 day', now() - interval '3 days')")
	expectDays(3)
}
