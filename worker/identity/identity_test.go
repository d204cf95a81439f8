package identity_test

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"example.com/onceward/internal/testdomain"
	"example.com/onceward/worker"
	"example.com/onceward/worker/identity"
	"example.com/onceward/worker/workertest"
)

type payment struct {
	Account string            `json:"account"`
	Amount  int64             `json:"amount"`
	At      time.Time         `json:"at"`
	Tags    map[string]string `json:"tags"`
}

// record takes headers as names and values in turn.
func record(value string, headers ...string) worker.Record {
	r := worker.Record{Value: []byte(value)}
	for i := 0; i < len(headers); i += 2 {
		r.Headers = append(r.Headers, worker.Header{Key: headers[i], Value: []byte(headers[i+1])})
	}
	return r
}

func binary(source, id, data string, more ...string) worker.Record {
	return record(data, append([]string{"ce_specversion", "1.0", "ce_source", source, "ce_id", id, "ce_type", "paid"}, more...)...)
}

func structured(members string) worker.Record {
	return record(`{"specversion":"1.0","source":"/shop","id":"1","type":"paid",`+members+`}`,
		"content-type", "Application/CloudEvents+JSON; charset=utf-8")
}

func decode(t *testing.T, source identity.Source, r worker.Record) (worker.Event[payment], error) {
	return identity.JSON[payment](source, nil)(t.Context(), &r)
}

func domainWith(source identity.Source) worker.Domain[payment] {
	return worker.Domain[payment]{
		Spec:   testdomain.New(testdomain.Each).Spec,
		Decode: identity.JSON[payment](source, nil),
		Apply: worker.Each(func(ctx context.Context, tx *worker.Tx, e *worker.Event[payment]) error {
			_, err := tx.Exec(ctx, "INSERT INTO effects (event_id, key, seq, amount) VALUES ($1, '', 0, $2)", e.ID, e.Payload.Amount)
			return err
		}),
	}
}

func TestEachSourceTellsCopiesFromNewEvents(t *testing.T) {
	t.Parallel()
	const five, six = `{"amount":5}`, `{"amount":6}`
	for name, c := range map[string]struct {
		source                       identity.Source
		first, same, conflict, other worker.Record
		rows                         []string
	}{
		"field": {
			identity.Field("meta", "id"), record(`{"meta":{"id":"42"},"amount":5}`), record(`{"amount":5, "meta":{"id":42,"try":2}}`),
			record(`{"meta":{"id":42},"amount":6}`), record(`{"meta":{"id":43},"amount":5}`), []string{"42 5", "43 5"},
		},
		"header": {
			identity.Header("id"), record(five, "id", "a"), record(five, "id", "forwarded", "id", "a"),
			record(six, "id", "a"), record(five, "id", "b"), []string{"a 5", "b 5"},
		},
		"CloudEvents": {
			identity.CloudEvents(), binary("/shop", "1", five), structured(`"data":{"amount":5}`),
			structured(`"data":{"amount":6}`), binary("/till", "1", five), []string{"/shop 1 5", "/till 1 5"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := workertest.Start(t, domainWith(c.source))
			want := []workertest.State{workertest.Applied, workertest.Duplicate, workertest.DeadLetter, workertest.Applied, workertest.DeadLetter}
			for i, r := range []worker.Record{c.first, c.same, c.conflict, c.other, record(five)} {
				if got := w.HandleRecord(r); got.State != want[i] {
					t.Errorf("record %d: got %+v, want %s", i, got, want[i])
				}
			}
			w.ExpectRows("SELECT event_id, amount FROM effects ORDER BY n", c.rows...)
		})
	}
}

func TestPositionAppliesEachRecordOnce(t *testing.T) {
	t.Parallel()
	same := record(`{"amount":5}`)
	w := workertest.Start(t, domainWith(identity.Position()))
	w.HandleRecord(same)
	w.HandleRecord(same)
	w.ExpectRows("SELECT replace(event_id, topic_id, 'ID') FROM effects, onceward_partitions WHERE NOT is_retry ORDER BY n",
		"test.events/ID/0/0", "test.events/ID/0/1")

	workertest.Run(t, func() worker.Domain[payment] { return domainWith(identity.Position()) },
		workertest.Records(same, same, same), workertest.ByPosition(), workertest.Without("effects.n"))
}

func TestContentIsTheMeaningOfThePayload(t *testing.T) {
	content := func(value string) []byte {
		e, err := decode(t, identity.Header("id").WithType(identity.Field("type")), record(value, "id", "1"))
		if err != nil {
			t.Fatal(value, err)
		}
		return e.Content
	}
	const original = `{"type":"t","account":"é","amount":9007199254740992,"at":"2026-01-01T12:00:00Z","tags":{"a":"1","b":"2"}}`
	const respelt = "\uFEFF" + ` { "tags": {"b":"2","a":"1"}, "at": "2026-01-01T13:00:00.0+01:00", "trace": [1],
		"amount": 9007199254740992, "account": "\u00e9", "type": "t" } `
	if !bytes.Equal(content(original), content(respelt)) {
		t.Errorf("%s differs from %s", content(original), content(respelt))
	}
	for from, to := range map[string]string{"0992": "0993", `"t"`: `"u"`, "é": "e", "12:00": "12:01", `"2"`: `"3"`} {
		if changed := strings.Replace(original, from, to, 1); bytes.Equal(content(original), content(changed)) {
			t.Errorf("%s has the same content", changed)
		}
	}
}

