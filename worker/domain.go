package worker

import (
	"context"
	"io/fs"

	"example.com/onceward/store"
)

// DB is what sqlc's generated New takes.
type DB = store.DBTX

// Domain is what a fork writes: how to read its events and what they do to its tables.
type Domain[T any] struct {
	Spec
	// Decode turns a record into an event. It must give the same answer for the same record.
	// A plain error makes the record a dead letter; see Ignore, Transient and Unavailable for the rest.
	// Return the event's ID and Type beside an error if they are known: ONCEWARD_IGNORE_TYPES goes by Type.
	Decode func(ctx context.Context, record *Record) (Event[T], error)
	// Apply writes events to the database. Make it with Each, Waves or Runs.
	Apply Handler[T]
	// Partners are called, outside any transaction, for the events that need them. Optional.
	Partners []AnyPartner[T]
}

// Spec is the part of a domain that does not depend on its event type.
type Spec struct {
	// Name is the default consumer group and names the domain's line of migrations: lower-case letters, digits and _.
	Name string
	// Topic is the default topic to read.
	Topic string
	// Migrations holds the domain's goose files at its root.
	Migrations fs.FS
	// ContentVersion must rise when a release changes what goes into Event.Content.
	// A copy of an event claimed under another version is a duplicate, never a conflict.
	ContentVersion int16

	// Key picks the Kafka key for a line given to `send`. Nil means no key. Optional.
	Key func(value []byte) []byte
	// Checks test the domain's own rules for `verify`, on a read-only snapshot. Optional.
	Checks func(ctx context.Context, db DB) ([]Check, error)
	// Samples are events in JSON Lines, for the demo and for workertest. Optional.
	Samples []byte
	// Settings become flags and variables beside the engine's. Optional.
	Settings []Setting
	// Prepare runs once the settings are read, maybe more than once. It checks them, and names the
	// topics that the domain adds. Optional.
	Prepare func(Config) (OwnTopics, error)
}

// Check is the result of testing one rule. Fault says what is wrong, and is empty if the rule holds.
type Check struct {
	Name  string `json:"name"`
	Fault string `json:"fault,omitempty"`
}

// Setting is a domain's own setting. The name payout-url gives --payout-url and ONCEWARD_PAYOUT_URL.
type Setting struct {
	Name, Help string
	Value      *string
}

// OwnTopics are topics that a domain publishes to, or reads besides ONCEWARD_TOPICS. `setup` creates them.
type OwnTopics struct {
	Emits, Reads []string
}

// Service is a Domain of any event type.
type Service interface {
	// Describe returns the domain's Spec.
	Describe() Spec
	decode(ctx context.Context, it *item) error
	apply(ctx context.Context, run *handlerRun) error
	form() handlerForm
	partners() []partnerSpec
}

// Describe returns the domain's Spec.
func (d Domain[T]) Describe() Spec { return d.Spec }

func (d Domain[T]) form() handlerForm { return d.Apply.form }

func (d Domain[T]) decode(ctx context.Context, it *item) error {
	event, err := d.Decode(ctx, &it.record)
	event.Record, event.item = &it.record, it
	it.event = &event
	for _, partner := range d.Partners {
		if err == nil && it.partner == "" && partner.needs(&event) {
			it.partner = partner.spec().name
		}
	}
	return err
}

func (d Domain[T]) partners() []partnerSpec {
	var specs []partnerSpec
	for _, partner := range d.Partners {
		if spec := partner.spec(); !spec.disabled {
			specs = append(specs, spec)
		}
	}
	return specs
}

func (d Domain[T]) apply(ctx context.Context, run *handlerRun) error {
	return d.Apply.run(ctx, run.tx, &Batch[T]{run: run})
}
