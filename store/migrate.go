package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"

	enginesql "example.com/onceward/sql/engine"
)

// Line is a series of goose migrations with a version table of its own, so that the engine and a
// domain number theirs without regard to each other. Files may be nil.
type Line struct {
	Name  string
	Files fs.FS
}

// EngineLine holds the engine's own tables.
var EngineLine = Line{Name: "onceward", Files: enginesql.Migrations}

// ErrBehind means that the database lacks a migration which this binary needs.
var ErrBehind = errors.New("the database schema is behind")

const migrationLock = 0x6f6e6300

// The name goes into SQL unquoted, and with its suffix must fit Postgres's 63 bytes.
var lineName = regexp.MustCompile(`^[a-z][a-z0-9_]{0,49}$`)

func (l Line) table() string { return l.Name + "_migrations" }

func (l Line) files() ([]string, error) {
	if !lineName.MatchString(l.Name) {
		return nil, fmt.Errorf("%q cannot name a line of migrations: use up to 50 lower-case letters, digits and _, a letter first", l.Name)
	}
	if l.Files == nil {
		return nil, nil
	}
	files, err := fs.Glob(l.Files, "*.sql")
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("the migrations of %s have no .sql file at their root", l.Name)
	}
	return files, err
}

// Migrate applies what each line lacks, in the order given. Any number of callers may race.
// It opens two connections of its own with the pool's settings.
func Migrate(ctx context.Context, pool *pgxpool.Pool, lines ...Line) error {
	config := pool.Config().ConnConfig
	config.Tracer = nil
	// Prepared statements would be state on the connection, which a pooler does not keep.
	config.DefaultQueryExecMode = pgx.QueryExecModeExec
	db := stdlib.OpenDB(*config)
	defer db.Close()

	lock, err := lockMigrations(ctx, db)
	if err != nil {
		return err
	}
	defer lock.Rollback()

	for i, line := range lines {
		if slices.ContainsFunc(lines[:i], func(other Line) bool { return other.Name == line.Name }) {
			return fmt.Errorf("two lines of migrations are named %s", line.Name)
		}
		if err := line.migrate(ctx, db); Refused(err) {
			return fmt.Errorf("migrating %s: %w; run this as the role that owns the schema", line.Name, err)
		} else if err != nil {
			return fmt.Errorf("migrating %s: %w", line.Name, err)
		}
	}
	return nil
}

func (l Line) migrate(ctx context.Context, db *sql.DB) error {
	if files, err := l.files(); err != nil || len(files) == 0 {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectPostgres, db, l.Files,
		goose.WithTableName(l.table()), goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return err
	}
	_, err = provider.Up(ctx)
	return err
}

// lockMigrations holds the lock in an open transaction, the only kind that a pooler in transaction mode keeps.
// It polls: a blocked waiter would hold one of the pooler's connections, and a snapshot that
// CREATE INDEX CONCURRENTLY waits for.
func lockMigrations(ctx context.Context, db *sql.DB) (*sql.Tx, error) {
	for {
		tx, err := db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
		if err != nil {
			return nil, err
		}
		var locked bool
		if err = tx.QueryRowContext(ctx, "SELECT pg_try_advisory_xact_lock($1::int, 0)", migrationLock).Scan(&locked); locked {
			if _, err = tx.ExecContext(ctx, "SET LOCAL idle_in_transaction_session_timeout = 0"); err == nil {
				return tx, nil
			}
		}
		if err := errors.Join(err, tx.Rollback()); err != nil {
			return nil, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// CheckSchema returns an error wrapping ErrBehind if a line lacks one of its migrations. A newer schema
// is fine, so that old code runs during a deploy. It only reads; other errors are returned as they are.
func CheckSchema(ctx context.Context, db DBTX, lines ...Line) error {
	for _, line := range lines {
		files, err := line.files()
		if err != nil {
			return err
		}
		if len(files) == 0 {
			continue
		}
		var applied []int64
		err = db.QueryRow(ctx, "SELECT array_agg(version_id) FROM "+line.table()+" WHERE is_applied").Scan(&applied)
		const undefinedTable = "42P01"
		if pgErr, ok := errors.AsType[*pgconn.PgError](err); err != nil && (!ok || pgErr.Code != undefinedTable) {
			return err
		}
		for _, file := range files {
			version, err := goose.NumericComponent(file)
			if err != nil {
				return fmt.Errorf("migration %s of %s: %w", file, line.Name, err)
			}
			if !slices.Contains(applied, version) {
				return fmt.Errorf("%w: it lacks migration %s of %s; run `onceward setup`", ErrBehind, file, line.Name)
			}
		}
	}
	return nil
}
