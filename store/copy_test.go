package store

import (
	"fmt"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"

	"example.com/onceward/internal/testenv"
)

// COPY's binary rows carry no types, and the eight bytes of a small bigint are a valid numeric: zero.
func TestCopyFollowsAColumnWhoseTypeHasChanged(t *testing.T) {
	for _, queues := range [][2]bool{{true, true}, {false, false}, {true, false}, {false, true}} {
		t.Run(fmt.Sprint("queues ", queues), func(t *testing.T) {
			ctx := t.Context()
			must := func(_ any, err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			conn, err := pgx.Connect(ctx, testenv.Database(t))
			must(nil, err)
			defer conn.Close(ctx)
			rows := slices.Repeat([][]any{{int64(1250)}}, 2*fewRows)
			for i, change := range []string{"CREATE TABLE entries (amount bigint)", "ALTER TABLE entries ALTER amount TYPE numeric"} {
				must(conn.Exec(ctx, change))
				must(nil, pgx.BeginFunc(ctx, conn, func(pgx.Tx) error {
					_, err := newPipeline(conn, queues[i]).CopyFrom(ctx, pgx.Identifier{"entries"}, []string{"amount"}, pgx.CopyFromRows(rows))
					return err
				}))
			}
			var right int
			must(nil, conn.QueryRow(ctx, "SELECT count(*) FROM entries WHERE amount = 1250").Scan(&right))
			if right != 2*len(rows) {
				t.Fatalf("%d of %d rows have their amount", right, 2*len(rows))
			}
		})
	}
}
