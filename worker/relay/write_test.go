package relay_test

import (
	"strings"
	"testing"

	"github.com/google/uuid"

	"example.com/onceward/worker/relay"
)

func TestWriteGivesEachRecordOneEventID(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	topic, given := r.newTopic(1, nil), []relay.Header{{Key: "event-id", Value: []byte("header")}}
	r.write(
		relay.Record{Topic: topic, EventID: "field", Headers: given}, relay.Record{Topic: topic, Headers: given},
		relay.Record{Topic: topic}, relay.Record{Topic: topic},
	)
	r.start()
	r.published(4)

	var ids []string
	for _, record := range r.read(topic) {
		if len(record.Headers) != 1 {
			t.Errorf("headers: %q", record.Headers)
		}
		ids = append(ids, header(record, "event-id"))
	}
	if ids[0] != "field" || ids[1] != "header" || uuid.Validate(ids[2]) != nil || ids[2] == ids[3] {
		t.Errorf("event ids: %q", ids)
	}
}

func TestWriteBelongsToTheCallersTransaction(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	tx, err := r.pool.Begin(t.Context())
	r.must(err)
	r.must(relay.Write(t.Context(), tx, relay.Record{Topic: "orders"}))
	r.must(tx.Rollback(t.Context()))
	r.expectRows("true", 0)
}

func TestWriteRefusesBadRecords(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for want, bad := range map[string]relay.Record{
		`"" is not a topic name`:    {},
		`"a b" is not a topic name`: {Topic: "a b"},
		`".." is not a topic name`:  {Topic: ".."},
		"up to 249":                 {Topic: strings.Repeat("a", 250)},
		"NUL":                       {Topic: "orders", Headers: []relay.Header{{Key: "a\x00b"}}},
	} {
		err := relay.Write(t.Context(), r.pool, relay.Record{Topic: "orders"}, bad)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "record 2 of 2") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	r.expectRows("true", 0)
}
