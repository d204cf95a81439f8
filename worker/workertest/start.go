package workertest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/onceward/worker"
	"example.com/onceward/worker/admin"
)

// Worker runs a domain on an empty database, one event at a time. It is not safe for concurrent use.
type Worker struct {
	// DB is the database, for fixtures and for sqlc's New.
	DB *pgxpool.Pool

	t      testing.TB
	world  *world
	counts admin.Counts
}

// State is what became of an event.
type State string

// The states.
const (
	Applied    State = "applied"
	Duplicate  State = "duplicate"
	Ignored    State = "ignored"
	Retrying   State = "retrying"
	Held       State = "held" // behind a failed event of its key
	DeadLetter State = "dead"
)

// Outcome is the result of an event's first attempt.
type Outcome struct {
	State State
	// Class and Error describe the failure of an event that is Retrying or a DeadLetter.
	Class worker.Class
	Error string
	// Emitted holds the records that were committed with the event.
	Emitted []worker.Message
}

// Start migrates a new database and runs the domain on it until the test ends. Retries are an hour away,
// so a failed event stays as its first attempt left it. Of the options, Setting and Configure apply.
func Start(t testing.TB, domain worker.Service, options ...Option) *Worker {
	t.Helper()
	w := &Worker{t: t, world: &world{options: collect(options), newService: func() worker.Service { return domain }}}
	t.Cleanup(func() { w.must(w.world.close()) })
	w.must(w.world.open(t.Context(), time.Hour))
	w.must(w.world.start(t.Context()))
	w.DB = w.world.db
	return w
}

// Handle runs one event, keyed by Spec.Key, through the decoder and the handler.
func (w *Worker) Handle(value string) Outcome {
	w.t.Helper()
	return w.HandleRecord(worker.Record{Value: []byte(value)})
}

// HandleRecord is Handle for a record with a key or headers of its own; see Records.
func (w *Worker) HandleRecord(record worker.Record) Outcome {
	w.t.Helper()
	ctx, before := w.t.Context(), w.counts
	sent, err := w.world.send(ctx, record)
	w.must(err)
	w.must(w.world.await(ctx, func(status admin.Status) (bool, error) {
		w.counts = status.Counts
		// An event that needs a partner is parked first, and its attempt ends later.
		underWay, err := w.world.column(ctx, "SELECT event_id FROM onceward_inbox WHERE state IN ('ready', 'calling')")
		return caughtUp(status) && len(underWay) == 0, err
	}))
	if w.counts.Read == before.Read {
		w.must(fmt.Errorf("the worker does not read the topic %s", sent[0].Topic))
	}

	var outcome Outcome
	err = w.DB.QueryRow(ctx, `
		WITH part AS (SELECT id FROM onceward_partitions WHERE topic = $1)
		SELECT state::text, error_class, error_message FROM onceward_inbox, part WHERE partition_id = part.id AND source_offset = $2
		UNION ALL
		SELECT 'applied', '', '' FROM processed_events, part WHERE partition_id = part.id AND source_offset = $2 AND processed_at IS NOT NULL`,
		sent[0].Topic, sent[0].Offset).Scan(&outcome.State, &outcome.Class, &outcome.Error)
	if errors.Is(err, pgx.ErrNoRows) {
		// These two leave nothing behind but a count.
		if outcome.State, err = Ignored, nil; w.counts.Duplicate > before.Duplicate {
			outcome.State = Duplicate
		}
	}
	w.must(err)
	outcome.Emitted, err = w.world.takeEmitted(ctx)
	w.must(err)
	return outcome
}

// Expect is Handle that stops the test unless the event ends in the state.
func (w *Worker) Expect(state State, value string) Outcome {
	w.t.Helper()
	outcome := w.Handle(value)
	if outcome.State != state {
		w.t.Fatalf("%s\n got %s %s\nwant %s", value, outcome.State, outcome.Error, state)
	}
	return outcome
}

// ExpectRows fails the test unless the query gives these rows: values as psql prints them, a space apart, with NULL for null.
func (w *Worker) ExpectRows(query string, want ...string) {
	w.t.Helper()
	// The simple protocol returns every type as text.
	rows, _ := w.DB.Query(w.t.Context(), query, pgx.QueryExecModeSimpleProtocol)
	got, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (string, error) {
		var cells []string
		for _, value := range row.RawValues() {
			if value == nil {
				value = []byte("NULL")
			}
			cells = append(cells, string(value))
		}
		return strings.Join(cells, " "), nil
	})
	w.must(err)
	if !slices.Equal(got, want) {
		w.t.Errorf("%s\n got %q\nwant %q", query, got, want)
	}
}

func (w *Worker) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatalf("workertest: %v", err)
	}
}
