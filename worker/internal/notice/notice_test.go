package notice_test

import (
	"bytes"
	"reflect"
	"slices"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"

	"example.com/onceward/store"
	"example.com/onceward/worker/internal/notice"
)

// headersOf reads lines of name=value. A line with no = has a null value.
func headersOf(text []byte) []store.Header {
	var headers []store.Header
	for line := range bytes.SplitSeq(text, []byte("\n")) {
		name, value, _ := bytes.Cut(line, []byte("="))
		headers = append(headers, store.Header{Key: string(name), Value: value})
	}
	return headers
}

var token = uuid.MustParse("0190a6e2-1111-4222-8333-444455556666")

var seeds = []string{
	"", "a=1\na=\na\n=\xff\x00", "retry-token", "retry-token=", "retry-token=" + token.String(), "Retry-Token=" + token.String(),
	"retry-token=" + token.String() + "\nretry-token=x", "retry-token=urn:uuid:" + token.String(), "retry-count=9\nmine=1\nevent-id=e",
}

func FuzzToken(f *testing.F) {
	for _, seed := range seeds {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		headers := headersOf(text)
		var last []byte
		for _, header := range headers {
			if header.Key == "retry-token" {
				last = header.Value
			}
		}
		digits := func(b []byte) []byte { return bytes.ReplaceAll(bytes.ToLower(b), []byte("-"), nil) }
		if got, ok := notice.Token(headers); ok && !bytes.Contains(digits(last), digits([]byte(got.String()))) {
			t.Fatalf("read %s from %q", got, last)
		}
		if got, ok := notice.Token(append(headers, store.Header{Key: "retry-token", Value: []byte(token.String())})); !ok || got != token {
			t.Fatalf("earlier headers hid the token: %s, %t", got, ok)
		}
	})
}

func FuzzNoticeKeepsTheirHeadersAndReplacesOurs(f *testing.F) {
	for i, seed := range seeds {
		f.Add([]byte(seed), "bad \xff\x00 €", i%2 == 0)
	}
	f.Fuzz(func(t *testing.T, text []byte, failure string, dead bool) {
		now := time.Unix(1_700_000_000, 0)
		row := store.InboxRow{
			State: store.StateRetrying, Token: &token, DueAt: &now, FailedAt: &now, ReplayedAt: &now, ErrorMessage: store.Text(failure, 8),
		}
		if dead {
			row.State = store.StateDead
		}
		announce := func(headers []store.Header) []store.Header {
			row.HeaderKeys, row.HeaderValues = store.SplitHeaders(headers)
			out := notice.Of(&row, notice.Origin{Group: "g", Topic: "t"}, "t.retry")
			return store.JoinHeaders(out.HeaderKeys, out.HeaderValues)
		}
		got := announce(headersOf(text))
		theirs := slices.DeleteFunc(headersOf(text), func(h store.Header) bool { return notice.IsOwn(h.Key) })
		if !reflect.DeepEqual(got[:len(theirs)], theirs) {
			t.Fatalf("%q became %q", theirs, got)
		}
		for _, header := range got[len(theirs):] {
			if !notice.IsOwn(header.Key) || !utf8.Valid(header.Value) || bytes.IndexByte(header.Value, 0) >= 0 {
				t.Fatalf("added %q", header)
			}
		}
		if again := announce(got); !reflect.DeepEqual(again, got) {
			t.Fatalf("headers stack: %q became %q", got, again)
		}
		if read, ok := notice.Token(got); ok == dead || (ok && read != token) {
			t.Fatalf("a notice of state %s gives token %s, %t", row.State, read, ok)
		}
	})
}
