package store

import (
	"reflect"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/onceward/internal/testenv"
)

func openPool(t *testing.T) *pgxpool.Pool {
	t.Helper()
	pool, err := Open(t.Context(), testenv.Database(t), 2, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(pool.Close)
	return pool
}

// The inbox and the outbox fill in moments, long before their statistics say so.
func TestBulkStatementsGoByKeyOnTablesLastSeenEmpty(t *testing.T) {
	ctx, pool := t.Context(), openPool(t)
	if err := Migrate(ctx, pool, EngineLine); err != nil {
		t.Fatal(err)
	}
	if _, err := pool.Exec(ctx, "VACUUM ANALYZE onceward_inbox, onceward_outbox"); err != nil {
		t.Fatal(err)
	}
	var tokens []uuid.UUID
	var places []pgtype.TID
	var ids []int64
	for i := range uint32(1000) {
		tokens, places, ids = append(tokens, uuid.New()), append(places, pgtype.TID{BlockNumber: i, OffsetNumber: 1, Valid: true}), append(ids, int64(i))
	}
	conn, err := pool.Acquire(ctx)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Release()
	tx := Begin(conn.Conn(), Brief, false)
	defer tx.Rollback(ctx)
	for want, call := range map[string][]any{"Index Cond: (token = ANY": {redeemTokens, tokens, 1}, "Tid Scan": {deleteOutboxRows, places, ids}} {
		rows, err := tx.Query(ctx, "EXPLAIN "+call[0].(string), call[1:]...)
		if err != nil {
			t.Fatal(err)
		}
		lines, err := pgx.CollectRows(rows, pgx.RowTo[string])
		if plan := strings.Join(lines, "\n"); err != nil || !strings.Contains(plan, want) {
			t.Errorf("want %s, got %v and\n%.600s", want, err, plan)
		}
	}
}

func TestUUIDsGoAndComeBack(t *testing.T) {
	id, other := uuid.New(), uuid.New()
	var text string
	var one uuid.UUID
	var null, pointer *uuid.UUID
	var list []uuid.UUID
	err := openPool(t).QueryRow(t.Context(), "SELECT $1::uuid::text, $1::uuid, $2::uuid, $3::uuid, $4::uuid[]",
		id, (*uuid.UUID)(nil), &other, []uuid.UUID{other, uuid.Nil}).Scan(&text, &one, &null, &pointer, &list)
	got, want := []any{text, one, null, pointer, list}, []any{id.String(), id, (*uuid.UUID)(nil), &other, []uuid.UUID{other, uuid.Nil}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v and %v, want %v", got, err, want)
	}
}
