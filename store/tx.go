package store

import (
	"context"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// The first halves of the engine's advisory lock keys. The second half is the group's id.
const (
	gateLock   = 0x6f6e6301
	serialLock = 0x6f6e6302
)

// Limits bound a transaction, so that a frozen process cannot hold its locks for good.
// They are set per transaction and nothing stays on the connection, as a pooler requires.
type Limits struct {
	Lock      time.Duration // the longest wait for a lock
	Statement time.Duration // the longest statement
	Idle      time.Duration // the longest silence between statements
	Planning  Planning
	// Gate, when set, is the group whose gate the transaction passes. See CloseGate.
	Gate int16
}

// Planning says when Postgres plans a prepared statement. The zero value leaves that to the server.
type Planning string

const (
	// PlanEachTime plans for the statement's arrays and today's table sizes. A plan cached while a table
	// was small makes set-based statements crawl once it has grown.
	PlanEachTime Planning = "force_custom_plan"
	// PlanOnce suits a few rows, where planning costs more than the statement.
	PlanOnce Planning = "force_generic_plan"
)

// Brief suits the engine's small transactions.
var Brief = Limits{Lock: 10 * time.Second, Statement: 30 * time.Second, Idle: 30 * time.Second, Planning: PlanEachTime}

// Begin starts a transaction under the limits. Nothing is sent until its first statement, so it takes no round trip
// of its own. End it with Commit, and defer Rollback. If queues is set, writes may wait too; see Pipeline.
func Begin(conn *pgx.Conn, l Limits, queues bool) *Pipeline {
	p := newPipeline(conn, queues)
	millis := func(d time.Duration) string { return strconv.FormatInt(d.Milliseconds(), 10) }
	label := "onceward tx " + strconv.Itoa(int(max(l.Statement, l.Idle).Seconds())+2)
	p.queued.Queue("BEGIN ISOLATION LEVEL READ COMMITTED")
	p.queued.Queue(limitTransaction, millis(l.Lock), millis(l.Statement), millis(l.Idle), label, string(l.Planning))
	if l.Gate != 0 {
		p.queued.Queue(sharedAdvisoryLock, int32(gateLock), int32(l.Gate))
	}
	return p
}

// Commit ends the transaction, in one round trip with the queued writes. If one of those fails, Err has its error.
func (p *Pipeline) Commit(ctx context.Context) error {
	// Postgres skips the commit after an error, but it knows nothing of a guess.
	if len(p.guesses) > 0 {
		if err := p.Flush(ctx); err != nil {
			return err
		}
	}
	tag, err := tagOf(p.queryBehindWrites(ctx, "COMMIT", nil))
	if err == nil && tag.String() != "COMMIT" {
		return pgx.ErrTxCommitRollback
	}
	return err
}

// Rollback ends the transaction if it is still open, even once ctx has ended.
func (p *Pipeline) Rollback(ctx context.Context) {
	conn := p.conn.PgConn()
	if conn.IsClosed() || conn.TxStatus() == 'I' {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	_ = conn.Exec(ctx, "ROLLBACK").Close() // A pool closes a connection that comes back in a transaction, which rolls back too.
}

// InTx runs work in a transaction under the limits, and commits unless it fails.
func InTx(ctx context.Context, pool *pgxpool.Pool, limits Limits, work func(*Queries) error) error {
	return pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		tx := Begin(conn.Conn(), limits, false)
		defer tx.Rollback(ctx)
		if err := work(New(tx)); err != nil {
			return err
		}
		return tx.Commit(ctx)
	})
}

// CloseGate waits for the group's running batches and keeps new ones out until this transaction ends.
// Every batch after it sees what the transaction wrote to the group's row. Call it before locking partitions.
func (q *Queries) CloseGate(ctx context.Context, group int16) error {
	return q.AdvisoryLock(ctx, AdvisoryLockParams{Kind: gateLock, ID: int32(group)})
}

// TakeSerialLock waits until no other batch of the group holds the lock.
func (q *Queries) TakeSerialLock(ctx context.Context, group int16) error {
	return q.AdvisoryLock(ctx, AdvisoryLockParams{Kind: serialLock, ID: int32(group)})
}
