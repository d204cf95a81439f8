// Package script is what a chaos run sends: a stream of records that follows from a seed.
// The checker reads it too, so it imports nothing of the engine.
package script

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
)

// The names that a run uses in Kafka.
const (
	Group       = "chaos"
	InputTopic  = "chaos.events"
	OutputTopic = "chaos.recorded"
	DLQTopic    = "chaos.dlq"
)

// Trait is how an event behaves in the handler.
type Trait byte

// The traits.
const (
	Plain   Trait = '-'
	Flaky   Trait = 'f' // fails every other try or so, and holds its key meanwhile
	Early   Trait = 'e' // is "not yet" every other try or so, and gives up its place
	Broken  Trait = 'b' // is rejected for good, until the operator mends it
	Refused Trait = 'r' // fails its whole batch with an SQL error, until the operator mends it
	Paying  Trait = 'p' // needs a receipt from the partner
)

// NeedsMending reports whether the event becomes a dead letter that the operator must replay.
func (t Trait) NeedsMending() bool { return t == Broken || t == Refused }

// Event adds an amount to an account.
type Event struct {
	Number, Account, Amount int32
	Trait                   Trait
	// Emits: once applied, the event is published to OutputTopic.
	Emits bool
}

// ID is the event's id.
func (e Event) ID() string { return "e" + strconv.Itoa(int(e.Number)) }

// NumberOf is the inverse of Event.ID.
func NumberOf(id string) (int32, error) {
	number, err := strconv.ParseUint(strings.TrimPrefix(id, "e"), 10, 31)
	return int32(number), err
}

// Value is the event as a record's value, such as "e17 204 -35 f true".
func (e Event) Value() []byte {
	return fmt.Appendf(nil, "%s %d %d %c %t", e.ID(), e.Account, e.Amount, e.Trait, e.Emits)
}

// Parse is the inverse of Event.Value.
func Parse(value []byte) (Event, error) {
	fields := bytes.Split(value, []byte(" "))
	if len(fields) == 5 && len(fields[3]) == 1 {
		number, badNumber := NumberOf(string(fields[0]))
		account, badAccount := strconv.ParseUint(string(fields[1]), 10, 31)
		amount, badAmount := strconv.ParseInt(string(fields[2]), 10, 32)
		emits, badEmits := strconv.ParseBool(string(fields[4]))
		if badNumber == nil && badAccount == nil && badAmount == nil && badEmits == nil {
			return Event{number, int32(account), int32(amount), Trait(fields[3][0]), emits}, nil
		}
	}
	return Event{}, fmt.Errorf("%.40q is no event", value)
}
