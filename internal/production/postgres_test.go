//go:build production

package production_test

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/onceward/internal/devstack"
	"example.com/onceward/internal/testdomain"
	"example.com/onceward/internal/testenv"
	"example.com/onceward/store"
	"example.com/onceward/worker/admin"
	"example.com/onceward/worker/relay"
)

const password = "change-me"

// books is a server that requires TLS, with the database and roles of the manual.
type books struct {
	t        *testing.T
	postgres *devstack.Postgres
	addr, ca string
}

func newBooks(t *testing.T) *books {
	b := &books{t: t, postgres: testenv.OwnPostgres(t), ca: writeFile(t, "ca.pem", certificates.Authority)}
	check(t, b.postgres.RequireTLS(t.Context(), certificates))
	b.addr = b.postgres.Addr()
	runDocumented(t, b.postgres.URL("postgres"), "production.md", "CREATE ROLE")
	return b
}

func (b *books) grant() { runDocumented(b.t, b.url("books_owner"), "production.md", "REVOKE") }

func (b *books) usePooler(roles ...string) {
	passwords := map[string]string{}
	for _, role := range roles {
		passwords[role] = password
	}
	pooler, err := devstack.StartPgBouncer(b.t.Context(), b.postgres, certificates, passwords)
	check(b.t, err)
	b.t.Cleanup(func() { check(b.t, pooler.Close()) })
	b.addr = pooler.Addr()
}

func (b *books) url(role string) string {
	return fmt.Sprintf("postgres://%s:%s@%s/books?sslmode=verify-full&sslrootcert=%s", role, password, b.addr, url.QueryEscape(b.ca))
}

func (b *books) shell(role string) *shell {
	s := newShell(b.t)
	s.env["ONCEWARD_DATABASE_URL"], s.env["ONCEWARD_BROKERS"] = b.url(role), testenv.Brokers(b.t)
	return s
}

// connect prepares no statement, as the URL may be a pooler's.
func connect(t *testing.T, url string) *pgx.Conn {
	t.Helper()
	return connectIn(t, url, pgx.QueryExecModeCacheDescribe)
}

func connectIn(t *testing.T, url string, mode pgx.QueryExecMode) *pgx.Conn {
	t.Helper()
	config := must(pgx.ParseConfig(url))
	config.DefaultQueryExecMode = mode
	conn, err := pgx.ConnectConfig(t.Context(), config)
	check(t, err)
	t.Cleanup(func() { conn.Close(context.Background()) })
	return conn
}

// runDocumented runs the manual's own SQL: the block that starts with the given words.
func runDocumented(t *testing.T, url, page, start string) {
	t.Helper()
	_, rest, found := strings.Cut(string(must(os.ReadFile(filepath.Join(root, "docs", page)))), "```sql\n"+start)
	if !found {
		t.Fatalf("docs/%s has no SQL that starts with %s", page, start)
	}
	block, _, _ := strings.Cut(start+rest, "```")
	conn := connect(t, url)
	for statement := range strings.Lines(block) {
		_, err := conn.Exec(t.Context(), statement)
		check(t, err)
	}
}

func TestPostgresOverTLSWithNoDDLRights(t *testing.T) {
	t.Parallel()
	b := newBooks(t)
	s := b.shell("books_worker")
	s.ok("setup", "--partitions", "2", "--database-url", b.url("books_owner"))
	s.expect(1, "permission denied", "run")
	b.grant()
	everyCommand(s)

	conn := connect(t, b.url("books_worker"))
	for _, statement := range []string{
		"CREATE TABLE t ()", "CREATE TEMP TABLE t ()", "CREATE SCHEMA s", "TRUNCATE processed_events", "DROP TABLE effects",
		"ALTER TABLE onceward_audit DISABLE TRIGGER append_only",
	} {
		_, err := conn.Exec(t.Context(), statement)
		if refusal, ok := errors.AsType[*pgconn.PgError](err); !ok || refusal.Code != "42501" {
			t.Errorf("%s: %v", statement, err)
		}
	}
}

func TestPostgresThroughPgBouncer(t *testing.T) {
	t.Parallel()
	b := newBooks(t)
	// Before any table exists, so only the default privileges count.
	b.grant()
	b.usePooler("books_owner", "books_worker")
	s := b.shell("books_worker")
	s.expect(1, "the role that owns the schema", "setup")
	var racers sync.WaitGroup
	for n := range 3 {
		racers.Go(func() {
			t.Run(fmt.Sprint("racing setup ", n), func(t *testing.T) {
				racer := *s
				racer.t = t
				racer.ok("setup", "--partitions", "2", "--database-url", b.url("books_owner"))
			})
		})
	}
	racers.Wait()
	everyCommand(s)

	const describe, prepare = pgx.QueryExecModeCacheDescribe, pgx.QueryExecModeCacheStatement
	pooled := b.url("books_worker")
	for url, want := range map[string]pgx.QueryExecMode{
		b.postgres.URL("books"): prepare, pooled: describe,
		pooled + "&default_query_exec_mode=cache_describe":  describe,
		pooled + "&default_query_exec_mode=simple_protocol": describe,
		pooled + "&statement_cache_capacity=0":              describe,
		pooled + "&default_query_exec_mode=cache_statement": prepare,
	} {
		pool := must(store.Open(t.Context(), url, 1, nil))
		check(t, pool.AcquireFunc(t.Context(), func(conn *pgxpool.Conn) error {
			if got := conn.Conn().Config().DefaultQueryExecMode; got != want {
				t.Errorf("%s runs in mode %s", url, got)
			}
			return nil
		}))
		pool.Close()
	}
}

