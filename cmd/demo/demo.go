package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"example.com/onceward/internal/devstack"
	"example.com/onceward/worker"
	"example.com/onceward/worker/admin"
	"example.com/onceward/worker/retry"
)

// demo is a running worker, and the means to feed and watch it.
type demo struct {
	out      io.Writer
	service  worker.Service
	spec     worker.Spec
	config   worker.Config
	operator *admin.Admin
	db       *pgx.Conn
	// tables are the domain's own.
	tables []string
	sent   int64
	// partner is nil unless the domain brings one.
	partner *partner
}

// partner stands in for a service that the domain calls. play sends events that need it, and checks what came of them.
type partner struct {
	play  func(context.Context, *demo) ([]worker.Check, error)
	close func()
}

// startPartner is replaced by a file of the domain's, if it has a partner. It runs before the settings are used.
var startPartner = func(worker.Spec) *partner { return nil }

// enoughAttempts sees an event through even if it meets every injected failure.
const enoughAttempts = injectedFailures + 10

// withDemo calls play while the servers and the worker run. If the worker fails, play's context ends.
func withDemo(ctx context.Context, service worker.Service, attempts int, out io.Writer, play func(context.Context, *demo) error) (err error) {
	fmt.Fprintln(out, "Starting a throwaway Postgres, a broker and the worker.")
	postgres, err := devstack.StartPostgres(ctx, devstack.PostgresOptions{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, postgres.Close()) }()
	broker, err := devstack.StartBroker(devstack.BrokerOptions{})
	if err != nil {
		return err
	}
	defer broker.Close()

	d := &demo{out: out, service: service, spec: service.Describe()}
	if d.partner = startPartner(d.spec); d.partner != nil {
		defer d.partner.close()
	}
	d.config = configure(d.spec, postgres.URL("postgres"), broker.Addr(), attempts)
	if d.operator, err = admin.Open(ctx, d.config, d.spec); err != nil {
		return err
	}
	defer d.operator.Close()
	if _, err := d.operator.Setup(ctx, admin.SetupOptions{Partitions: 3}); err != nil {
		return err
	}
	if d.db, err = pgx.Connect(ctx, d.config.DatabaseURL); err != nil {
		return err
	}
	defer d.db.Close(ctx)
	if d.tables, err = d.domainTables(ctx); err != nil {
		return err
	}
	engine, err := worker.New(d.config, service)
	if err != nil {
		return err
	}

	group, ctx := errgroup.WithContext(ctx)
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	group.Go(func() error { return engine.Run(ctx) })
	group.Go(func() error {
		defer stop()
		return play(ctx, d)
	})
	return group.Wait()
}

// configure takes nothing from the environment, so the demo cannot reach a real server.
func configure(spec worker.Spec, databaseURL, brokers string, attempts int) worker.Config {
	config := worker.DefaultConfig()
	config.DatabaseURL, config.Kafka.Brokers = databaseURL, brokers
	config.Topics, config.Group = []string{spec.Topic}, spec.Name
	// Seconds in place of an hour.
	config.Retry = retry.Policy{Initial: 25 * time.Millisecond, Multiplier: 2, Cap: 100 * time.Millisecond, Attempts: attempts}
	config.Logger = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))
	return config
}

// patience is how long the counts may stand still before the demo gives up.
const patience = time.Minute

// settle sends JSON Lines and waits until all that is left is dead, or held behind a dead letter.
func (d *demo) settle(ctx context.Context, lines io.Reader) (admin.Status, error) {
	result, err := d.operator.Send(ctx, lines, admin.SendOptions{Source: "demo"})
	if err != nil {
		return admin.Status{}, err
	}
	d.sent += result.Sent
	var before admin.Counts
	for moved := time.Now(); ; time.Sleep(50 * time.Millisecond) {
		status, err := d.operator.Status(ctx)
		switch {
		case err != nil:
			return status, err
		case status.Read >= d.sent && status.Waiting == status.Held && status.Outbox.Records == 0 && status.Lag != nil && *status.Lag == 0:
			return status, nil
		case status.Counts != before:
			before, moved = status.Counts, time.Now()
		case time.Since(moved) > patience:
			return status, fmt.Errorf("the worker is stuck at %+v of %d records", status.Counts, d.sent)
		}
	}
}
