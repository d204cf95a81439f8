// Package notice builds the retry and dead-letter records that announce an inbox row.
// The row is the truth: a notice that comes back is read for its token and nothing else.
package notice

import (
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"

	"example.com/onceward/store"
)

// Header names that other packages need.
const (
	TokenHeader   = "retry-token"
	OmittedHeader = "payload-omitted"
)

var ownHeaders = []string{
	"original-topic", "original-partition", "original-offset", "original-timestamp", "consumer-group", "event-id",
	"error-class", "error-type", "error-message", "error-stack", "retry-count", "failed-at",
	"reprocessed-from-dlq", "original-error", "reprocess-timestamp", "dead-letter-id", TokenHeader, OmittedHeader,
}

// IsOwn reports whether the engine writes this header on its notices.
func IsOwn(header string) bool { return slices.Contains(ownHeaders, header) }

// Origin is where an inbox row's record was read.
type Origin struct {
	Group     string
	Topic     string
	Partition int32
}

// Of is the outbox row that announces a retrying, dead or replayed inbox row on the given topic.
// A replayed row is ready to run, so its record has no token to bring back.
func Of(row *store.InboxRow, from Origin, topic string) store.InsertOutboxParams {
	h := headerList{
		keys: make([][]byte, 0, len(row.HeaderKeys)+len(ownHeaders)), values: make([][]byte, 0, len(row.HeaderKeys)+len(ownHeaders)),
		text: make([]byte, 0, 512+len(row.ErrorMessage)+len(row.ErrorStack)+len(row.OriginalError)),
	}
	for i := range min(len(row.HeaderKeys), len(row.HeaderValues)) {
		if !IsOwn(string(row.HeaderKeys[i])) {
			h.keys, h.values = append(h.keys, row.HeaderKeys[i]), append(h.values, row.HeaderValues[i])
		}
	}
	add := h.add
	number := func(key string, n int64) { add(key, strconv.FormatInt(n, 10)) }
	moment := func(key string, t *time.Time) {
		if t != nil {
			add(key, t.UTC().Format(time.RFC3339Nano))
		}
	}

	// A retry record says which retry it is; a dead letter says how many there were.
	retries, due := row.Attempts, store.AtOnce
	if row.State == store.StateDead {
		retries = max(retries-1, 0)
	}
	add("original-topic", from.Topic)
	number("original-partition", int64(from.Partition))
	number("original-offset", row.SourceOffset)
	number("original-timestamp", row.TimestampMs)
	add("consumer-group", from.Group)
	add("event-id", row.EventID)
	add("error-class", row.ErrorClass)
	add("error-type", row.ErrorType)
	add("error-message", row.ErrorMessage)
	add("error-stack", row.ErrorStack)
	number("retry-count", int64(retries))
	moment("failed-at", row.FailedAt)
	if row.ReplayedAt != nil {
		add("reprocessed-from-dlq", "true")
		add("original-error", row.OriginalError)
		moment("reprocess-timestamp", row.ReplayedAt)
	}
	switch row.State {
	case store.StateDead:
		add("dead-letter-id", row.ID.String())
	case store.StateRetrying:
		add(TokenHeader, row.Token.String())
		due = *row.DueAt
	default:
	}

	return store.InsertOutboxParams{
		DueAt: due, InboxID: &row.ID, Topic: topic, Key: row.Key, Value: row.Value, HeaderKeys: h.keys, HeaderValues: h.values,
	}
}

// headerList keeps the engine's names and values in one buffer: an incident makes notices by the million.
type headerList struct {
	keys, values [][]byte
	text         []byte
}

func (h *headerList) add(key, value string) {
	start := len(h.text)
	h.text = append(append(h.text, key...), value...)
	middle, end := start+len(key), len(h.text)
	h.keys, h.values = append(h.keys, h.text[start:middle:middle]), append(h.values, h.text[middle:end:end])
}

// Token reads the token of a retry record.
func Token(headers []store.Header) (uuid.UUID, bool) {
	for _, header := range slices.Backward(headers) {
		if header.Key == TokenHeader {
			token, err := uuid.ParseBytes(header.Value)
			return token, err == nil
		}
	}
	return uuid.Nil, false
}
