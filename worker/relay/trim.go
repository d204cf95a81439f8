package relay

import (
	"slices"

	"example.com/onceward/store"
	"example.com/onceward/worker/internal/notice"
)

// shortHeaderBytes leaves tokens, topic names and times whole.
const shortHeaderBytes = 512

// trims shrink a notice step by step until Kafka takes it. Its inbox row keeps the whole record.
var trims = []func(*store.DueOutboxRowsRow){omitValue, omitOriginalHeaders, omitKey, shortenErrors}

func omitValue(r *store.DueOutboxRowsRow) {
	r.Value = nil
	r.HeaderKeys = append(r.HeaderKeys, []byte(notice.OmittedHeader))
	r.HeaderValues = append(r.HeaderValues, []byte("true"))
}

func omitOriginalHeaders(r *store.DueOutboxRowsRow) {
	r.HeaderKeys, r.HeaderValues = store.SplitHeaders(slices.DeleteFunc(store.JoinHeaders(r.HeaderKeys, r.HeaderValues),
		func(h store.Header) bool { return !notice.IsOwn(h.Key) }))
}

func omitKey(r *store.DueOutboxRowsRow) { r.Key = nil }

func shortenErrors(r *store.DueOutboxRowsRow) {
	for i, value := range r.HeaderValues {
		if len(value) > shortHeaderBytes {
			r.HeaderValues[i] = []byte(store.Text(string(value), shortHeaderBytes))
		}
	}
}
