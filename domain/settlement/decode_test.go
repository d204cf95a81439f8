package settlement

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"example.com/onceward/worker"
)

const clean = `{"event_id":"77","type":"order.paid","order_id":"42","payment_id":"p1","merchant_id":"café","amount":1250,"currency":"USD"}`

// edited is the clean event with pairs of old and new text replaced.
func edited(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }

func with(members string) string { return edited("}", ","+members+"}") }

func decodeText(tb testing.TB, value string) (event, error) {
	return decode(tb.Context(), &worker.Record{Value: []byte(value)})
}

var sameAsClean = map[string]string{
	"byte order mark":   "\uFEFF" + clean,
	"white space":       " \r\n" + edited(",", ",\r\n\t", ":", " : ") + "\r\n",
	"other order":       `{"currency":"USD","amount":1250,"merchant_id":"café","payment_id":"p1","order_id":"42","type":"order.paid","event_id":"77"}`,
	"escapes":           edited("é", `\u00e9`, `"amount"`, `"\u0061mount"`),
	"unknown fields":    with(`"meta":{"amount":1,"tags":[{"type":"x"}]},"Amount":3,"":null`),
	"version":           with(`"version":1`),
	"version as text":   with(`"version":"1"`),
	"null optionals":    with(`"version":null,"occurred_at":null`),
	"camelCase":         edited("_id", "Id"),
	"lower-case money":  edited("USD", "usd"),
	"amount as text":    edited("1250", `"1250"`),
	"amount with zeros": edited("1250", `"001250"`),
	"integer ids":       edited(`"77"`, "77", `"42"`, "42"),
}

