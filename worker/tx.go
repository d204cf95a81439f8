package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"example.com/onceward/store"
	"example.com/onceward/worker/kafkaconf"
)

// Tx is the transaction that also holds the events' ids and offsets. Pass it to sqlc's New.
// Only the engine can end it. It is not safe for concurrent use.
type Tx struct {
	conn *pgx.Conn
	// db queues some writes, and done is the Done channel of the handler's own context.
	db    *store.Pipeline
	done  <-chan struct{}
	group string
	// rowCounts is set if results may be guessed; see store.Pipeline.ExecGuessing.
	rowCounts *store.RowCounts
	// statements counts those sent, so that a failure with nothing to undo needs no rollback.
	statements    int
	wantSavepoint bool
	admitted      map[string]bool
	// fault is the first error that the handler must not be able to swallow.
	fault error
}

var (
	errEndsTransaction = errors.New("a handler cannot begin, commit or roll back the transaction")
	errSwallowed       = errors.New("the handler went on after a failed statement")

	transactionControl = regexp.MustCompile(
		`(?is)^(?:[\s;]|--[^\n]*\n|/\*.*?\*/)*(?:commit|end|abort|begin|start\s+transaction|prepare\s+transaction|rollback(\s+(?:work\s+|transaction\s+)?to)?)\b`)
)

// Exec runs one statement.
func (t *Tx) Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	if err := t.admit(ctx, sql); err != nil {
		return pgconn.CommandTag{}, err
	}
	tag, err := t.db.ExecGuessing(ctx, t.rowCounts, sql, args...)
	return tag, cmp.Or(err, t.keepDeadline(ctx))
}

// Query runs one statement and returns its rows. As in pgx, the rows repeat any error.
func (t *Tx) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	if err := t.admit(ctx, sql); err != nil {
		return refused{err}.Query()
	}
	rows, err := t.db.Query(ctx, sql, args...)
	if err != nil {
		return refused{err}.Query()
	}
	return rows, nil
}

// QueryRow runs one statement and returns its first row.
func (t *Tx) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	if err := t.admit(ctx, sql); err != nil {
		return refused{err}
	}
	return t.db.QueryRow(ctx, sql, args...)
}

// CopyFrom inserts rows with COPY.
func (t *Tx) CopyFrom(ctx context.Context, table pgx.Identifier, columns []string, rows pgx.CopyFromSource) (int64, error) {
	if err := t.admit(ctx); err != nil {
		return 0, err
	}
	count, err := t.db.CopyFrom(ctx, table, columns, rows)
	return count, cmp.Or(err, t.keepDeadline(ctx))
}

// keepDeadline waits for a write to which the handler gave a deadline of its own.
func (t *Tx) keepDeadline(ctx context.Context) error {
	if ctx.Done() == t.done {
		return nil
	}
	return t.db.Flush(ctx)
}

// SendBatch runs several statements in one round trip.
func (t *Tx) SendBatch(ctx context.Context, batch *pgx.Batch) pgx.BatchResults {
	statements := make([]string, batch.Len())
	for i, query := range batch.QueuedQueries {
		statements[i] = query.SQL
	}
	if err := t.admit(ctx, slices.Compact(statements)...); err != nil {
		return refused{err}
	}
	if err := t.db.Flush(ctx); err != nil {
		return refused{err}
	}
	return t.conn.SendBatch(ctx, batch)
}

// Message is a record for Kafka.
type Message struct {
	Topic      string
	Key, Value []byte
	Headers    []Header
}

// emittedIDs is the namespace of the ids of emitted records. It is part of the stored format.
var emittedIDs = uuid.MustParse("6f6e6365-7761-4264-8f6e-636577617264")

