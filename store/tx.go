package store

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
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

// Options starts a transaction under the limits in one round trip.
func (l Limits) Options() pgx.TxOptions {
	var begin strings.Builder
	// Every engine statement goes by key. Left to itself, the planner scans a table that it takes to be small.
	fmt.Fprintf(&begin, "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL enable_seqscan = off; SET LOCAL jit = off;"+
		" SET LOCAL lock_timeout = %d; SET LOCAL statement_timeout = %d; SET LOCAL idle_in_transaction_session_timeout = %d;"+
		" SET LOCAL application_name = 'onceward tx %d'",
		l.Lock.Milliseconds(), l.Statement.Milliseconds(), l.Idle.Milliseconds(), int(max(l.Statement, l.Idle).Seconds())+2)
	if l.Planning != "" {
		begin.WriteString("; SET LOCAL plan_cache_mode = " + string(l.Planning))
	}
	if l.Gate != 0 {
		fmt.Fprintf(&begin, "; SELECT pg_advisory_xact_lock_shared(%d, %d)", gateLock, l.Gate)
	}
	return pgx.TxOptions{BeginQuery: begin.String()}
}

// Beginner is a pool or a connection.
type Beginner interface {
	BeginTx(ctx context.Context, options pgx.TxOptions) (pgx.Tx, error)
}

// InTx runs work in a transaction under the limits, and commits unless it fails.
func InTx(ctx context.Context, db Beginner, limits Limits, work func(*Queries) error) error {
	return pgx.BeginTxFunc(ctx, db, limits.Options(), func(tx pgx.Tx) error { return work(New(tx)) })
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
