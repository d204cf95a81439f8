package relay

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/google/uuid"

	"example.com/onceward/store"
	"example.com/onceward/worker/kafkaconf"
)

const eventIDHeader = "event-id"

// Header is a Kafka record header. A nil value is Kafka's null, which differs from empty.
type Header = store.Header

// Record is a record for Kafka. A nil key or value is Kafka's null, and records with a nil key keep no order.
type Record struct {
	Topic      string
	Key, Value []byte
	Headers    []Header
	// EventID becomes the one event-id header, by which a receiver drops repeats.
	// If empty, it is the event-id among Headers, or else a fresh UUID.
	EventID string
}

// Write adds records to the outbox in the caller's transaction: a relay publishes them if it commits.
// If one of them is bad, none is written and the transaction stays usable.
//
// A key's records go out in the order written. Between transactions that overlap, that holds only
// if each takes a lock first, as updating the row that the key stands for does.
func Write(ctx context.Context, tx store.DBTX, records ...Record) error {
	if len(records) == 0 {
		return nil
	}
	rows := make([]store.InsertOutboxParams, len(records))
	for i, record := range records {
		var err error
		if rows[i], err = record.outboxRow(); err != nil {
			return fmt.Errorf("outbox record %d of %d: %w", i+1, len(records), err)
		}
	}
	if _, err := store.New(tx).InsertOutbox(ctx, rows); err != nil {
		return fmt.Errorf("writing to the outbox: %w", err)
	}
	return nil
}

func (r Record) outboxRow() (store.InsertOutboxParams, error) {
	if err := kafkaconf.CheckTopic(r.Topic); err != nil {
		return store.InsertOutboxParams{}, err
	}
	id, headers := r.EventID, make([]Header, 0, len(r.Headers)+1)
	for _, header := range r.Headers {
		switch {
		case strings.ContainsRune(header.Key, 0):
			return store.InsertOutboxParams{}, errors.New("a header's name holds a NUL, where the Kafka client would cut it")
		case header.Key != eventIDHeader:
			headers = append(headers, header)
		case r.EventID == "":
			id = string(header.Value)
		}
	}
	if id == "" {
		id = uuid.NewString()
	}
	keys, values := store.SplitHeaders(append(headers, Header{Key: eventIDHeader, Value: []byte(id)}))
	return store.InsertOutboxParams{
		DueAt: store.AtOnce, Topic: r.Topic, Key: r.Key, Value: r.Value, HeaderKeys: keys, HeaderValues: values,
	}, nil
}
