package store

import (
	"context"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// chooseStatementMode uses prepared statements unless the URL or a pooler speaks against them.
func chooseStatementMode(config *pgxpool.Config) {
	if config.ConnConfig.DefaultQueryExecMode != pgx.QueryExecModeCacheStatement || config.ConnConfig.StatementCacheCapacity == 0 {
		keepNothing(config.ConnConfig)
		return
	}
	if strings.Contains(config.ConnString(), "cache_statement") {
		return
	}

	// A connection's mode is fixed when it is made, so one that finds a pooler is replaced before its first use.
	const unfit = "onceward.unfit"
	var pooled atomic.Bool
	config.BeforeConnect = func(_ context.Context, conn *pgx.ConnConfig) error {
		if pooled.Load() {
			keepNothing(conn)
		}
		return nil
	}
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		if conn.Config().DefaultQueryExecMode != pgx.QueryExecModeCacheStatement {
			return nil
		}
		found, err := behindPooler(ctx, conn)
		if found {
			pooled.Store(true)
			conn.PgConn().CustomData()[unfit] = true
		}
		return err
	}
	config.PrepareConn = func(_ context.Context, conn *pgx.Conn) (bool, error) {
		return conn.PgConn().CustomData()[unfit] == nil, nil
	}
}

// keepNothing sets the one mode that leaves no state on a connection and still learns the types of
// parameters, which arrays of ids need.
func keepNothing(conn *pgx.ConnConfig) {
	conn.DefaultQueryExecMode, conn.DescriptionCacheCapacity = pgx.QueryExecModeCacheDescribe, 512
}

// behindPooler relies on a pooler greeting its client with a process id of its own making.
func behindPooler(ctx context.Context, conn *pgx.Conn) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, Brief.Lock)
	defer cancel()
	result := conn.PgConn().ExecParams(ctx, "SELECT pg_backend_pid()", nil, nil, nil, nil).Read()
	if result.Err != nil {
		return false, result.Err
	}
	return string(result.Rows[0][0]) != strconv.FormatUint(uint64(conn.PgConn().PID()), 10), nil
}