// everyCommand runs two workers, and each command that touches Postgres.
func everyCommand(s *shell) {
	t := s.t
	s.ok("setup")
	workers := []*buffer{s.start("run"), s.start("run", "--keep-ids", "30d", "--keep-letters", "30d")}
	s.mainJob()
	for _, logs := range workers {
		awaitPage(t, logs, "/readyz", "200 OK")
		awaitPage(t, logs, "/metrics", "onceward_dead_letters_open 1\n")
	}

	letter := firstLine[admin.Letter](t, s.ok("dlq", "list", "--json")).ID.String()
	must(connect(t, s.env["ONCEWARD_DATABASE_URL"]).Exec(t.Context(), testdomain.HealSQL, "bad"))
	s.ok("dlq", "replay", letter)
	s.await(admin.Counts{Read: 4, Applied: 3, Duplicate: 1})

	s.ok("pause", "--reason", "to build a backlog")
	s.expect(0, "New: 1.", "ids", "import", writeFile(t, "ids", "e0\n"))
	backlog := []testdomain.Event{{ID: "good", Key: "a", Amount: 1}, {ID: "poison", Key: "p", Fail: testdomain.SQL}}
	for n := range 500 {
		backlog = append(backlog, testdomain.Event{ID: fmt.Sprint("e", n), Key: fmt.Sprint(n % 50), Emit: s.emitted()})
	}
	s.ok("send", s.eventsFile(backlog...))
	s.ok("resume")
	s.await(admin.Counts{Read: 506, Applied: 502, Duplicate: 2, Dead: 2})
	s.ok("dlq", "discard", "--all", "--yes", "--reason", "a conflict and poison")

	s.ok("offsets")
	s.ok("offsets", "move", "--to", "beginning", "--reason", "to read again")
	s.expect(1, "there is no gap", "offsets", "accept-gap", "--reason", "none")
	s.await(admin.Counts{Read: 506, Applied: 502, Duplicate: 2, Discarded: 2})
	s.ok("verify")

	// A worker outlasts a missing grant or a lost statement, so only its log would tell of one.
	for _, logs := range workers {
		for _, sign := range []string{"42501", "42P05", "26000", "08P01"} {
			if strings.Contains(logs.String(), "SQLSTATE "+sign) {
				t.Errorf("a worker met SQLSTATE %s", sign)
			}
		}
	}
}

func TestPostgresIsCheckedByItsCertificate(t *testing.T) {
	t.Parallel()
	b := newBooks(t)
	s := b.shell("books_owner")
	s.ok("setup", "--outbox-only")
	s.expect(1, "no encryption", "status", "--database-url", strings.Replace(b.url("books_owner"), "verify-full", "disable", 1))
	b.ca = writeFile(t, "other.pem", strangers.Authority)
	s.expect(1, "certificate signed by unknown authority", "status", "--database-url", b.url("books_owner"))
	b.ca = filepath.Join(t.TempDir(), "missing.pem")
	s.expect(2, "missing.pem: no such file", "status", "--database-url", b.url("books_owner"))
}

func TestPostgresGrantsForTheOutboxAlone(t *testing.T) {
	t.Parallel()
	b := newBooks(t)
	for _, role := range []string{"wallets_service", "wallets_relay"} {
		must(connect(t, b.postgres.URL("postgres")).Exec(t.Context(), "CREATE ROLE "+role+" LOGIN PASSWORD '"+password+"'"))
	}
	b.usePooler("books_owner", "wallets_service", "wallets_relay")
	s := b.shell("wallets_relay")
	broker := testenv.OwnBroker(t)
	s.env["ONCEWARD_BROKERS"] = broker.Addr()
	check(t, broker.Cluster().CreateTopic(s.topic, 1, nil))
	s.ok("setup", "--outbox-only", "--database-url", b.url("books_owner"))
	s.expect(1, "permission denied", "relay")
	runDocumented(t, b.url("books_owner"), "outbox.md", "GRANT")

	logs := s.start("relay")
	// The service's connection is its own, in whichever mode it chose for the pooler.
	for _, mode := range []pgx.QueryExecMode{pgx.QueryExecModeCacheDescribe, pgx.QueryExecModeExec, pgx.QueryExecModeSimpleProtocol} {
		check(t, pgx.BeginFunc(t.Context(), connectIn(t, b.url("wallets_service"), mode), func(tx pgx.Tx) error {
			return relay.Write(t.Context(), tx, relay.Record{Topic: s.topic, Value: []byte("topped up")})
		}))
	}
	awaitPage(t, logs, "/metrics", "onceward_outbox_published_total 3\n")
	awaitPage(t, logs, "/metrics", "onceward_outbox_oldest_due_age_seconds 0\n")
}
