package store

import (
	"context"
	"errors"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"
)

// ErrWrongGuess voids a transaction whose code went on with a row count that turned out to be false.
var ErrWrongGuess = errors.New("a statement had another result than it usually has")

// steadyRun is how often in a row a statement must have had one row count before that is guessed.
// It is twice a batch, so that the work lost to wrong guesses stays a small share.
const steadyRun = 1024

// RowCounts remembers what sqlc :execrows queries have returned. The zero value is ready, and safe for concurrent use.
type RowCounts struct {
	mu   sync.Mutex
	runs map[string]*countRun
}

type countRun struct {
	tag    pgconn.CommandTag
	length int
}

func (c *RowCounts) usual(sql string) (tag pgconn.CommandTag, steady bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if run := c.runs[sql]; run != nil {
		return run.tag, run.length >= steadyRun
	}
	return tag, false
}

func (c *RowCounts) note(sql string, tag pgconn.CommandTag) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if run := c.runs[sql]; run != nil && run.tag == tag {
		run.length++
		return
	}
	if c.runs == nil {
		c.runs = map[string]*countRun{}
	}
	c.runs[sql] = &countRun{tag, 1}
}

func (c *RowCounts) forget(sql string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.runs, sql)
}

// guess is what the caller of a queued statement was told. The zero value stands for nothing.
type guess struct {
	sql    string
	tag    pgconn.CommandTag
	counts *RowCounts
}

// check takes the statement's result. Values that Postgres refuses are one more result that the caller may expect.
func (g guess) check(tag pgconn.CommandTag, err error) error {
	if g.counts == nil || (err == nil && tag == g.tag) || (err != nil && !RefusesValues(err)) {
		return err
	}
	g.counts.forget(g.sql)
	return ErrWrongGuess
}

// ExecGuessing is Exec that also queues a sqlc :execrows query whose row count has long been the same, and returns
// that count. Every guess is checked before the commit, and a wrong one fails the transaction with ErrWrongGuess.
func (p *Pipeline) ExecGuessing(ctx context.Context, counts *RowCounts, sql string, args ...any) (pgconn.CommandTag, error) {
	if counts == nil || sqlcCommand(sql) != ":execrows" {
		return p.Exec(ctx, sql, args...)
	}
	if tag, steady := counts.usual(sql); steady && p.mayQueue(ctx) {
		if frozen, ok := freeze(args, &p.room); ok {
			p.guesses[p.queued.Len()] = guess{sql, tag, counts}
			return tag, p.queue(ctx, sql, frozen)
		}
	}
	tag, err := p.execNow(ctx, sql, args)
	if err == nil {
		counts.note(sql, tag)
	} else {
		counts.forget(sql)
	}
	return tag, err
}
