package store

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

const (
	// maxQueued and maxQueuedBytes bound what waits for one round trip.
	maxQueued      = 64
	maxQueuedBytes = 256 << 10
)

// Pipeline is a transaction's connection that saves round trips. A write whose result nobody reads, which is
// a sqlc :exec query or a COPY of a few rows, is taken to succeed and goes out with the next statement.
//
// If such a write fails, its caller has already gone on. So a transaction that fails while InDoubt says
// nothing about its code, and must be run again on a pipeline that does not queue.
type Pipeline struct {
	conn   *pgx.Conn
	queues bool
	queued *pgx.Batch
	// guesses are by their statements' places in the queue.
	guesses map[int]guess
	room    int
	// inDoubt is read while code that has timed out may still be running.
	inDoubt atomic.Bool
	// err is that of a queued write. Every statement after it is refused.
	err error
}

func newPipeline(conn *pgx.Conn, queues bool) *Pipeline {
	return &Pipeline{conn: conn, queues: queues, queued: &pgx.Batch{}, guesses: map[int]guess{}, room: maxQueuedBytes}
}

// InDoubt reports whether some write was taken to succeed and is not known to have.
func (p *Pipeline) InDoubt() bool { return p.inDoubt.Load() }

// Err is the error of a queued write, if one has failed.
func (p *Pipeline) Err() error { return p.err }

// sqlcCommand is the kind of a generated query, such as :exec, and empty for any other statement.
func sqlcCommand(sql string) string {
	header, _, _ := strings.Cut(sql, "\n")
	if !strings.HasPrefix(header, "-- name: ") {
		return ""
	}
	return header[strings.LastIndexByte(header, ' ')+1:]
}

// Exec runs one statement, or queues it.
func (p *Pipeline) Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	if sqlcCommand(sql) == ":exec" {
		return pgconn.CommandTag{}, p.Send(ctx, sql, args...)
	}
	return p.execNow(ctx, sql, args)
}

// execNow goes through Query, which never uses the simple protocol, so a second statement cannot hide behind the first.
func (p *Pipeline) execNow(ctx context.Context, sql string, args []any) (pgconn.CommandTag, error) {
	return tagOf(p.Query(ctx, sql, args...))
}

func tagOf(rows pgx.Rows, err error) (pgconn.CommandTag, error) {
	if err != nil {
		return pgconn.CommandTag{}, err
	}
	rows.Close()
	return rows.CommandTag(), rows.Err()
}

// Send queues a statement if it can, and runs it at once otherwise.
func (p *Pipeline) Send(ctx context.Context, sql string, args ...any) error {
	if p.mayQueue(ctx) {
		if frozen, ok := freeze(args, &p.room); ok {
			return p.queue(ctx, sql, frozen)
		}
	}
	_, err := p.execNow(ctx, sql, args)
	return err
}

// mayQueue leaves to pgx every statement that is bound to fail.
func (p *Pipeline) mayQueue(ctx context.Context) bool {
	conn := p.conn.PgConn()
	return p.queues && p.err == nil && ctx.Err() == nil && !conn.IsBusy() && conn.TxStatus() == 'T'
}

func (p *Pipeline) queue(ctx context.Context, sql string, args []any) error {
	p.inDoubt.Store(true)
	if p.queued.Queue(sql, args...); p.queued.Len() < maxQueued {
		return nil
	}
	return p.Flush(ctx)
}

// Flush waits for the queued writes.
func (p *Pipeline) Flush(ctx context.Context) error {
	if p.room = maxQueuedBytes; p.queued.Len() > 0 {
		if results := p.send(ctx, p.queued.Len()); results != nil {
			return results.Close()
		}
	}
	return p.err
}

// send sends the queue, and returns the results that follow those of its writes, or nil if one failed.
func (p *Pipeline) send(ctx context.Context, writes int) pgx.BatchResults {
	// An argument may encode itself, and whoever passed it is no longer there to take the panic.
	defer func() {
		if value := recover(); value != nil {
			p.err = fmt.Errorf("encoding a queued write: panic: %v", value)
		}
	}()
	batch := p.queued
	p.queued, p.room = &pgx.Batch{}, maxQueuedBytes
	results := p.conn.SendBatch(ctx, batch)
	defer clear(p.guesses)
	for i := range writes {
		if p.err = p.guesses[i].check(results.Exec()); p.err != nil {
			_ = results.Close() // Whatever came after is void.
			return nil
		}
	}
	p.inDoubt.Store(false)
	return results
}

// Query runs one statement, in one round trip with the queued writes.
func (p *Pipeline) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	// Only generated queries join a batch: others may pass options that a batch does not take.
	if sqlcCommand(sql) == "" {
		if err := p.Flush(ctx); err != nil {
			return nil, err
		}
	}
	return p.queryBehindWrites(ctx, sql, args)
}

func (p *Pipeline) queryBehindWrites(ctx context.Context, sql string, args []any) (pgx.Rows, error) {
	writes := p.queued.Len()
	switch {
	case p.err != nil:
		return nil, p.err
	case writes == 0:
		return p.conn.Query(ctx, sql, args...)
	}
	p.queued.Queue(sql, args...)
	results := p.send(ctx, writes)
	if results == nil {
		return nil, p.err
	}
	rows, err := results.Query()
	if err != nil {
		_ = results.Close() // It repeats the error.
		return nil, err
	}
	return &lastRows{Rows: rows, results: results}, nil
}

// lastRows are the last result of a batch, which ends with them.
type lastRows struct {
	pgx.Rows
	results  pgx.BatchResults
	closeErr error
}

func (r *lastRows) Next() bool {
	more := r.Rows.Next()
	if !more {
		r.Close()
	}
	return more
}

func (r *lastRows) Scan(targets ...any) error {
	err := r.Rows.Scan(targets...)
	if err != nil {
		r.Close()
	}
	return err
}

func (r *lastRows) Close() {
	if r.Rows.Close(); r.results != nil {
		r.closeErr, r.results = r.results.Close(), nil
	}
}

func (r *lastRows) Err() error {
	if err := r.Rows.Err(); err != nil {
		return err
	}
	return r.closeErr
}

// QueryRow runs one statement and returns its first row.
func (p *Pipeline) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	rows, err := p.Query(ctx, sql, args...)
	return firstRow{rows, err}
}

type firstRow struct {
	rows pgx.Rows
	err  error
}

func (r firstRow) Scan(targets ...any) error {
	if r.err != nil {
		return r.err
	}
	_, err := pgx.CollectOneRow(r.rows, func(row pgx.CollectableRow) (struct{}, error) { return struct{}{}, row.Scan(targets...) })
	return err
}
