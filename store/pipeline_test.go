package store

import (
	"math"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"pgregory.net/rapid"

	"example.com/onceward/internal/testenv"
	"example.com/onceward/internal/testenv/seeded"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// orPointer draws a value, a pointer to one, or a nil pointer.
func orPointer[T any](values *rapid.Generator[T]) *rapid.Generator[any] {
	return rapid.OneOf(values.AsAny(), rapid.Ptr(values, true).AsAny())
}

func TestPipelineCopiesWhatPgxCopies(t *testing.T) {
	ctx := t.Context()
	conn, err := pgx.Connect(ctx, testenv.Database(t))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, `CREATE TYPE mood AS ENUM ('held');
		CREATE TABLE theirs (t text, b bytea, i8 bigint, i4 integer, i2 smallint, at timestamptz, id uuid, list bytea[], m mood);
		CREATE TABLE ours (LIKE theirs)`); err != nil {
		t.Fatal(err)
	}
	names := []string{"t", "b", "i8", "i4", "i2", "at", "id", "list", "m"}
	text := rapid.StringMatching(`[^\x00]*`)
	bytes := rapid.OneOf(rapid.Just[[]byte](nil), rapid.SliceOf(rapid.Byte()), rapid.Just(make([]byte, 7000)))
	columns := []*rapid.Generator[any]{
		rapid.OneOf(orPointer(text), rapid.Map(text, func(s string) any { return pgtype.Text{String: s, Valid: len(s)%2 == 0} })),
		bytes.AsAny(),
		rapid.OneOf(orPointer(rapid.Int64()), rapid.Int16().AsAny()),
		orPointer(rapid.Int32()),
		orPointer(rapid.Int16()),
		orPointer(rapid.Map(rapid.Int64Range(math.MinInt64, math.MaxInt64), func(n int64) time.Time { return time.Unix(0, n) })),
		orPointer(rapid.Just(uuid.Max)),
		rapid.SliceOfN(bytes, 0, 2).AsAny(),
		rapid.Just(StateHeld).AsAny(),
	}

	seeded.Check(t, func(t *rapid.T) {
		must := func(_ any, err error) {
			if err != nil {
				t.Fatal(err)
			}
		}
		rows := make([][]any, rapid.IntRange(0, 3*fewRows).Draw(t, "rows"))
		for i := range rows {
			for j, column := range columns {
				rows[i] = append(rows[i], column.Draw(t, names[j]))
			}
		}
		tx, err := conn.Begin(ctx)
		must(nil, err)
		defer tx.Rollback(ctx)
		must(conn.CopyFrom(ctx, pgx.Identifier{"theirs"}, names, pgx.CopyFromRows(rows)))
		pipeline := newPipeline(conn, true)
		must(pipeline.CopyFrom(ctx, pgx.Identifier{"ours"}, names, pgx.CopyFromRows(rows)))
		var differing int
		must(nil, pipeline.QueryRow(ctx, `-- name: Differing :one
			SELECT count(*) FROM ((TABLE ours EXCEPT ALL TABLE theirs) UNION ALL (TABLE theirs EXCEPT ALL TABLE ours)) d`).Scan(&differing))
		if differing > 0 || pipeline.InDoubt() {
			t.Fatalf("%d rows differ; in doubt: %t", differing, pipeline.InDoubt())
		}
	})
}
