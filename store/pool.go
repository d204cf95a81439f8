// Package store is the engine's only way to Postgres: generated queries, transactions and migrations.
package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// ErrBadURL stands in for the parser's own error, which can quote a password.
var ErrBadURL = errors.New("not a Postgres connection string; expected postgres://user:password@host:5432/database")

// Open makes a pool of at most size connections. It connects on first use.
func Open(ctx context.Context, url string, size int, tracer pgx.QueryTracer) (*pgxpool.Pool, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, explainBadURL(err)
	}
	config.MaxConns = int32(size) // Settings bound the size.
	conn := config.ConnConfig
	conn.Tracer = tracer
	if conn.ConnectTimeout == 0 {
		conn.ConnectTimeout = 5 * time.Second
	}
	if conn.RuntimeParams["application_name"] == "" {
		conn.RuntimeParams["application_name"] = "onceward"
	}
	conn.RuntimeParams["client_encoding"] = "UTF8"
	keepOpen := conn.OnPgError
	conn.OnPgError = func(c *pgconn.PgConn, err *pgconn.PgError) bool {
		if err.Code != "25P02" { // "Current transaction is aborted" only echoes an earlier error.
			c.CustomData()[lastErrorKey] = err
		}
		return keepOpen(c, err)
	}
	chooseStatementMode(config)
	probe := config.AfterConnect
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		registerUUID(conn.TypeMap())
		if registerByteArrays(conn.TypeMap()); probe == nil {
			return nil
		}
		return probe(ctx, conn)
	}
	return pgxpool.NewWithConfig(ctx, config)
}

// explainBadURL tells a fault in the TLS settings, whose errors name only files, from the rest.
func explainBadURL(err error) error {
	cause := errors.Unwrap(err)
	if cause != nil && strings.HasSuffix(err.Error(), "failed to configure TLS ("+cause.Error()+")") {
		return fmt.Errorf("TLS settings: %w", cause)
	}
	return ErrBadURL
}

const lastErrorKey = "onceward.lastError"

// LastError is the error that aborted the transaction on a connection made by Open, or nil.
func LastError(conn *pgx.Conn) error {
	err, _ := conn.PgConn().CustomData()[lastErrorKey].(error)
	return err
}

// Unreachable reports whether an error is a failure to connect to Postgres.
func Unreachable(err error) bool {
	_, failed := errors.AsType[*pgconn.ConnectError](err)
	return failed
}

// RefusesValues reports whether an error is Postgres's about a value that its type or a constraint does not take.
func RefusesValues(err error) bool {
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	return ok && (strings.HasPrefix(pgErr.Code, "22") || strings.HasPrefix(pgErr.Code, "23"))
}

// Refused reports whether Postgres turned down the password, the database's name or the role's rights.
func Refused(err error) bool {
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	return ok && (strings.HasPrefix(pgErr.Code, "28") || pgErr.Code == "3D000" || pgErr.Code == "42501")
}
