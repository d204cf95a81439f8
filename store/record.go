package store

import (
	"strings"
	"time"
	"unicode/utf8"
)

// AtOnce is the due time of an outbox row that has no delay.
var AtOnce = time.Unix(0, 0)

// Header is a Kafka record header. A nil value is Kafka's null, which differs from empty.
type Header struct {
	Key   string
	Value []byte
}

// SplitHeaders turns headers into the two parallel arrays that the tables store.
func SplitHeaders(headers []Header) (keys, values [][]byte) {
	both := make([][]byte, 2*len(headers))
	keys, values = both[:len(headers):len(headers)], both[len(headers):]
	for i, header := range headers {
		keys[i], values[i] = append([]byte{}, header.Key...), header.Value
	}
	return keys, values
}

// JoinHeaders undoes SplitHeaders.
func JoinHeaders(keys, values [][]byte) []Header {
	headers := make([]Header, min(len(keys), len(values)))
	for i := range headers {
		headers[i] = Header{Key: string(keys[i]), Value: values[i]}
	}
	return headers
}

// Text makes any string fit a text column: valid UTF-8, no NUL, at most limit bytes, cut between characters.
func Text(s string, limit int) string {
	s = strings.ReplaceAll(strings.ToValidUTF8(s, "\uFFFD"), "\x00", "\uFFFD")
	if len(s) <= limit {
		return s
	}
	for limit > 0 && !utf8.RuneStart(s[limit]) {
		limit--
	}
	return s[:limit]
}
