package identity_test

import (
	"bytes"
	"encoding/json"
	"testing"
	"unicode/utf8"

	"example.com/onceward/worker/identity"
)

// Whatever the decoder accepts, the standard library reads with the same id, and other spacing makes no other event.
func FuzzJSONDecoder(f *testing.F) {
	for _, value := range []string{
		`{"id":"e1","account":"a","amount":5,"at":"2026-01-02T03:04:05+01:00","tags":{"b":"1","a":"2"}}`,
		"\uFEFF" + `{"id":42}`, `{"id":"\u00e9\ud83d\ude00"}`, `{"id":"\ud800"}`, "{\"id\":\"\xff\"}", `{"id":"a","id":"b"}`, `null`, ``,
	} {
		f.Add([]byte(value))
	}
	decode := identity.JSON[payment](identity.Field("id"), nil)
	f.Fuzz(func(t *testing.T, value []byte) {
		event, err := decode(t.Context(), new(record(string(value))))
		if err != nil {
			return
		}
		value = bytes.TrimPrefix(value, []byte("\uFEFF"))
		var fields map[string]json.RawMessage
		if err := json.Unmarshal(value, &fields); err != nil || !utf8.Valid(value) {
			t.Fatalf("accepted what is not JSON in UTF-8: %v", err)
		}
		var id string
		if json.Unmarshal(fields["id"], &id) != nil {
			id = string(fields["id"])
		}
		if id == "" || event.ID != id {
			t.Fatalf("the id is %q, want %q", event.ID, id)
		}

		var spaced bytes.Buffer
		if err := json.Indent(&spaced, value, "", ""); err != nil {
			t.Fatal(err)
		}
		again, err := decode(t.Context(), new(record(spaced.String())))
		if err != nil || again.ID != event.ID || !bytes.Equal(again.Content, event.Content) {
			t.Fatalf("with other spacing: %q, %q, %v; want %q, %q", again.ID, again.Content, err, event.ID, event.Content)
		}
	})
}
