// Package rig runs real engines in tests, on a fresh database and fresh topics.
package rig

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/onceward/internal/testenv"
	"example.com/onceward/worker"
	"example.com/onceward/worker/admin"
)

// Rig is one group that is set up and has no worker yet.
type Rig struct {
	T       testing.TB
	Config  worker.Config
	Service worker.Service
	Admin   *admin.Admin
	DB      *pgxpool.Pool
	Topic   string
	// Log holds what the rig's workers have logged.
	Log *Log

	partitions int
	producer   producer
}

// Option changes a rig before it is set up.
type Option func(*Rig)

// Partitions sets how many partitions each topic has. The default is one.
func Partitions(n int) Option { return func(r *Rig) { r.partitions = n } }

// With changes the settings.
func With(change func(*worker.Config)) Option { return func(r *Rig) { change(&r.Config) } }

// Schedule sets the retry schedule. The default is two quick retries.
func Schedule(delays ...time.Duration) Option {
	return With(func(c *worker.Config) { c.Retry.Schedule = delays })
}

// New sets a group up. The shared test servers are used unless an option names others.
func New(t testing.TB, service worker.Service, options ...Option) *Rig {
	t.Helper()
	r := &Rig{T: t, Service: service, Config: worker.DefaultConfig(), Log: &Log{}, partitions: 1}
	r.Config.Group, r.Config.Topics, r.Config.Kafka.Brokers = testenv.Name(t), []string{testenv.Name(t)}, ""
	r.Config.RetryTopic, r.Config.DLQTopic = "{topic}.retry", "{topic}.dlq"
	r.Config.Retry.Schedule = []time.Duration{20 * time.Millisecond, 20 * time.Millisecond}
	r.Config.Logger = slog.New(slog.NewTextHandler(r.Log, nil))
	for _, option := range options {
		option(r)
	}
	if r.Config.DatabaseURL == "" {
		r.Config.DatabaseURL = testenv.Database(t)
	}
	if r.Config.Kafka.Brokers == "" {
		r.Config.Kafka.Brokers = testenv.Brokers(t)
	}
	r.Topic = r.Config.Topics[0]
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("worker log:\n%s", r.Log)
		}
	})

	var err error
	r.Admin, err = admin.Open(t.Context(), r.Config, service.Describe())
	r.Must(err)
	t.Cleanup(r.Admin.Close)
	_, err = r.Admin.Setup(t.Context(), admin.SetupOptions{Partitions: r.partitions, From: admin.Beginning})
	r.Must(err)
	r.DB, err = pgxpool.New(context.WithoutCancel(t.Context()), r.Config.DatabaseURL)
	r.Must(err)
	t.Cleanup(r.DB.Close)
	return r
}

// Must fails the test on an error.
func (r *Rig) Must(err error) {
	r.T.Helper()
	if err != nil {
		r.T.Fatal(err)
	}
}

// Worker is a running engine.
type Worker struct {
	*worker.Engine
	// Stop shuts it down and waits. The end of the test does so too.
	Stop func()
}

// Start runs a worker with the rig's current Config and Service.
func (r *Rig) Start() Worker {
	r.T.Helper()
	engine, err := worker.New(r.Config, r.Service)
	r.Must(err)
	ctx, cancel := context.WithCancel(context.WithoutCancel(r.T.Context()))
	done := make(chan error, 1)
	go func() { done <- engine.Run(ctx) }()
	stop := sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			r.T.Errorf("the worker failed: %v", err)
		}
	})
	r.T.Cleanup(stop)
	return Worker{Engine: engine, Stop: stop}
}

// Await waits until every record is read, the outbox is empty and the counts are the wanted ones, and then
// verifies the books. Read may be left out: it is the sum of the rest.
func (r *Rig) Await(want admin.Counts) {
	r.T.Helper()
	want.Read = want.Applied + want.Duplicate + want.Ignored + want.Waiting + want.Dead + want.Discarded
	var status admin.Status
	var err error
	reached := false
	defer func() {
		if !reached {
			r.T.Logf("want %+v\n got %+v, outbox %+v, error %v", want, status.Counts, status.Outbox, err)
		}
	}()
	testenv.Eventually(r.T, "the counts", func() bool {
		status, err = r.Admin.Status(r.T.Context())
		return err == nil && status.Counts == want && status.Lag != nil && *status.Lag == 0 && status.Outbox.Due == 0
	})
	reached = true
	r.Verify()
}

// Verify fails the test unless the books are right.
func (r *Rig) Verify() {
	r.T.Helper()
	books, err := r.Admin.Verify(r.T.Context())
	r.Must(err)
	if !books.OK {
		r.T.Fatalf("the books are wrong: %+v", books)
	}
}

// Letters lists the open dead letters, oldest first.
func (r *Rig) Letters() []admin.Letter {
	r.T.Helper()
	var letters []admin.Letter
	for letter, err := range r.Admin.Letters(r.T.Context()) {
		r.Must(err)
		letters = append(letters, letter)
	}
	return letters
}

// ReplayAll replays every open dead letter.
func (r *Rig) ReplayAll() {
	r.T.Helper()
	selection, err := r.Admin.SelectAll(r.T.Context())
	r.Must(err)
	_, err = r.Admin.Replay(r.T.Context(), selection, "test")
	r.Must(err)
}

// Replay replays one dead letter.
func (r *Rig) Replay(letter admin.Letter) {
	r.T.Helper()
	selection, err := r.Admin.Select(r.T.Context(), letter.ID)
	r.Must(err)
	_, err = r.Admin.Replay(r.T.Context(), selection, "test")
	r.Must(err)
}

// Discard discards one dead letter.
func (r *Rig) Discard(letter admin.Letter) {
	r.T.Helper()
	selection, err := r.Admin.Select(r.T.Context(), letter.ID)
	r.Must(err)
	_, err = r.Admin.Discard(r.T.Context(), selection, "test")
	r.Must(err)
}

// Exec runs a statement.
func (r *Rig) Exec(sql string, args ...any) {
	r.T.Helper()
	_, err := r.DB.Exec(r.T.Context(), sql, args...)
	r.Must(err)
}

// Column runs a query that has one column.
func Column[T any](r *Rig, sql string, args ...any) []T {
	r.T.Helper()
	rows, _ := r.DB.Query(r.T.Context(), sql, args...) // CollectRows reports the error.
	values, err := pgx.CollectRows(rows, pgx.RowTo[T])
	r.Must(err)
	return values
}

// Eventually waits until the condition holds.
func (r *Rig) Eventually(what string, holds func() bool) {
	r.T.Helper()
	testenv.Eventually(r.T, what, holds)
}

// AwaitSQL waits until a query gives true.
func (r *Rig) AwaitSQL(sql string, args ...any) {
	r.T.Helper()
	r.Eventually(sql, func() bool {
		var holds bool
		return r.DB.QueryRow(r.T.Context(), sql, args...).Scan(&holds) == nil && holds
	})
}

// AwaitOwners waits until every main partition is owned, by n workers in all.
func (r *Rig) AwaitOwners(n int) {
	r.T.Helper()
	r.AwaitSQL("SELECT count(DISTINCT owner) = $1 AND count(owner) = count(*) FROM onceward_partitions WHERE NOT is_retry", n)
}

// AwaitWaiting waits until the worker says that it waits for something with this text.
func (w Worker) AwaitWaiting(t testing.TB, text string) {
	t.Helper()
	testenv.Eventually(t, "the worker to wait for "+text, func() bool { return strings.Contains(strings.Join(w.Waiting(), "\n"), text) })
}