func TestDecodeReadsEverySpellingAlike(t *testing.T) {
	want := event{
		ID: "77", Type: "order.paid", AggregateID: "42", Amount: 1250, Currency: "USD",
		Payload: Movement{OrderID: "42", PaymentID: "p1", MerchantID: "café", Currency: "USD", Amount: 1250},
		// Stored digests rest on these bytes: a change needs a new ContentVersion.
		Content: []byte("\x0aorder.paid\x0242\x02p1\x05café\x041250\x03USD"),
	}
	for name, value := range sameAsClean {
		if got, err := decodeText(t, value); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestContentFollowsEachFactAndNothingElse(t *testing.T) {
	original, _ := decodeText(t, clean)
	for _, change := range [][]string{{"paid", "refunded"}, {"42", "43"}, {"p1", "p2"}, {"café", "cafe"}, {"1250", "12500"}, {"USD", "EUR"}} {
		if other, err := decodeText(t, edited(change...)); err != nil || bytes.Equal(other.Content, original.Content) {
			t.Errorf("%v left the content as it was, or failed: %v", change, err)
		}
	}
	timed, err := decodeText(t, with(`"occurredAt":"2026-03-01T09:30:00.5+07:00"`))
	if err != nil || !bytes.Equal(timed.Content, original.Content) || !timed.Time.Equal(time.Date(2026, 3, 1, 2, 30, 0, 5e8, time.UTC)) {
		t.Errorf("with a time: got %+v, %v", timed, err)
	}
}

func TestIntegerIDsKeepEveryDigit(t *testing.T) {
	for _, id := range []string{"9007199254740993", "123456789012345678901234567890", "-5"} {
		if got, err := decodeText(t, edited(`"77"`, id)); err != nil || got.ID != id {
			t.Errorf("got %q, %v; want %s", got.ID, err, id)
		}
	}
}

var long = strings.Repeat("x", 5000)

var refused = []struct{ value, names string }{
	{"", "value"},
	{" ", "JSON"},
	{"null", "JSON"},
	{"\x00\xff", "JSON"},
	{"[" + clean + "]", "JSON"},
	{`"` + edited(`"`, `\"`) + `"`, "JSON"},
	{clean[:40], "JSON"},
	{clean[:len(clean)-1], "JSON"},
	{clean + clean, "JSON"},
	{edited("}", ",}"), "JSON"},
	{with(`"deep":` + strings.Repeat("[", 20_000)), "JSON"},
	{with(`"` + long + `":nope`), "JSON"},
	{edited("café", "caf\xe9"), "merchant_id"},
	{edited("café", `\ud800 and more`), "merchant_id"},
	{with("\"note\":\"\xff\""), "UTF-8"},
	{with(`"amount":1`), `"amount" appears twice`},
	{with(`"eventId":"77"`), `"event_id" appears twice`},
	{edited(`{`, `{"orderId":null,`), `"order_id" appears twice`},
	{with(`"` + long + `":1,"` + long + `":2`), "appears twice"},
	{edited(`"event_id":"77",`, ""), "event_id is missing"},
	{edited(`"77"`, `""`), "event_id is empty"},
	{edited(`"77"`, `"7\u00007"`), "event_id holds a NUL"},
	{edited(`"77"`, "7.0"), "event_id"},
	{edited(`"77"`, "7e1"), "event_id"},
	{edited(`"77"`, `{"id":"77"}`), "event_id"},
	{edited("77", long), "event_id has 5000 bytes"},
	{edited(`"42"`, "null"), "order_id is missing"},
	{edited(`"p1"`, "true"), "payment_id"},
	{edited("café", long), "merchant_id has 5000 bytes"},
	{edited(`"amount":1250,`, ""), "amount is missing"},
	{edited("1250", "12.00"), "amount"},
	{edited("1250", "1e3"), "amount"},
	{edited("1250", `"12,50"`), "amount"},
	{edited("1250", `"+1250"`), "amount"},
	{edited("1250", "0"), "amount"},
	{edited("1250", "-1250"), "amount"},
	{edited("1250", "[1250]"), "amount"},
	{edited("1250", "9223372036854775808"), "amount"},
	{edited("USD", "EURO"), "currency"},
	{edited("USD", "ABC"), "currency"},
	{edited("USD", "uſd"), "currency"},
	{edited("USD", ""), "currency"},
	{edited(`"type":"order.paid",`, ""), "type is missing"},
	{edited("paid", "pain"), "type"},
	{edited("paid", long[:400]), "type"},
	{with(`"version":2`), "version"},
	{edited("1250", `{"units":12},"version":2`), "version"},
	{with(`"occurred_at":"yesterday"`), "occurred_at"},
	{with(`"occurred_at":1772350200`), "occurred_at"},
}

func TestDecodeNamesTheFaultBriefly(t *testing.T) {
	for _, c := range refused {
		_, err := decodeText(t, c.value)
		if err == nil || errors.Is(err, worker.Ignore) || !strings.Contains(err.Error(), c.names) || len(err.Error()) > 160 {
			t.Errorf("%.200q: got %v, want a short error with %q", c.value, err, c.names)
		}
	}
}

func TestOtherTeamsEventsNeedOnlyAType(t *testing.T) {
	for _, name := range []string{"order.created", "order.shipped", "order.delivered"} {
		if _, err := decodeText(t, `{"type":"`+name+`","amount":"n/a"}`); !errors.Is(err, worker.Ignore) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if got, err := decodeText(t, `{"amount":1.5,"type":"order.rated"}`); err == nil || got.Type != "order.rated" {
		t.Errorf("an unknown type: got %+v, %v", got, err)
	}
}

func TestKeyIsTheOrderID(t *testing.T) {
	for value, want := range map[string][]byte{
		clean: []byte("42"), `{"orderId":42}`: []byte("42"), edited("1250", "0"): []byte("42"), clean[:60]: nil, "{}": nil,
	} {
		if got := key([]byte(value)); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %q, want %q", value, got, want)
		}
	}
}

// FuzzDecode holds what is accepted against encoding/json, a reader that shares no code with ours.
func FuzzDecode(f *testing.F) {
	for _, value := range sameAsClean {
		f.Add([]byte(value))
	}
	for _, c := range refused {
		f.Add([]byte(c.value[:min(len(c.value), 300)]))
	}
	f.Fuzz(func(t *testing.T, value []byte) {
		record := &worker.Record{Value: bytes.Clone(value)}
		got, err := decode(t.Context(), record)
		if !bytes.Equal(record.Value, value) {
			t.Fatal("decoding changed the record")
		}
		if err != nil {
			if message := err.Error(); len(message) > 600 || !utf8.ValidString(message) || strings.ContainsAny(message, "\x00\n\x1b") {
				t.Fatalf("unfit message %q", message)
			}
			return
		}
		var members map[string]json.RawMessage
		if err := json.Unmarshal(bytes.TrimPrefix(value, byteOrderMark), &members); err != nil || !utf8.Valid(value) {
			t.Fatalf("accepted what is not JSON in UTF-8: %v", err)
		}
		m := got.Payload
		for f, id := range map[field]string{fieldEventID: got.ID, fieldOrderID: m.OrderID, fieldPaymentID: m.PaymentID, fieldMerchantID: m.MerchantID} {
			raw, ok := members[spellings[f][0]]
			if !ok {
				raw = members[spellings[f][1]]
			}
			var want string
			if json.Unmarshal(raw, &want) != nil {
				want = string(raw)
			}
			if id != want || id == "" || len(id) > worker.MaxIDBytes || strings.Contains(id, "\x00") {
				t.Fatalf("%s is %q from %s", f, id, raw)
			}
		}
		if m.Amount <= 0 || len(m.Currency) != 3 {
			t.Fatalf("accepted %+v", m)
		}
	})
}

func BenchmarkDecode(b *testing.B) {
	const id = "0b0e7a52-6f0c-4f6e-9d5b-3c1d8e2a7f41"
	for name, value := range map[string]string{
		"plain": edited("77", id, "42", id, "p1", id),
		"4KB":   with(`"note":"` + long[:4000] + `"`),
	} {
		b.Run(name, func(b *testing.B) {
			record := &worker.Record{Value: []byte(value)}
			b.ReportAllocs()
			b.SetBytes(int64(len(value)))
			for b.Loop() {
				if _, err := decode(b.Context(), record); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
