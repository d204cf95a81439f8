package relay_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"example.com/onceward/store"
	"example.com/onceward/worker/relay"
)

func TestRefusedRowHoldsOnlyItsKey(t *testing.T) {
	t.Parallel()
	// With the refused row first, the partition has never seen the producer and checks no sequence number.
	for name, position := range map[string]int{"first of its key": 0, "in the middle": 30} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const keys, count = 3, 100
			r := newRig(t)
			topic, other := r.newTopic(1, nil), r.newTopic(1, nil)
			r.write(relay.Record{Topic: topic, Key: []byte("earlier"), EventID: "0"})
			_, stop := r.start()
			r.published(1)
			stop()

			records := series(topic, keys, 0, count, 100)
			records[position*keys].Value = noise(1_500_000)
			r.write(records...)
			r.start()
			r.awaitRows("refusals > 1", 1)
			r.awaitRows("key <> 'key-0'", 0)
			r.write(series(other, 1, 0, 1, 10)...)
			r.writeNotice(relay.Record{Topic: topic, Key: []byte("key-0"), Headers: []relay.Header{{Key: "event-id", Value: []byte("-1")}}}, store.AtOnce)
			r.awaitRows("true", count-position)
			r.expectRows("refusals > 0", 1)
			r.expectRows("octet_length(value) = 1500000 AND last_error LIKE '%too large%'", 1)

			results, err := r.admin().IncrementalAlterConfigs(t.Context(), []kafka.ConfigResource{{
				Type: kafka.ResourceTopic, Name: topic,
				Config: []kafka.ConfigEntry{{Name: "max.message.bytes", Value: "2000000", IncrementalOperation: kafka.AlterConfigOpTypeSet}},
			}})
			r.must(err)
			if results[0].Error.Code() != kafka.ErrNoError {
				t.Fatal(results[0].Error)
			}
			r.awaitRows("true", 0)
			if repeats := r.expectSeries(topic, keys, count); repeats != 1 {
				t.Errorf("%d records beyond the series, want only the notice", repeats)
			}
			whole := 0
			for _, record := range r.read(topic) {
				whole = max(whole, len(record.Value))
			}
			if whole != 1_500_000 {
				t.Errorf("the largest value has %d bytes: a domain's record was trimmed", whole)
			}
		})
	}
}

func TestBatchTooLargeIsSplitUntilTheCulpritIsAlone(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.config.Backoff.Schedule = []time.Duration{time.Hour}
	topic := r.newTopic(2, settings{"max.message.bytes": "20000"})
	records := series(topic, 10, 0, 100, 200)
	r.write(slices.Insert(records, 500, relay.Record{Topic: topic, Key: []byte("big"), Value: noise(25_000)})...)
	r.start()
	r.published(len(records))
	r.awaitRows("key = 'big' AND refusals = 1 AND due_at > now() + '30 minutes'", 1)
	r.expectSeriesOnce(topic, 10, 100)
}

func TestOversizeNoticeIsTrimmedNoMoreThanNeeded(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	topic := r.newTopic(1, settings{"max.message.bytes": "20000"})
	type sizes struct{ value, original, key, stack int }
	cases := map[string]struct{ written, want sizes }{
		"fits":    {sizes{15_000, 100, 100, 1000}, sizes{15_000, 100, 100, 1000}},
		"value":   {sizes{19_500, 100, 100, 1000}, sizes{0, 100, 100, 1000}},
		"headers": {sizes{100, 30_000, 100, 1000}, sizes{0, 0, 100, 1000}},
		"key":     {sizes{100, 100, 30_000, 1000}, sizes{0, 0, 0, 1000}},
		"stack":   {sizes{100, 100, 100, 30_000}, sizes{0, 0, 0, 512}},
		"small":   {sizes{1, 1, 1, 1}, sizes{1, 1, 1, 1}},
	}
	for name, c := range cases {
		r.writeNotice(relay.Record{Topic: topic, Key: noise(c.written.key), Value: noise(c.written.value), Headers: []relay.Header{
			{Key: "trace", Value: noise(c.written.original)},
			{Key: "event-id", Value: []byte(name)},
			{Key: "error-stack", Value: []byte(strings.Repeat("s", c.written.stack))},
		}}, store.AtOnce)
	}
	r.start()
	r.published(len(cases))

	records := r.read(topic)
	if len(records) != len(cases) {
		t.Fatalf("%d records, want %d", len(records), len(cases))
	}
	for _, record := range records {
		name := header(record, "event-id")
		got := sizes{len(record.Value), len(header(record, "trace")), len(record.Key), len(header(record, "error-stack"))}
		omitted, want := header(record, "payload-omitted") == "true", cases[name].want
		if got != want || omitted != (want.value == 0) {
			t.Errorf("%s: got %+v, omitted %t; want %+v", name, got, omitted, want)
		}
	}
}
