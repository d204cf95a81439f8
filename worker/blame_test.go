package worker_test

import (
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"example.com/onceward/worker"
)

func TestRefusedRow(t *testing.T) {
	const unknown = -1
	for _, c := range []struct {
		code, where string
		want        int
	}{
		{"23514", "COPY ledger, line 37", 36},
		{"22001", "COPY ledger, line 1, column note", 0},
		{"23000", "PL/pgSQL function guard() line 3 at RAISE\nCOPY ledger, line 2", 1},
		{"23503", "", unknown},
		{"23514", "COPY ledger, Zeile 37", unknown},
		{"23514", "COPY other, line 9\nPL/pgSQL function load() line 3 at SQL statement", unknown},
		{"22P04", "COPY ledger, line 0", unknown},
		{"55P03", "COPY ledger, line 5", unknown},
	} {
		row, known := worker.RefusedRow(&pgconn.PgError{Code: c.code, Where: c.where})
		if known != (c.want != unknown) || (known && row != c.want) {
			t.Errorf("%s %q: got %d, %t; want %d", c.code, c.where, row, known, c.want)
		}
	}
}
