package worker

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"example.com/onceward/store"
)

// MaxIDBytes bounds an event's id, type and aggregate id. A record with a longer one is a dead letter.
const MaxIDBytes = 512

// Header is a Kafka record header. A nil value is Kafka's null, which differs from empty.
type Header = store.Header

// Record is a Kafka record as it was read. It is kept if the event fails, so do not change it.
type Record struct {
	Topic string
	// TopicID tells a topic from an earlier one of the same name.
	TopicID   string
	Partition int32
	Offset    int64
	Timestamp time.Time
	// Key and Value are nil for Kafka's null.
	Key, Value []byte
	Headers    []Header
}

// Header returns the value of the last header with that name, or nil.
func (r *Record) Header(name string) []byte {
	for _, header := range slices.Backward(r.Headers) {
		if header.Key == name {
			return header.Value
		}
	}
	return nil
}

// Event is a decoded record.
type Event[T any] struct {
	// ID is unique to the event within the group, and the same on every copy of it.
	ID          string
	Type        string
	AggregateID string
	// Content is what makes two events with one ID the same; see Fields. Nil stands for the record's value.
	Content []byte
	// Time is when the event happened, by the event's own account. Only retention needs it.
	Time time.Time
	// Amount, in minor units, and Currency are shown to operators as the money at stake. Optional.
	Amount   int64
	Currency string
	Payload  T

	// Record is set by the engine.
	Record *Record
	item   *item
}

// Fields joins values into an Event.Content, so that no two lists give the same bytes.
func Fields(values ...string) []byte {
	size := 0
	for _, value := range values {
		size += len(value) + 2
	}
	content := make([]byte, 0, size)
	for _, value := range values {
		content = append(binary.AppendUvarint(content, uint64(len(value))), value...)
	}
	return content
}

// facts are what the engine needs to know of an event.
type facts struct {
	id, eventType, aggregateID string
	time                       time.Time
	amount                     int64
	currency                   string
}

// Cause is an event, of any type, on whose behalf a record is emitted.
type Cause interface {
	facts() facts
	content() []byte
	source() *item
	setID(id string)
}

func (e *Event[T]) facts() facts {
	return facts{e.ID, e.Type, e.AggregateID, e.Time, e.Amount, e.Currency}
}

func (e *Event[T]) content() []byte { return e.Content }

func (e *Event[T]) source() *item { return e.item }

func (e *Event[T]) setID(id string) { e.ID = id }

// check refuses what Postgres could not store as it is: cleaning an id could make two ids one.
func (f *facts) check() error {
	if err := checkName("event id", f.id, true); err != nil {
		return err
	}
	if err := checkName("event type", f.eventType, false); err != nil {
		return err
	}
	if year := f.time.Year(); year < 0 || year > 9999 {
		return fmt.Errorf("event time is in the year %d", year)
	}
	return checkName("aggregate id", f.aggregateID, false)
}

func checkName(what, name string, required bool) error {
	switch {
	case required && name == "":
		return fmt.Errorf("%s is empty", what)
	case len(name) > MaxIDBytes:
		return fmt.Errorf("%s has %d bytes; the limit is %d", what, len(name), MaxIDBytes)
	case !utf8.ValidString(name) || strings.IndexByte(name, 0) >= 0:
		return fmt.Errorf("%s holds a NUL or is not UTF-8", what)
	}
	return nil
}
