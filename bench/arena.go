package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"
	"github.com/jackc/pgx/v5"

	"example.com/onceward/internal/devstack"
)

// arena is what all contestants share.
type arena struct {
	options
	postgres *devstack.Postgres
	// server is connected to no trial's database.
	server  *pgx.Conn
	brokers string
	admin   *kafka.AdminClient
	// binary is the built worker, which also makes every contestant's tables.
	binary string

	courses  map[string]*course
	jvms     map[string]*jvm
	cleanups []func() error
}

// postgresSettings size a small production server. Durability is left as Postgres ships it.
var postgresSettings = map[string]string{"shared_buffers": "1GB", "max_wal_size": "4GB", "track_commit_timestamp": "on"}

// open builds the worker and starts the servers. Call close even if it fails.
func (a *arena) open(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "onceward-bench-")
	if err != nil {
		return err
	}
	a.onClose(func() error { return os.RemoveAll(dir) })
	a.binary = filepath.Join(dir, "onceward")
	if err := runQuietly(exec.CommandContext(ctx, "go", "build", "-o", a.binary, "example.com/onceward/bench/worker")); err != nil {
		return err
	}
	postgres, err := devstack.StartPostgres(ctx, devstack.PostgresOptions{Settings: postgresSettings})
	if err != nil {
		return err
	}
	a.onClose(postgres.Close)
	broker, err := devstack.StartKafka(ctx, devstack.KafkaOptions{})
	if err != nil {
		return err
	}
	a.onClose(broker.Close)
	return a.connect(ctx, postgres, broker.Addr())
}

func (a *arena) connect(ctx context.Context, postgres *devstack.Postgres, brokers string) (err error) {
	a.postgres, a.brokers, a.courses, a.jvms = postgres, brokers, map[string]*course{}, map[string]*jvm{}
	if a.server, err = pgx.Connect(ctx, postgres.URL("postgres")); err != nil {
		return err
	}
	a.onClose(func() error { return a.server.Close(context.WithoutCancel(ctx)) })
	if a.admin, err = kafka.NewAdminClient(&kafka.ConfigMap{"bootstrap.servers": brokers, "log_level": 3}); err != nil {
		return err
	}
	a.onClose(func() error { a.admin.Close(); return nil })
	return nil
}

// runCleanups goes from the last to the first.
func runCleanups(cleanups []func() error) (err error) {
	for _, cleanup := range slices.Backward(cleanups) {
		err = errors.Join(err, cleanup())
	}
	return err
}

func (a *arena) onClose(cleanup func() error) { a.cleanups = append(a.cleanups, cleanup) }

func (a *arena) close() error { return runCleanups(a.cleanups) }

func runQuietly(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return nil
}

// patience is how long anything may stand still before a trial is given up.
const patience = 2 * time.Minute

// await polls until look says done, for as long as its count moves. No timing depends on how often it looks.
func await(ctx context.Context, what string, look func() (count int, done bool, err error)) error {
	for before, moved := 0, time.Now(); ; {
		count, done, err := look()
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err != nil || done:
			return err
		case count != before:
			before, moved = count, time.Now()
		case time.Since(moved) > patience:
			return fmt.Errorf("%s stood at %d for %s", what, count, patience)
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
