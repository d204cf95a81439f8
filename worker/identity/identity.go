// Package identity finds an event's id where its producer puts it, and makes JSON decoders.
//
//	Decode: identity.JSON(identity.Field("event_id"), check)
//
// The form of each id is stored in processed_events, so it never changes from one release to the next.
package identity

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"example.com/onceward/worker"
)

// Envelope is what a record says of its event, apart from the payload's own fields.
type Envelope struct {
	ID, Type string
	// Subject and Time come from CloudEvents alone.
	Subject string
	Time    time.Time
	// Data is the payload, not yet decoded.
	Data []byte

	// dataOptional: the format has events with no payload.
	dataOptional bool
}

// Source reads a record's envelope. Beside an error it returns what it did find.
type Source func(record *worker.Record) (Envelope, error)

// Field takes the id from a field of a JSON value: a string, or an integer, so that 42 is "42".
// Several names are a path through nested objects.
func Field(name string, nested ...string) Source {
	path := append([]string{name}, nested...)
	return func(record *worker.Record) (Envelope, error) {
		id, err := textAt(record.Value, path)
		return Envelope{ID: id, Data: record.Value}, err
	}
}

// Header takes the id from the last header of that name. Debezium's outbox router calls it "id".
func Header(name string) Source {
	return func(record *worker.Record) (Envelope, error) {
		envelope := Envelope{ID: string(record.Header(name)), Data: record.Value}
		if envelope.ID == "" {
			return envelope, fmt.Errorf("header %q is missing or empty", name)
		}
		return envelope, nil
	}
}

// Position is for records with no id: the topic, Kafka's id for it, the partition and the offset stand in.
// A record that is read again is a duplicate, but one that its producer sends again is a new event.
func Position() Source {
	return func(record *worker.Record) (Envelope, error) {
		id := fmt.Sprintf("%s/%s/%d/%d", record.Topic, record.TopicID, record.Partition, record.Offset)
		return Envelope{ID: id, Data: record.Value}, nil
	}
}

// WithType also reads the event's type, from a Field or a Header. The type is then known even if the
// rest does not decode, as Ignoring and ONCEWARD_IGNORE_TYPES need.
func (s Source) WithType(from Source) Source {
	return func(record *worker.Record) (Envelope, error) {
		envelope, err := s(record)
		named, typeErr := from(record)
		envelope.Type = named.ID
		return envelope, cmp.Or(err, typeErr)
	}
}

// Ignoring answers worker.Ignore for these types, which then need no id and may have any payload.
// Call it on CloudEvents, or after WithType.
func (s Source) Ignoring(types ...string) Source {
	return func(record *worker.Record) (Envelope, error) {
		envelope, err := s(record)
		if envelope.Type != "" && slices.Contains(types, envelope.Type) {
			return envelope, worker.Ignore
		}
		return envelope, err
	}
}

// Key makes a Spec.Key that takes the Kafka key from a field, read as Field reads it.
func Key(name string, nested ...string) func(value []byte) []byte {
	source := Field(name, nested...)
	return func(value []byte) []byte {
		envelope, err := source(&worker.Record{Value: value})
		if err != nil {
			return nil
		}
		return []byte(envelope.ID)
	}
}
