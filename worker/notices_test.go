package worker_test

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/onceward/internal/rig"
	"example.com/onceward/internal/testdomain"
	"example.com/onceward/internal/testenv"
	"example.com/onceward/worker"
)

func TestNoticesCarryTheContractsHeaders(t *testing.T) {
	t.Parallel()
	r := rig.New(t, withHandler(worker.Each(func(context.Context, *worker.Tx, *decoded) error {
		return errors.New("x\x00" + strings.Repeat("é", 10_000))
	})), rig.Schedule(10*time.Millisecond, 30*time.Millisecond), rig.With(func(c *worker.Config) { c.RetryTopic = "{topic}.retry.{delay}" }))
	record := rig.Record(0, event{ID: "e1", Key: "a"})
	record.Timestamp = time.Now().Add(-time.Hour).Truncate(time.Millisecond)
	record.Headers = []kgo.RecordHeader{{Key: "mine", Value: []byte("1")}, {Key: "retry-count", Value: []byte("99")}}
	r.Produce(record)
	r.Start()
	r.Await(counts{Dead: 1})
	r.ReplayAll()
	letters := r.Read(r.Topic+".dlq", 2)

	for count, notice := range map[string]*kgo.Record{"1": r.Read(r.Topic+".retry.10ms", 1)[0], "2": r.Read(r.Topic+".retry.30ms", 1)[0]} {
		if got := rig.Header(notice, "retry-count"); got != count {
			t.Errorf("retry %s has retry-count %s", count, got)
		}
	}
	replay := r.Read(r.Topic+".retry.10ms", 2)[1]
	if rig.Header(replay, "reprocessed-from-dlq") != "true" || rig.Header(replay, "original-error") != rig.Header(letters[0], "error-message") ||
		rig.Header(replay, "event-id") != "e1" || rig.Header(replay, "retry-token") != "" {
		t.Errorf("the replay's record has the headers %.200q", replay.Headers)
	}
	var names []string
	for _, header := range letters[1].Headers {
		names = append(names, header.Key)
	}
	want := strings.Fields(`mine original-topic original-partition original-offset original-timestamp consumer-group event-id error-class
		error-type error-message error-stack retry-count failed-at reprocessed-from-dlq original-error reprocess-timestamp dead-letter-id`)
	if !slices.Equal(names, want) {
		t.Errorf("headers are %v, want %v", names, want)
	}
	for name, want := range map[string]string{
		"original-topic": r.Topic, "original-partition": "0", "original-offset": "0", "consumer-group": r.Config.Group,
		"event-id": "e1", "error-class": "transient", "retry-count": "2", "reprocessed-from-dlq": "",
	} {
		if got := rig.Header(letters[0], name); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
	if text := rig.Header(letters[0], "error-message"); len(text) > 2048 || len(text) < 2000 || !utf8.ValidString(text) {
		t.Errorf("error-message has %d bytes, valid: %t", len(text), utf8.ValidString(text))
	}
	if _, err := time.Parse(time.RFC3339, rig.Header(letters[0], "failed-at")); err != nil {
		t.Error(err)
	}
	if !letters[0].Timestamp.After(record.Timestamp.Add(time.Minute)) {
		t.Errorf("the dead letter is stamped %s, like its original", letters[0].Timestamp)
	}
}

func TestBytesSurviveFailureAndReplay(t *testing.T) {
	t.Parallel()
	r := rig.New(t, testdomain.New(testdomain.Each), rig.With(func(c *worker.Config) { c.Ordering = worker.OrderNone }))
	headers := []kgo.RecordHeader{
		{Key: "h", Value: nil}, {Key: "h", Value: []byte{}}, {Key: "h", Value: []byte{0, 0xff}}, {Key: "", Value: []byte("x")}, {Key: "\xff", Value: nil},
	}
	records := []*kgo.Record{
		{Key: nil, Value: nil, Headers: headers},
		{Key: []byte{}, Value: []byte{}, Headers: headers},
		{Key: []byte(strings.Repeat("\x00\xfe", 1600)), Value: []byte{0xff, 0}, Headers: headers},
	}
	r.Produce(records...)
	r.Start()
	r.Await(counts{Dead: 3})
	r.ReplayAll()
	for _, letter := range r.Read(r.Topic+".dlq", 6) {
		sent := records[rig.Header(letter, "original-offset")[0]-'0']
		got := &kgo.Record{Key: letter.Key, Value: letter.Value, Headers: letter.Headers[:len(headers)]}
		if want := (&kgo.Record{Key: sent.Key, Value: sent.Value, Headers: headers}); !reflect.DeepEqual(got, want) {
			t.Errorf("got %#v\nwant %#v", got, want)
		}
	}
}

func TestEmittedRecordsKeepOrderAndSkipFailedEvents(t *testing.T) {
	t.Parallel()
	for _, form := range testdomain.Forms {
		t.Run(string(form), func(t *testing.T) {
			t.Parallel()
			out := testenv.Name(t)
			r := rig.New(t, testdomain.New(form, out))
			events := spread(200, 2)
			for i := range events {
				events[i].Emit = out
			}
			events[198].Fail, events[199].Fail = testdomain.Permanent, testdomain.SQL
			r.Send(events...)
			r.Start()
			r.Await(counts{Applied: 198, Dead: 2})
			byKey, ids := map[string][]string{}, map[string]bool{}
			for _, record := range r.Read(out, 198) {
				byKey[string(record.Key)] = append(byKey[string(record.Key)], string(record.Value))
				ids[rig.Header(record, "event-id")] = true
			}
			for i, e := range events[:198] {
				if got := byKey[e.Key][i/2]; got != string(e.JSON()) {
					t.Fatalf("record %d of %s is %s", i/2, e.Key, got)
				}
			}
			if len(ids) != 198 {
				t.Errorf("%d distinct ids, want 198", len(ids))
			}
		})
	}
}
