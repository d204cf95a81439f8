package check

import (
	"bytes"
	"strconv"

	"example.com/onceward/internal/chaos/script"
)

// letter is a dead letter that must exist at the end: poison, or the first copy of a conflict.
type letter struct {
	class            string
	key, value       []byte
	found, announced bool
}

func (l *letter) matches(record Record, class string) bool {
	return l.class == class && sameBytes(l.key, record.Key) && sameBytes(l.value, record.Value)
}

func (c *Checker) expectLetter(record Record, class string) {
	c.letters[record.Position] = &letter{class: class, key: bytes.Clone(record.Key), value: bytes.Clone(record.Value)}
}

// Parked takes an open row of the engine's inbox.
func (c *Checker) Parked(record Record, state, class string) {
	t, want := &c.result.Letters, c.letters[record.Position]
	e := c.original(record.Value)
	switch {
	case state == "held" && e != nil && e.jammed && !e.held:
		e.held = true
	case state != "dead" || want == nil:
		t.note(&t.Wrong, "%q, at %s, ended up %s (class %q)", record.Value, record.Position, state, class)
	case want.found:
		t.note(&t.Doubled, "%s has another dead letter", record.Position)
	default:
		want.found = true
		if !want.matches(record, class) {
			t.note(&t.Wrong, "the dead letter of %s is %s %q, not %s %q", record.Position, class, record.Value, want.class, want.value)
		}
	}
}

// Notice takes a record of the dead-letter topic. It shows even those letters that were replayed since.
func (c *Checker) Notice(record Record) {
	t, class := &c.result.Letters, record.Headers["error-class"]
	partition, badPartition := strconv.ParseInt(record.Headers["original-partition"], 10, 32)
	offset, badOffset := strconv.ParseInt(record.Headers["original-offset"], 10, 64)
	want, e := c.letters[Position{int32(partition), offset}], c.original(record.Value)
	switch {
	case badPartition != nil || badOffset != nil:
		t.note(&t.Wrong, "the notice at %s does not say where its record was read", record.Position)
	case want != nil && want.matches(record, class):
		want.announced = true
	case e == nil || !e.Trait.NeedsMending() || class != "permanent":
		t.note(&t.Wrong, "%q was announced as a dead letter, class %s: %s", record.Value, class, record.Headers["error-message"])
	}
}

// original finds the event that was first sent with this very value, or returns nil.
func (c *Checker) original(value []byte) *event {
	parsed, err := script.Parse(value)
	if e := c.find(parsed.Number); err == nil && e != nil && e.Event == parsed {
		return e
	}
	return nil
}

func (c *Checker) closeLetters() {
	t := &c.result.Letters
	t.Expected = len(c.letters)
	for position, want := range c.letters {
		switch {
		case !want.found:
			t.note(&t.Lost, "%q, at %s, is no dead letter", want.value, position)
		case !want.announced:
			t.note(&t.Lost, "the dead letter of %s is not on the dead-letter topic", position)
		}
	}
}