// Emit publishes a record through the outbox if its cause is applied: at least once, and in order per key.
// The record's event-id header follows from the cause's id, so it is the same however often it is sent.
func (t *Tx) Emit(cause Cause, message Message) {
	if err := kafkaconf.CheckTopic(message.Topic); err != nil && t.fault == nil {
		t.fault = Permanent(fmt.Errorf("emitting a record: %w", err))
	}
	// The Kafka client would cut the name short.
	if slices.ContainsFunc(message.Headers, func(h Header) bool { return strings.Contains(h.Key, "\x00") }) && t.fault == nil {
		t.fault = Permanent(errors.New("emitting a record: a header's name holds a NUL"))
	}
	it := cause.source()
	id := uuid.NewSHA1(emittedIDs, Fields(t.group, it.facts.id, strconv.Itoa(len(it.emitted))))
	headers := slices.DeleteFunc(slices.Clone(message.Headers), func(h Header) bool { return h.Key == "event-id" })
	keys, values := store.SplitHeaders(append(it.withTraceHeaders(headers), Header{Key: "event-id"}))
	// A handler may reuse its buffers.
	for i, value := range values {
		values[i] = slices.Clone(value)
	}
	values[len(values)-1], _ = id.MarshalText() // It cannot fail.
	it.emitted = append(it.emitted, store.InsertOutboxParams{
		DueAt: store.AtOnce, Topic: message.Topic, Key: slices.Clone(message.Key), Value: slices.Clone(message.Value),
		HeaderKeys: keys, HeaderValues: values,
	})
}

func (t *Tx) admit(ctx context.Context, statements ...string) error {
	for _, sql := range statements {
		if t.admitted[sql] {
			continue
		}
		if endsTransaction(sql) {
			t.fault = mark(errEndsTransaction, kindBug, 0)
			return t.fault
		}
		t.admitted[sql] = true
	}
	if t.wantSavepoint {
		// Until it is sent, no statement may run or count: a rollback would reach the savepoint before,
		// and undo events that count as applied.
		if err := t.db.Send(ctx, "SAVEPOINT "+eventSavepoint); err != nil {
			return err
		}
		t.wantSavepoint = false
	}
	t.statements++
	return nil
}

func endsTransaction(sql string) bool {
	match := transactionControl.FindStringSubmatchIndex(sql)
	const toSavepoint = 2
	return match != nil && match[toSavepoint] < 0
}

const eventSavepoint = "onceward"

func (t *Tx) savepointOnNextStatement() { t.wantSavepoint = true }

func (t *Tx) rollBackTo(ctx context.Context, savepoint string) error {
	if err := t.db.Flush(ctx); err != nil {
		return err
	}
	_, err := t.conn.Exec(ctx, "ROLLBACK TO "+savepoint)
	return err
}

// settled is the handler's result, or the fault that it swallowed. Committing after a failed
// statement is a rollback, which must never pass for success.
func (t *Tx) settled(err error) error {
	fault, conn := t.fault, t.conn.PgConn()
	t.fault = nil
	switch {
	case t.db.Err() != nil:
		return t.db.Err()
	case fault != nil:
		return fault
	case conn.IsBusy() && err == nil:
		return mark(errors.New("the handler left rows unread"), kindBug, 0)
	case conn.TxStatus() == 'E' && !errors.As(err, new(*pgconn.PgError)):
		return t.explainAbort(err)
	case conn.TxStatus() == 'E' && sqlState(err) == "25P02":
		return t.explainAbort(nil)
	}
	return err
}

// explainAbort adds the statement's own error to a result that lost it.
func (t *Tx) explainAbort(err error) error {
	cause := store.LastError(t.conn)
	if kind := classify(cause); kind == kindOutage || kind == kindContended {
		return cause
	}
	if err == nil {
		return fmt.Errorf("%w: %w", errSwallowed, cause)
	}
	return err
}

// canGoOnAfter reports whether one event's error can be undone within the transaction.
func (t *Tx) canGoOnAfter(err error) bool {
	kind, conn := classify(err), t.conn.PgConn()
	return kind != kindOutage && kind != kindContended && !conn.IsClosed() && !conn.IsBusy() && t.db.Err() == nil
}
