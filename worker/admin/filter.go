package admin

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/onceward/store"
	"example.com/onceward/worker"
)

// LetterScope says which rows of the inbox are meant.
type LetterScope string

// The scopes.
const (
	ScopeOpen     LetterScope = ""       // open dead letters
	ScopeClosed   LetterScope = "closed" // dead letters that were applied, discarded or otherwise closed
	ScopeRetrying LetterScope = "retrying"
)

// Filter narrows a scope down. The zero value matches every open dead letter.
type Filter struct {
	Scope LetterScope
	// Cause is a Cause.ID. Error is any part of the message, in any case.
	Cause, Class, Error, EventType, Topic string
	Partition                             *int32
	// The offsets are inclusive.
	FromOffset, ToOffset *int64
	Key                  *string
	// Since, inclusive, and Until, exclusive, bound the time of the last failure.
	Since, Until time.Time
	// Edit is pending for letters whose edit awaits approval, or any for those and all with an edit in force.
	Edit string
}

// FilterField is a term of a filter, as a flag or a form names it. The word in backquotes names its value.
type FilterField struct{ Name, Help string }

// FilterFields are the terms that ParseFilter asks for.
var FilterFields = []FilterField{
	{"cause", "only the cause with this `id` in the summary"},
	{"class", "only this `class`: transient, permanent, bug or conflict"},
	{"error", "only errors that contain this `text`, in any case"},
	{"type", "only this event `type`"},
	{"topic", "only records of this `topic`"},
	{"partition", "only records of the partition with this `number`"},
	{"offset", "only this `range` of offsets: 17, 10-20, 10- or -20"},
	{"key", "only records with this Kafka `key`"},
	{"since", "only those that last failed at or after this `time`: 2026-01-31T09:00:00Z, 2026-01-31, or 15m or 2d ago"},
	{"until", "only those that last failed before this `time`"},
	{"edit", "only those with an edit in this `state`: pending or any"},
}

var classes = []worker.Class{worker.ClassTransient, worker.ClassPermanent, worker.ClassBug, worker.ClassConflict}

// ParseFilter reads the FilterFields. An empty one is unset.
func ParseFilter(get func(name string) string) (Filter, error) {
	word := func(name string) string { return strings.TrimSpace(get(name)) }
	f := Filter{Cause: word("cause"), Class: strings.ToLower(word("class")), Error: get("error"), EventType: word("type"), Topic: word("topic")}
	f.Edit = strings.ToLower(word("edit"))
	if key := get("key"); key != "" {
		f.Key = &key
	}
	// Taking blanks for no term at all would widen an action.
	for _, field := range FilterFields {
		if field.Name != "key" && field.Name != "error" && get(field.Name) != "" && word(field.Name) == "" {
			return Filter{}, inputErrorf("%s: it is blank", field.Name)
		}
	}
	for _, term := range []struct {
		name  string
		parse func(string) error
	}{
		{"cause", func(text string) error { _, err := parseCause(text); return err }},
		{"class", func(string) error {
			if !slices.Contains(classes, worker.Class(f.Class)) {
				return fmt.Errorf("expected one of %v", classes)
			}
			return nil
		}},
		{"partition", func(text string) error {
			number, err := strconv.ParseUint(text, 10, 31)
			if f.Partition = new(int32(number)); err != nil {
				return errors.New("expected a number")
			}
			return nil
		}},
		{"edit", func(string) error {
			if f.Edit != "pending" && f.Edit != "any" {
				return errors.New("expected pending or any")
			}
			return nil
		}},
		{"offset", f.parseOffsets},
		{"since", func(text string) (err error) { f.Since, err = ParseTime(text); return err }},
		{"until", func(text string) (err error) { f.Until, err = ParseTime(text); return err }},
	} {
		if text := word(term.name); text != "" {
			if err := term.parse(text); err != nil {
				return Filter{}, inputErrorf("%s: %v", term.name, err)
			}
		}
	}
	if !f.Until.IsZero() && !f.Since.Before(f.Until) {
		return Filter{}, InputError("since must be earlier than until")
	}
	return f, nil
}

func (f *Filter) parseOffsets(text string) error {
	from, to, isRange := strings.Cut(text, "-")
	if !isRange {
		to = from
	}
	valid := text != "-"
	bound := func(digits string) *int64 {
		if digits == "" {
			return nil
		}
		n, err := strconv.ParseUint(digits, 10, 63)
		valid = valid && err == nil
		return new(int64(n))
	}
	if f.FromOffset, f.ToOffset = bound(from), bound(to); !valid || (from != "" && to != "" && *f.FromOffset > *f.ToOffset) {
		return errors.New("expected 17, 10-20, 10- or -20")
	}
	return nil
}

// ParseDuration is time.ParseDuration that also takes whole days, such as 30d.
func ParseDuration(text string) (time.Duration, error) {
	if count, isDays := strings.CutSuffix(text, "d"); isDays {
		days, err := strconv.ParseUint(count, 10, 16)
		return time.Duration(days) * 24 * time.Hour, err
	}
	return time.ParseDuration(text)
}