// Digests of content are stored, so its form must outlast upgrades of the JSON library and edits to the struct.
func TestContentKeepsItsForm(t *testing.T) {
	got, err := identity.Content(struct {
		Z     string  `json:"z"`
		Added string  `json:"added"`
		A     float64 `json:"a"`
	}{Z: "<é\n", A: 1.50})
	if want := `{"a":1.5,"z":"<é\n"}`; err != nil || string(got) != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}

func TestBadRecordsAreExplained(t *testing.T) {
	field, cloud := identity.Field("id"), identity.CloudEvents()
	for _, c := range []struct {
		source identity.Source
		record worker.Record
		want   string
	}{
		{field, worker.Record{}, "has no value"},
		{field, record(`null`), "is null"},
		{field, record(`[1]`), "not a JSON object"},
		{field, record(`{"id":"1"`), "invalid JSON at byte"},
		{field, record(`{"id":"1"} {}`), "invalid JSON at byte"},
		{field, record("{\"id\":\"1\",\"unread\":\"\xff\"}"), "invalid UTF-8"},
		{field, record(`{"id":"\ud800"}`), "invalid JSON"},
		{field, record(`{"id":"1","\u0069d":"2"}`), `"id" appears twice`},
		{field, record(`{"id":"1","unread":{"a":1,"a":2}}`), `"unread.a" appears twice`},
		{field, record(`{"ID":"1"}`), `"id" is missing`},
		{field, record(`{"id":""}`), `"id" is missing or empty`},
		{field, record(`{"id":1.0}`), "not a string or an integer"},
		{field, record(`{"id":"1","amount":"5"}`), `"amount" does not fit int64`},
		{field, record(`{"id":"1","amount":9223372036854775808}`), `"amount" does not fit int64`},
		{identity.Field("meta", "id"), record(`{"meta":7}`), `"meta.id" is missing`},
		{field.WithType(identity.Header("eventType")), record(`{"id":"1"}`), `header "eventType" is missing`},
		{identity.Header("id"), record(``, "id", "1"), "has no value"},
		{identity.Header("id"), record(` null`, "id", "1"), "is null"},
		{cloud, record(`{"id":"1"}`), `"specversion" is missing`},
		{cloud, binary("", "1", `{}`), `"source" is missing`},
		{cloud, binary("/shop", "1", `{}`, "ce_specversion", "0.3"), "is not 1.0"},
		{cloud, binary("/shop", "1", `{}`, "ce_time", "noon"), "not RFC 3339"},
		{cloud, record(`[]`, "content-type", "application/cloudevents-batch+json"), "not supported"},
		{cloud, structured(`"data":{},"data_base64":"e30="`), "both data and data_base64"},
	} {
		if _, err := decode(t, c.source, c.record); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q %q: got %v, want %q", c.record.Value, c.record.Headers, err, c.want)
		}
	}
}

func TestTypeIsKnownWhenTheRestDoesNotDecode(t *testing.T) {
	source, foreign := identity.Field("id").WithType(identity.Field("type")), record(`{"amount":"lots","type":"noise"}`)
	if e, err := decode(t, source, foreign); err == nil || errors.Is(err, worker.Ignore) || e.Type != "noise" {
		t.Errorf("got type %q and %v", e.Type, err)
	}
	if _, err := decode(t, source.Ignoring("noise"), foreign); !errors.Is(err, worker.Ignore) {
		t.Errorf("got %v, want Ignore", err)
	}
}

func TestCloudEventsModesAgree(t *testing.T) {
	const attributes = `"subject":"a1","time":"2026-01-01T12:00:00Z",`
	want, err := decode(t, identity.CloudEvents(), binary("/shop", "1", `{"amount":5}`, "ce_subject", "a1", "ce_time", "2026-01-01T12:00:00Z"))
	if err != nil || want.Type != "paid" || want.AggregateID != "a1" || want.Time.Hour() != 12 || want.Payload.Amount != 5 {
		t.Fatalf("got %+v, %v", want, err)
	}
	plain := structured(attributes + `"data":{"amount":5}`)
	for _, r := range []worker.Record{plain, {Value: plain.Value}, structured(attributes + `"data_base64":"eyJhbW91bnQiOjV9"`)} {
		got, err := decode(t, identity.CloudEvents(), r)
		if err != nil || got.ID != want.ID || !got.Time.Equal(want.Time) || !bytes.Equal(got.Content, want.Content) {
			t.Errorf("%s: got %+v, %v", r.Value, got, err)
		}
	}
	if _, err := decode(t, identity.CloudEvents(), structured(`"data":null`)); err != nil {
		t.Error("an event with no data:", err)
	}
}

func TestCloudEventsIDsDoNotCollide(t *testing.T) {
	ids := map[string]bool{}
	pairs := [][2]string{{"a b", "c"}, {"a", "b c"}, {"a%20b", "c"}}
	for _, pair := range pairs {
		e, _ := decode(t, identity.CloudEvents(), binary(pair[0], pair[1], `{}`))
		ids[e.ID] = true
	}
	if len(ids) != len(pairs) {
		t.Errorf("%q give %v", pairs, ids)
	}
}

func TestKeyIsNilWithoutTheField(t *testing.T) {
	key := identity.Key("data", "account")
	if found, missing := key([]byte(`{"data":{"account":7}}`)), key([]byte(`<html>`)); string(found) != "7" || missing != nil {
		t.Errorf("got %q and %q", found, missing)
	}
}
