package pgproxy_test

import (
	"net/url"
	"testing"

	"github.com/jackc/pgx/v5"

	"example.com/onceward/internal/chaos/pgproxy"
	"example.com/onceward/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestVerdictOnCommit(t *testing.T) {
	const insert = "INSERT INTO rows VALUES ($1)"
	for _, test := range []struct {
		name          string
		verdict       pgproxy.Verdict
		replied, kept bool
	}{
		{"pass", pgproxy.Pass, true, true},
		{"cut before", pgproxy.CutBefore, false, false},
		{"cut after", pgproxy.CutAfter, false, true},
	} {
		t.Run(test.name, func(t *testing.T) {
			ctx := t.Context()
			connect := func(u *url.URL) *pgx.Conn {
				conn, err := pgx.Connect(ctx, u.String())
				if err != nil {
					t.Fatal(err)
				}
				t.Cleanup(func() { conn.Close(ctx) })
				return conn
			}
			database, err := url.Parse(testenv.Database(t))
			if err != nil {
				t.Fatal(err)
			}
			direct := connect(database)
			if _, err := direct.Exec(ctx, "CREATE TABLE rows (name text)"); err != nil {
				t.Fatal(err)
			}
			proxy, err := pgproxy.Start(database.Host, func() pgproxy.Judge {
				inserted := false
				return func(s pgproxy.Statement) pgproxy.Verdict {
					inserted = inserted || (s.SQL == insert && string(s.Arguments[0]) == "one")
					if inserted && s.SQL == "commit" {
						return test.verdict
					}
					return pgproxy.Pass
				}
			})
			if err != nil {
				t.Fatal(err)
			}
			defer proxy.Close()
			database.Host = proxy.Addr()

			err = pgx.BeginFunc(ctx, connect(database), func(tx pgx.Tx) error {
				_, err := tx.Exec(ctx, insert, "one")
				return err
			})
			if (err == nil) != test.replied {
				t.Errorf("the transaction ended with %v", err)
			}
			var kept bool
			if err := direct.QueryRow(ctx, "SELECT EXISTS (SELECT FROM rows)").Scan(&kept); err != nil || kept != test.kept {
				t.Errorf("the row was kept: %t (%v), want %t", kept, err, test.kept)
			}
		})
	}
}
