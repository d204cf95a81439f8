package workertest

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// result is what a run left behind: lines of text under the name of each table, and two further headings.
type result map[string][]string

const (
	emittedRecords = "emitted records"
	unfinished     = "dead and held events"
)

func (w *world) result(ctx context.Context) (result, error) {
	omitted, err := w.omittedColumns(ctx)
	if err != nil {
		return nil, err
	}
	r := result{}
	for _, table := range w.tables {
		query := "SELECT (to_jsonb(t.*) - coalesce($1::text[], '{}'))::text FROM " + table + " t"
		if r["table "+table], err = w.column(ctx, query, omitted[table]); err != nil {
			return nil, err
		}
	}
	// A record that does not decode claims no id, so each copy of it is a dead letter of its own.
	r[unfinished], err = w.column(ctx, `SELECT DISTINCT format('%s %s', to_json(event_id), CASE state WHEN 'dead' THEN error_class ELSE 'held' END)
		FROM onceward_inbox WHERE closed_at IS NULL`)
	if err != nil {
		return nil, err
	}

	emitted, err := w.takeEmitted(ctx)
	// Kafka keeps the order of a key, so a record's place under its key is part of the result.
	places := map[string]int{}
	for _, message := range emitted {
		if w.scrub != nil {
			w.scrub(&message)
		}
		line := message.Topic + ", no key"
		if message.Key != nil {
			line = fmt.Sprintf("%s, key %q", message.Topic, message.Key)
			places[line]++
			line += fmt.Sprintf(" #%d", places[line])
		}
		r[emittedRecords] = append(r[emittedRecords], fmt.Sprintf("%s: %#q %q", line, message.Value, message.Headers))
	}
	return r, err
}

// omittedColumns groups the columns of Without by table.
func (w *world) omittedColumns(ctx context.Context) (map[string][]string, error) {
	omitted := map[string][]string{}
	for _, name := range w.without {
		dot := strings.LastIndexByte(name, '.')
		table, err := w.column(ctx, "SELECT attrelid::regclass::text FROM pg_attribute WHERE attrelid = to_regclass(nullif($1, '')) AND attname = $2",
			name[:max(dot, 0)], name[dot+1:])
		if err != nil {
			return nil, err
		}
		if len(table) == 0 {
			return nil, fmt.Errorf("workertest.Without: %q is no table.column of the domain, whose tables are %v", name, w.tables)
		}
		omitted[table[0]] = append(omitted[table[0]], name[dot+1:])
	}
	return omitted, nil
}

const shownLines = 10

// diff lists the lines that only one result has, or has more often. It is empty if the two are the same.
func diff(want, got result) string {
	headings := maps.Clone(want)
	maps.Copy(headings, got)
	var text strings.Builder
	for _, heading := range slices.Sorted(maps.Keys(headings)) {
		lines := slices.Concat(surplus("-", want[heading], got[heading]), surplus("+", got[heading], want[heading]))
		if len(lines) > 0 {
			fmt.Fprintf(&text, "%s:\n  %s\n", heading, strings.Join(lines, "\n  "))
		}
	}
	return text.String()
}

func surplus(sign string, these, those []string) []string {
	unmatched := map[string]int{}
	for _, line := range those {
		unmatched[line]++
	}
	var lines []string
	for _, line := range slices.Sorted(slices.Values(these)) {
		if unmatched[line]--; unmatched[line] < 0 {
			lines = append(lines, sign+" "+line)
		}
	}
	if more := len(lines) - shownLines; more > 0 {
		lines = append(lines[:shownLines], fmt.Sprintf("%s and %d more", sign, more))
	}
	return lines
}