// ParseTime reads an RFC 3339 time, a date, which is midnight UTC, or a duration, which is that long ago.
func ParseTime(text string) (time.Time, error) {
	if ago, err := ParseDuration(strings.TrimSuffix(text, " ago")); err == nil && ago >= 0 {
		return time.Now().Add(-ago), nil
	}
	if position, err := ParsePosition(text); err == nil && position.kind == atTime {
		return position.time, nil
	}
	return time.Time{}, InputError("expected a time with its zone, such as 2026-01-31T09:00:00Z, a date, or an age such as 15m or 2d")
}

func causeID(cause int64) string { return fmt.Sprintf("%012x", cause) }

func parseCause(id string) (int64, error) {
	cause, err := strconv.ParseUint(id, 16, 48)
	if err != nil || len(id) != len(causeID(0)) {
		return 0, InputError("expected the 12 hex digits that the summary gives a cause")
	}
	return int64(cause), nil
}

// IsZero reports whether the filter matches its whole scope.
func (f Filter) IsZero() bool { return f.String() == "" }

// String lists the terms that are set.
func (f Filter) String() string {
	terms := map[string]string{"cause": f.Cause, "class": f.Class, "type": f.EventType, "topic": f.Topic, "edit": f.Edit}
	if f.Error != "" {
		terms["error"] = strconv.Quote(f.Error)
	}
	if f.Key != nil {
		terms["key"] = strconv.Quote(*f.Key)
	}
	if f.Partition != nil {
		terms["partition"] = fmt.Sprint(*f.Partition)
	}
	if f.FromOffset != nil || f.ToOffset != nil {
		terms["offset"] = digitsOf(f.FromOffset) + "-" + digitsOf(f.ToOffset)
	}
	for name, t := range map[string]time.Time{"since": f.Since, "until": f.Until} {
		if !t.IsZero() {
			terms[name] = t.UTC().Format(time.RFC3339)
		}
	}
	var set []string
	for _, field := range FilterFields {
		if value := terms[field.Name]; value != "" {
			set = append(set, field.Name+"="+value)
		}
	}
	return strings.Join(set, " ")
}

func digitsOf(n *int64) string {
	if n == nil {
		return ""
	}
	return strconv.FormatInt(*n, 10)
}

// terms are the last argument of the SQL function onceward_matches.
type terms struct {
	Group       int16       `json:"group"`
	Scope       LetterScope `json:"scope"`
	ByPartition bool        `json:"by_partition,omitempty"`
	Cause       *int64      `json:"cause,omitempty"`
	Class       string      `json:"class,omitempty"`
	Error       string      `json:"error,omitempty"`
	Type        string      `json:"type,omitempty"`
	Edit        string      `json:"edit,omitempty"`
	Generation  *int32      `json:"generation,omitempty"`
	FirstOffset *int64      `json:"first_offset,omitempty"`
	LastOffset  *int64      `json:"last_offset,omitempty"`
	Key         []byte      `json:"key,omitzero"`
	KeyHash     int64       `json:"key_hash"`
	Since       *float64    `json:"since,omitempty"`
	Until       *float64    `json:"until,omitempty"`
}

// matcher is a filter in the form that the queries take.
type matcher = store.PickMatchingLettersParams

func (f Filter) matcher(group layout) (m matcher, err error) {
	if err := f.Scope.check(); err != nil {
		return m, err
	}
	clean := func(text string) string { return store.Text(text, 3*len(text)) }
	t := terms{
		Group: group.ID, Scope: f.Scope, ByPartition: f.Topic != "" || f.Partition != nil,
		Class: clean(f.Class), Error: clean(f.Error), Type: clean(f.EventType), Edit: clean(f.Edit),
		Since: secondsOf(f.Since), Until: secondsOf(f.Until),
	}
	if f.Cause != "" {
		cause, err := parseCause(f.Cause)
		if t.Cause = &cause; err != nil {
			return m, err
		}
	}
	if f.Key != nil {
		t.Key = append([]byte{}, *f.Key...)
		t.KeyHash = worker.KeyHash(t.Key)
	}
	if f.FromOffset != nil || f.ToOffset != nil {
		t.FirstOffset, t.LastOffset = cmp.Or(f.FromOffset, new(int64)), cmp.Or(f.ToOffset, new(int64(math.MaxInt64)))
		// The index on offsets starts with the partition and its generation, which is 0 unless a topic was created again.
		t.ByPartition, t.Generation = true, new(int32)
	}
	for id, p := range group.partitions {
		if (f.Topic == "" || p.Topic == f.Topic) && (f.Partition == nil || p.Partition == *f.Partition) {
			if m.PartitionIds = append(m.PartitionIds, id); p.Generation > 0 {
				t.Generation = nil
			}
		}
	}
	// A typing mistake must not read as "nothing is wrong there".
	if len(m.PartitionIds) == 0 && (f.Topic != "" || f.Partition != nil) {
		return m, inputErrorf("group %s reads no such topic or partition; `onceward offsets` lists them", group.Name)
	}
	encoded, err := json.Marshal(t)
	m.Filter = string(encoded)
	return m, err
}

func secondsOf(t time.Time) *float64 {
	if t.IsZero() {
		return nil
	}
	return new(float64(t.UnixMicro()) / 1e6)
}

func (s LetterScope) check() error {
	if s != ScopeOpen && s != ScopeClosed && s != ScopeRetrying {
		return inputErrorf("there is no scope %q", s)
	}
	return nil
}
