package store

import (
	"errors"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"
)

func TestCommitGoesWithQueuedWritesOnlyIfTheyPass(t *testing.T) {
	const (
		add     = "-- name: Add :exec\nINSERT INTO numbers VALUES ($1)"
		addSome = "-- name: AddSome :execrows\nINSERT INTO numbers SELECT generate_series(1, $1)"
	)
	ctx := t.Context()
	conn, err := openPool(t).Acquire(ctx)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Release()
	if _, err := conn.Exec(ctx, "CREATE TABLE numbers (n integer CHECK (n > 0))"); err != nil {
		t.Fatal(err)
	}
	var counts RowCounts
	commit := func(sql string, arguments ...int) (rows int, err error) {
		tx := Begin(conn.Conn(), Brief, true)
		for _, n := range arguments {
			_, _ = tx.ExecGuessing(ctx, &counts, sql, n) // As a careless handler would.
		}
		err = tx.Commit(ctx)
		tx.Rollback(ctx)
		return rows, errors.Join(err, conn.QueryRow(ctx, "WITH gone AS (DELETE FROM numbers RETURNING n) SELECT count(*) FROM gone").Scan(&rows))
	}

	if rows, err := commit(add, 1, 2); rows != 2 || err != nil {
		t.Errorf("sound writes left %d rows: %v", rows, err)
	}
	if rows, err := commit(add, 1, -1, 2); rows != 0 || err == nil {
		t.Errorf("a refused write left %d rows: %v", rows, err)
	}
	if rows, err := commit("INSERT INTO numbers VALUES ($1)", 1, -1); rows != 0 || !errors.Is(err, pgx.ErrTxCommitRollback) {
		t.Errorf("a swallowed error left %d rows: %v", rows, err)
	}
	if rows, err := commit(addSome, slices.Repeat([]int{1}, steadyRun+2)...); rows != steadyRun+2 || err != nil {
		t.Errorf("right guesses left %d rows: %v", rows, err)
	}
	if rows, err := commit(addSome, 1, 2); rows != 0 || !errors.Is(err, ErrWrongGuess) {
		t.Errorf("a wrong guess left %d rows: %v", rows, err)
	}
	if rows, err := commit(addSome, 1, 2); rows != 3 || err != nil {
		t.Errorf("the run after a wrong guess left %d rows: %v", rows, err)
	}
}
