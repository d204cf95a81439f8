package store

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
)

// fewRows is the most rows for which an INSERT that is queued beats a COPY with a round trip of its own.
const fewRows = 16

// CopyFrom inserts rows with COPY, or queues them if they are few.
func (p *Pipeline) CopyFrom(ctx context.Context, table pgx.Identifier, columns []string, source pgx.CopyFromSource) (int64, error) {
	if !p.mayQueue(ctx) {
		if err := p.Flush(ctx); err != nil {
			return 0, err
		}
		if _, err := describeColumns(ctx, p.conn, table, columns); err != nil {
			return 0, err
		}
		return p.conn.CopyFrom(ctx, table, columns, source)
	}
	peeked := &peekedRows{CopyFromSource: source}
	if peeked.readAll(len(columns), &p.room) {
		if len(peeked.rows) == 0 {
			return 0, nil
		}
		return int64(len(peeked.rows)), p.queue(ctx, insertSQL(table, columns, len(peeked.rows)), slices.Concat(peeked.rows...))
	}
	if err := p.Flush(ctx); err != nil {
		return 0, err
	}
	rows, unsure, err := copyFast(ctx, p.conn, table, columns, peeked)
	if unsure {
		// pgx knows more ways to encode a value, and gets its turn in the next run.
		p.err = err
		p.inDoubt.Store(true)
	}
	return rows, err
}

// peekedRows gives the rows that readAll has taken from a source, and then the rest.
type peekedRows struct {
	pgx.CopyFromSource
	rows    [][]any
	current []any
	ended   bool
	err     error
}

// readAll reports whether the source had only a few rows, all of which can wait.
func (r *peekedRows) readAll(width int, room *int) bool {
	for len(r.rows) <= fewRows {
		if r.ended = !r.CopyFromSource.Next(); r.ended {
			return r.Err() == nil
		}
		var row []any
		if row, r.err = r.CopyFromSource.Values(); r.err != nil {
			return false
		}
		frozen, ok := freeze(row, room)
		if !ok || len(row) != width {
			r.rows = append(r.rows, row)
			return false
		}
		r.rows = append(r.rows, frozen)
	}
	return false
}

func (r *peekedRows) Next() bool {
	if r.current = nil; len(r.rows) > 0 {
		r.current, r.rows = r.rows[0], r.rows[1:]
		return true
	}
	return r.err == nil && !r.ended && r.CopyFromSource.Next()
}

func (r *peekedRows) Values() ([]any, error) {
	if r.current != nil {
		return r.current, nil
	}
	return r.CopyFromSource.Values()
}

func (r *peekedRows) Err() error {
	if r.err != nil {
		return r.err
	}
	return r.CopyFromSource.Err()
}

// insertSQL is one statement for all rows, so that triggers fire as they do for COPY.
func insertSQL(table pgx.Identifier, columns []string, rows int) string {
	var sql strings.Builder
	sql.WriteString("INSERT INTO " + table.Sanitize() + " (" + columnList(columns))
	separator := ") OVERRIDING SYSTEM VALUE VALUES ("
	for n := 1; n <= rows*len(columns); n++ {
		sql.WriteString(separator + "$" + strconv.Itoa(n))
		if separator = ", "; n%len(columns) == 0 {
			separator = "), ("
		}
	}
	return sql.String() + ")"
}

func columnList(columns []string) string {
	quoted := make([]string, len(columns))
	for i, column := range columns {
		quoted[i] = pgx.Identifier{column}.Sanitize()
	}
	return strings.Join(quoted, ", ")
}
