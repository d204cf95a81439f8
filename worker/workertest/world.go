package workertest

import (
	"cmp"
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/onceward/internal/devstack"
	"example.com/onceward/worker"
	"example.com/onceward/worker/admin"
)

// postgres is never closed: devstack stops it and removes its files when the test binary ends,
// which is why callers need no TestMain.
var postgres = sync.OnceValues(func() (*devstack.Postgres, error) {
	return devstack.StartPostgres(context.Background(), devstack.PostgresOptions{
		NonDurable: true, Settings: map[string]string{"max_connections": "1000"},
	})
})

//go:embed probes.sql
var probes string

// world is one database and one broker, so each run has the domain's real group and topic names.
// Every topic has one partition.
type world struct {
	options
	newService func() worker.Service
	spec       worker.Spec
	config     worker.Config
	db         *pgxpool.Pool
	operator   *admin.Admin
	producer   *kgo.Client
	// tables are the domain's own, named as SQL needs them.
	tables  []string
	running *running
	closers []func() error
}

// running is an engine. err is set before ended is closed.
type running struct {
	engine *worker.Engine
	cancel context.CancelFunc
	ended  chan struct{}
	err    error
}

// open sets the group up and starts no worker yet. Call close even after an error.
func (w *world) open(ctx context.Context, retries ...time.Duration) error {
	w.spec = w.newService().Describe()
	if err := w.applySettings(w.spec); err != nil {
		return err
	}
	w.config = worker.DefaultConfig()
	w.config.Topics, w.config.Group = []string{w.spec.Topic}, w.spec.Name
	w.config.Retry.Schedule = retries
	w.config.AuditTopic = "" // Its records would pass for the domain's.
	w.config.Logger = slog.New(slog.DiscardHandler)
	for _, change := range w.configure {
		change(&w.config)
	}
	err := w.startServers(ctx)
	if err != nil {
		return err
	}

	if w.operator, err = admin.Open(ctx, w.config, w.spec); err != nil {
		return err
	}
	w.onClose(w.operator.Close)
	if _, err := w.operator.Setup(ctx, admin.SetupOptions{Partitions: 1}); err != nil {
		return err
	}
	if w.db, err = pgxpool.New(context.WithoutCancel(ctx), w.config.DatabaseURL); err != nil {
		return err
	}
	w.onClose(w.db.Close)
	w.tables, err = w.column(ctx, `SELECT oid::regclass::text FROM pg_class
		WHERE relkind IN ('r', 'p') AND NOT relispartition AND relnamespace::regnamespace::text !~ '^(pg_|information_schema$)'
		  AND relname !~ ('^(onceward_.*|processed_events|' || $1 || '_migrations)$') ORDER BY 1`, w.spec.Name)
	if err != nil {
		return err
	}
	_, err = w.db.Exec(ctx, probes)
	return err
}

func (w *world) startServers(ctx context.Context) error {
	server, err := postgres()
	if err != nil {
		return err
	}
	name := "workertest_" + strings.ToLower(rand.Text())
	if w.config.DatabaseURL, err = server.CreateDatabase(ctx, name); err != nil {
		return err
	}
	w.closers = append(w.closers, func() error { return server.DropDatabase(context.WithoutCancel(ctx), name) })

	broker, err := devstack.StartBroker(devstack.BrokerOptions{})
	if err != nil {
		return err
	}
	w.onClose(broker.Close)
	w.config.Kafka.Brokers = broker.Addr()
	if w.producer, err = kgo.NewClient(kgo.SeedBrokers(broker.Addr()), kgo.ManualFlushing(), kgo.MaxBufferedRecords(1<<30)); err != nil {
		return err
	}
	w.onClose(w.producer.Close)
	return nil
}

func (w *world) onClose(release func()) {
	w.closers = append(w.closers, func() error {
		release()
		return nil
	})
}

func (w *world) close() error {
	err := w.stop()
	for _, release := range slices.Backward(w.closers) {
		err = errors.Join(err, release())
	}
	return err
}

