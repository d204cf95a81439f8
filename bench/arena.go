package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/jackc/pgx/v5"

	"example.com/onceward/internal/devstack"
)

// arena is what all contestants share.
type arena struct {
	postgres *devstack.Postgres
	brokers  string
	// binary is the built onceward, which also makes every contestant's tables.
	binary string
}

// postgresSettings size a small production server. Durability is left as Postgres ships it.
var postgresSettings = map[string]string{"shared_buffers": "1GB", "max_wal_size": "4GB"}

func withArena(ctx context.Context, use func(*arena) error) (err error) {
	dir, err := os.MkdirTemp("", "onceward-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	binary := filepath.Join(dir, "onceward")
	if output, err := exec.CommandContext(ctx, "go", "build", "-o", binary, "example.com/onceward/cmd/onceward").CombinedOutput(); err != nil {
		return fmt.Errorf("building onceward: %w\n%s", err, output)
	}
	postgres, err := devstack.StartPostgres(ctx, devstack.PostgresOptions{Settings: postgresSettings})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, postgres.Close()) }()
	kafka, err := devstack.StartKafka(ctx, devstack.KafkaOptions{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, kafka.Close()) }()
	return use(&arena{postgres: postgres, brokers: kafka.Addr(), binary: binary})
}

// trial is one contestant's run on a course, with a new database and a new consumer group.
type trial struct {
	*arena
	course
	group, databaseURL string
	// db is for watching and checking the books.
	db *pgx.Conn
}

// try runs a trial. A result counts only if the books are right afterwards.
func (a *arena) try(ctx context.Context, course course, c contestant, measure measure) (r result, err error) {
	t := &trial{arena: a, course: course, group: uniqueName()}
	if t.topic == "" {
		if t.topic, err = a.createTopic(ctx); err != nil {
			return r, err
		}
	}
	if t.databaseURL, err = a.postgres.CreateDatabase(ctx, t.group); err != nil {
		return r, err
	}
	defer func() { err = errors.Join(err, a.postgres.DropDatabase(context.WithoutCancel(ctx), t.group)) }()
	if t.db, err = pgx.Connect(ctx, t.databaseURL); err != nil {
		return r, err
	}
	defer t.db.Close(ctx)
	if err := t.runOnceward(ctx, "setup", "--from", "beginning"); err != nil {
		return r, err
	}
	// No trial pays for flushing the one before it.
	if _, err := t.db.Exec(ctx, "CHECKPOINT"); err != nil {
		return r, err
	}
	if r, err = measure(c, ctx, t); err != nil {
		return r, err
	}
	return r, checkBooks(ctx, t.db, t.stream.first(r.events))
}
