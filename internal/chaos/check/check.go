// Package check compares what a chaos run left behind with what it sent.
//
// It shares no logic with the engine and imports none of it. It works out what must have happened by
// reading the input topic one record after another, as the simplest consumer would.
package check

import (
	"bytes"
	"fmt"

	"example.com/onceward/internal/chaos/script"
)

// Position is a record's place in its topic.
type Position struct {
	Partition int32
	Offset    int64
}

func (p Position) String() string {
	return fmt.Sprintf("partition %d offset %d", p.Partition, p.Offset)
}

// Record is a Kafka record.
type Record struct {
	Position
	Key, Value []byte
	Headers    map[string]string
}

// Tally counts what is amiss in one area.
type Tally struct {
	Expected, Lost, Doubled, Reordered int
	// Wrong counts what should not be there at all, or has other content.
	Wrong int
	// Examples describes the first few findings.
	Examples []string
}

// Clean reports whether nothing is amiss.
func (t Tally) Clean() bool { return t.Lost+t.Doubled+t.Reordered+t.Wrong == 0 }

func (t *Tally) note(count *int, format string, args ...any) {
	const examplesPerCount = 3
	if *count++; *count <= examplesPerCount {
		t.Examples = append(t.Examples, fmt.Sprintf(format, args...))
	}
}

// Sent says what the input topic held.
type Sent struct{ Records, Events, Duplicates, Conflicts, Poison, Jammed int }

// Result is the checker's verdict.
type Result struct {
	Sent                          Sent
	Books, Letters, Outbox, Calls Tally
	// RepeatedOutputs and RepeatedCalls are allowed: each carried the id of its first copy.
	RepeatedOutputs, RepeatedCalls int
}

// Clean reports whether nothing is amiss.
func (r Result) Clean() bool {
	return r.Books.Clean() && r.Letters.Clean() && r.Outbox.Clean() && r.Calls.Clean()
}

// event is what is known of one id. There are millions, so it is small and holds no pointer.
type event struct {
	script.Event
	offset int64
	// outputID is a hash of the event-id header on its first output.
	outputID    uint64
	sent, keyed bool
	// jammed: poison is ahead of it on its key, so it must be held to the end.
	jammed                  bool
	booked, held, published bool
}

func (e *event) due() bool { return e.sent && !e.jammed }

// Checker takes the whole input first, then the evidence in any order, and last gives its Result.
type Checker struct {
	result     Result
	events     []event
	jammedKeys map[string]bool
	conflicts  map[script.Event]bool
	letters    map[Position]*letter

	bookOrder, outputOrder order
	balances               map[int32]int64
	outputOwners           map[uint64]int32
	receipts               map[int32]int64
	calls                  map[int32]Call
	callOwners             map[string]int32
}

// New makes a checker for a stream whose events are numbered below the given count.
func New(events int32) *Checker {
	return &Checker{
		events: make([]event, events), jammedKeys: map[string]bool{}, conflicts: map[script.Event]bool{},
		letters: map[Position]*letter{}, bookOrder: order{}, outputOrder: order{}, balances: map[int32]int64{},
		outputOwners: map[uint64]int32{}, receipts: map[int32]int64{}, calls: map[int32]Call{}, callOwners: map[string]int32{},
	}
}

// Input takes the next record of a partition of the input topic.
func (c *Checker) Input(record Record) error {
	sent := &c.result.Sent
	sent.Records++
	parsed, undecodable := script.Parse(record.Value)
	if undecodable != nil {
		sent.Poison++
		c.expectLetter(record, "permanent")
		c.jammedKeys[string(record.Key)] = true
		return nil
	}
	if int(parsed.Number) >= len(c.events) {
		return fmt.Errorf("the input topic holds %s, which was never sent", parsed.ID())
	}
	switch first := &c.events[parsed.Number]; {
	case !first.sent:
		keyed := record.Key != nil
		*first = event{Event: parsed, offset: record.Offset, sent: true, keyed: keyed, jammed: keyed && c.jammedKeys[string(record.Key)]}
		sent.Events++
		if first.jammed {
			sent.Jammed++
		}
	case first.Event == parsed || c.conflicts[parsed]:
		sent.Duplicates++
	default:
		sent.Conflicts++
		c.conflicts[parsed] = true
		c.expectLetter(record, "conflict")
	}
	return nil
}

// Result counts what never turned up, and gives the verdict. Call it once.
func (c *Checker) Result() Result {
	c.closeBooks()
	c.closeLetters()
	c.closeOutbox()
	c.closeCalls()
	return c.result
}

// find returns nil for an event that was never sent.
func (c *Checker) find(number int32) *event {
	if number < 0 || int(number) >= len(c.events) || !c.events[number].sent {
		return nil
	}
	return &c.events[number]
}

// order holds, for each account, the latest offset seen so far.
type order map[int32]int64

// overtaken notes an event, and reports whether a later one of its key came before it.
func (o order) overtaken(e *event) bool {
	if !e.keyed {
		return false
	}
	latest := o[e.Account]
	o[e.Account] = max(latest, e.offset)
	// An event that is "not yet" may be passed, but may not itself pass another.
	return e.offset < latest && e.Trait != script.Early
}

// sameBytes tells null from empty.
func sameBytes(a, b []byte) bool { return bytes.Equal(a, b) && (a == nil) == (b == nil) }
