package faulttest

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"example.com/onceward/internal/chaos/pgproxy"
	"example.com/onceward/internal/rig"
	"example.com/onceward/internal/testdomain"
	"example.com/onceward/internal/testenv"
	"example.com/onceward/worker"
)

func TestTransactionsUseFewSavepointsAndNoNotify(t *testing.T) {
	t.Parallel()
	out := testenv.Name(t)
	r := rig.New(t, testdomain.New(testdomain.Each, out))
	var writes atomic.Int32
	viaProxy(r, func() pgproxy.Judge {
		savepoints := 0
		return func(statement pgproxy.Statement) pgproxy.Verdict {
			sql := strings.ToLower(statement.SQL)
			switch {
			case strings.Contains(sql, "notify"):
				t.Errorf("the worker ran %s", statement.SQL)
			case strings.HasPrefix(sql, "begin"):
				savepoints = 0
			case strings.HasPrefix(sql, "savepoint"):
				if savepoints++; savepoints == 65 {
					t.Error("a transaction has more than 64 savepoints")
				}
			case strings.Contains(sql, "insert into effects"):
				writes.Add(1)
			}
			return pgproxy.Pass
		}
	})
	load := &stream{rig: r, emit: out}
	load.send(800)
	r.Send(event{ID: "refused", Fail: testdomain.SQL}, event{ID: "refused at commit", Fail: testdomain.Deferred})
	r.Start()
	load.settleBeside(counts{Dead: 2})
	if writes.Load() < 800 {
		t.Errorf("the proxy saw only %d writes", writes.Load())
	}
	r.AwaitSQL("SELECT count(*) = 0 FROM pg_proc WHERE pronamespace = 'public'::regnamespace AND prosrc ILIKE '%notify%'")
}

func TestOutboxDrainsWhileAnOldTransactionStopsVacuum(t *testing.T) {
	t.Parallel()
	out := testenv.Name(t)
	r := rig.New(t, testdomain.New(testdomain.Runs, out))
	old, err := r.DB.Begin(t.Context())
	r.Must(err)
	defer old.Rollback(context.Background())
	_, err = old.Exec(t.Context(), "SELECT pg_current_xact_id(), count(*) FROM onceward_outbox")
	r.Must(err)
	load, w := &stream{rig: r, emit: out}, r.Start()
	for range 3 {
		load.send(1000)
		load.settle()
	}
	r.Read(out, 3000)
	awaitReady(r, w)
	// The worker itself holds vacuum back no longer than a round.
	r.AwaitSQL(`SELECT count(*) = 0 FROM pg_stat_activity
		WHERE datname = current_database() AND backend_xid IS NOT NULL AND pid <> $1`, old.Conn().PgConn().PID())
}

func TestWorkersRunOnANewerSchema(t *testing.T) {
	t.Parallel()
	r := rig.New(t, plainDomain())
	load, w := &stream{rig: r}, r.Start()
	r.Send(event{ID: "before", Fail: testdomain.Transient})
	load.send(50)
	load.settleBeside(counts{Dead: 1})

	// A later release adds a column to every table, and records its migrations.
	for _, table := range rig.Column[string](r, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'") {
		r.Exec("ALTER TABLE " + table + " ADD COLUMN later integer NOT NULL DEFAULT 0")
	}
	lines := rig.Column[string](r, "SELECT table_name FROM information_schema.columns WHERE column_name = 'version_id' AND table_schema = 'public'")
	for _, table := range lines {
		r.Exec("INSERT INTO " + table + " (version_id, is_applied) VALUES (99999, true)")
	}
	if len(lines) != 2 {
		t.Fatalf("migration tables are %v, want the engine's and the domain's", lines)
	}
	r.Send(event{ID: "after", Fail: testdomain.Transient})
	load.send(50)
	load.settleBeside(counts{Dead: 2})
	w.Stop()
	r.Start()
	load.send(50)
	load.settleBeside(counts{Dead: 2})
}

func TestNewIdeaOfSamenessMakesNoConflicts(t *testing.T) {
	t.Parallel()
	r := rig.New(t, plainDomain())
	old, later := event{ID: "old", Key: "a"}, event{ID: "later", Key: "a"}
	r.Send(old)
	w := r.Start()
	r.Await(counts{Applied: 1})
	w.Stop()

	release := withDecoder(func(e *decoded) { e.Content = worker.Fields("now only", e.Payload.Type) })
	release.ContentVersion++
	r.Service = release
	r.Send(old, later, event{ID: "later", Key: "a", Type: "other"})
	w = r.Start()
	r.Await(counts{Applied: 2, Duplicate: 1, Dead: 1})
	w.Stop()

	r.Service = plainDomain()
	r.Send(old, later)
	r.Start()
	r.Await(counts{Applied: 2, Duplicate: 3, Dead: 1})
}

// withDecoder is the test domain with each decoded event amended.
func withDecoder(amend func(*decoded)) worker.Domain[event] {
	domain := plainDomain()
	decode := domain.Decode
	domain.Decode = func(ctx context.Context, record *worker.Record) (decoded, error) {
		e, err := decode(ctx, record)
		amend(&e)
		return e, err
	}
	return domain
}

func TestBusyWorkersCannotStarveTheRelay(t *testing.T) {
	t.Parallel()
	const workers = 6
	var busy atomic.Int32
	over := make(chan struct{})
	defer close(over)
	r := rig.New(t, hooked(func(context.Context, *worker.Tx, *decoded) error {
		busy.Add(1)
		<-over
		return nil
	}), rig.Partitions(workers), rig.With(func(c *worker.Config) { c.Workers, c.HandlerTimeout = workers, time.Hour }))
	r.Start()
	for partition := range int32(workers) {
		produceTo(r, partition, event{ID: string('a' + partition)})
		r.Eventually("one more worker is busy", func() bool { return busy.Load() > partition })
	}
	r.Exec("INSERT INTO onceward_outbox (topic, value) VALUES ($1, 'x')", r.Topic+".dlq")
	r.Read(r.Topic+".dlq", 1)
}

// Two batches that claimed the same ids in different orders would deadlock.
func TestEachBatchClaimsItsIDsInOneOrder(t *testing.T) {
	t.Parallel()
	r := rig.New(t, plainDomain(), rig.Partitions(2))
	r.Exec(`CREATE TABLE claims (n serial, batch bigint DEFAULT txid_current(), id text COLLATE "C");
		CREATE FUNCTION note_claim() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN INSERT INTO claims (id) VALUES (NEW.event_id); RETURN NEW; END$$;
		CREATE TRIGGER note_claim BEFORE INSERT ON processed_events FOR EACH ROW EXECUTE FUNCTION note_claim()`)
	load := &stream{rig: r}
	load.send(300)
	r.Start()
	load.settle()
	rising := rig.Column[bool](r, `SELECT id > previous FROM (
		SELECT id, lag(id) OVER (PARTITION BY batch ORDER BY n) AS previous FROM claims) c WHERE previous IS NOT NULL`)
	if len(rising) == 0 || slices.Contains(rising, false) {
		t.Fatalf("of %d ids that follow another in their batch, the first out of order is number %d", len(rising), slices.Index(rising, false))
	}
}