// start runs a worker on a new instance of the domain, which remembers nothing of the last one.
func (w *world) start(ctx context.Context) error {
	service := w.newService()
	if err := w.applySettings(service.Describe()); err != nil {
		return err
	}
	engine, err := worker.New(w.config, service)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	r := &running{engine: engine, cancel: cancel, ended: make(chan struct{})}
	go func() {
		r.err = engine.Run(ctx)
		close(r.ended)
	}()
	w.running = r
	return nil
}

func (w *world) stop() error {
	r := w.running
	if r == nil {
		return nil
	}
	w.running = nil
	r.cancel()
	<-r.ended
	return r.err
}

// send publishes records together, so that they reach the worker together, and returns them with their offsets.
func (w *world) send(ctx context.Context, records ...worker.Record) ([]*kgo.Record, error) {
	sent, delivery := make([]*kgo.Record, len(records)), kgo.AbortingFirstErrPromise(w.producer)
	for i, record := range records {
		sent[i] = &kgo.Record{Topic: cmp.Or(record.Topic, w.config.Topics[0]), Key: record.Key, Value: record.Value, Timestamp: record.Timestamp}
		if record.Key == nil && w.spec.Key != nil {
			sent[i].Key = w.spec.Key(record.Value)
		}
		for _, header := range record.Headers {
			sent[i].Headers = append(sent[i].Headers, kgo.RecordHeader(header))
		}
		w.producer.Produce(ctx, sent[i], delivery.Promise())
	}
	if err := cmp.Or(w.producer.Flush(ctx), delivery.Err()); err != nil {
		return nil, fmt.Errorf("sending the records: %w", err)
	}
	return sent, nil
}

// patience is how long the counts may stand still. It only bounds a test that is failing.
const patience = time.Minute

// await polls the group's status until done accepts it.
func (w *world) await(ctx context.Context, done func(admin.Status) (bool, error)) error {
	var before admin.Counts
	for moved := time.Now(); ; {
		status, err := w.operator.Status(ctx)
		if err != nil {
			return err
		}
		if reached, err := done(status); reached || err != nil {
			return err
		}
		if status.Counts != before {
			before, moved = status.Counts, time.Now()
		} else if time.Since(moved) > patience {
			failures, err := w.column(ctx, "SELECT DISTINCT error_message FROM onceward_inbox WHERE state = 'retrying' LIMIT 5")
			return errors.Join(err, fmt.Errorf("the worker is stuck at %+v; it waits for %q", status.Counts, append(w.running.engine.Waiting(), failures...)))
		}
		if err := w.checkEmittedTopics(ctx); err != nil {
			return err
		}
		select {
		case <-w.running.ended:
			return fmt.Errorf("the worker stopped: %w", cmp.Or(w.running.err, ctx.Err()))
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// checkEmittedTopics explains at once an outbox that would never drain.
func (w *world) checkEmittedTopics(ctx context.Context) error {
	plan, err := worker.PlanTopics(w.config, w.spec)
	if err != nil {
		return err
	}
	strays, err := w.column(ctx, "SELECT DISTINCT topic FROM workertest.emitted WHERE topic <> ALL($1)", plan.All())
	if len(strays) > 0 {
		return fmt.Errorf("the handler emits to %q, which `setup` does not create; return it from Spec.Prepare, in OwnTopics.Emits", strays)
	}
	return err
}

func caughtUp(status admin.Status) bool {
	return status.Lag != nil && *status.Lag == 0 && status.Outbox.Due == 0
}

// column runs a query that has one column of text.
func (w *world) column(ctx context.Context, sql string, args ...any) ([]string, error) {
	rows, _ := w.db.Query(ctx, sql, args...) // CollectRows reports the error.
	return pgx.CollectRows(rows, pgx.RowTo[string])
}

// takeEmitted returns the records that were committed to the outbox since the last call, in order.
func (w *world) takeEmitted(ctx context.Context) ([]worker.Message, error) {
	rows, _ := w.db.Query(ctx, `WITH taken AS (DELETE FROM workertest.emitted RETURNING *)
		SELECT topic, key, value, header_keys, header_values FROM taken ORDER BY id`)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (worker.Message, error) {
		var message worker.Message
		var names, values [][]byte
		err := row.Scan(&message.Topic, &message.Key, &message.Value, &names, &values)
		for i, name := range names {
			message.Headers = append(message.Headers, worker.Header{Key: string(name), Value: values[i]})
		}
		return message, err
	})
}
