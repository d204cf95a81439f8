package faulttest

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/onceward/internal/chaos/pgproxy"
	"example.com/onceward/internal/rig"
	"example.com/onceward/internal/testdomain"
	"example.com/onceward/internal/testenv"
	"example.com/onceward/worker"
)

// gate stops the first run of a handler until it is opened.
type gate struct {
	opened chan struct{}
	used   atomic.Bool
	open   func()
}

func newGate(t *testing.T) *gate {
	g := &gate{opened: make(chan struct{})}
	g.open = sync.OnceFunc(func() { close(g.opened) })
	t.Cleanup(g.open)
	return g
}

func (g *gate) pass() {
	if !g.used.Swap(true) {
		<-g.opened
	}
}

func (g *gate) await(r *rig.Rig) {
	r.T.Helper()
	r.Eventually("the handler reaches the gate", g.used.Load)
}

func TestPostgresDownForLongerThanThePollInterval(t *testing.T) {
	t.Parallel()
	const pollInterval = 6 * time.Second
	midBatch := newGate(t)
	r, postgres := onOwnPostgres(t, hooked(func(context.Context, *worker.Tx, *decoded) error {
		midBatch.pass()
		return nil
	}), rig.Partitions(2), noRetries, properties("session.timeout.ms=6000", "max.poll.interval.ms=6000"),
		rig.With(func(c *worker.Config) { c.BatchBytes, c.BufferBytes = 16<<10, 64<<10 }))
	load, w := &stream{rig: r}, r.Start()
	load.send(1000)
	midBatch.await(r)
	postgres.Crash()
	midBatch.open()
	w.AwaitWaiting(t, "Postgres")
	time.Sleep(pollInterval + 2*time.Second)
	r.Must(w.Broken())

	r.Must(postgres.Start(t.Context()))
	r.DB.Reset()
	load.settle()
	awaitReady(r, w)
	if r.Log.Has("partitions given up") || strings.Count(r.Log.String(), "partitions assigned") != 1 {
		t.Error("the worker left its group")
	}
}

func TestWorkerStartedWhilePostgresIsDownWaitsForIt(t *testing.T) {
	t.Parallel()
	r, postgres := onOwnPostgres(t, plainDomain(), noRetries)
	load := &stream{rig: r}
	load.send(100)
	r.Must(postgres.Stop(t.Context()))
	r.Start().AwaitWaiting(t, "refused")
	r.Must(postgres.Start(t.Context()))
	r.DB.Reset()
	load.settle()
}

// asOrdinaryRole makes workers connect as an ordinary role, to which limits and grants apply.
func asOrdinaryRole(r *rig.Rig) (role string) {
	role = strings.ReplaceAll(testenv.Name(r.T), "-", "_")
	r.Exec("CREATE ROLE " + role + " LOGIN PASSWORD 'test'")
	r.Exec("GRANT ALL ON ALL TABLES IN SCHEMA public TO " + role)
	r.Exec("GRANT ALL ON ALL SEQUENCES IN SCHEMA public TO " + role)
	address, err := url.Parse(r.Config.DatabaseURL)
	r.Must(err)
	address.User = url.UserPassword(role, "test")
	r.Config.DatabaseURL = address.String()
	return role
}

func TestDatabaseThatRefusesWorkSpendsNoAttempt(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ fault, mend, reason string }{
		"read-only":          {"ALTER ROLE who SET default_transaction_read_only = on", "ALTER ROLE who RESET ALL", "read-only"},
		"out of connections": {"ALTER ROLE who CONNECTION LIMIT 0", "ALTER ROLE who CONNECTION LIMIT -1", "too many connections"},
		"login withdrawn":    {"ALTER ROLE who NOLOGIN", "ALTER ROLE who LOGIN", "not permitted to log in"},
		"grant withdrawn":    {"REVOKE INSERT ON effects FROM who", "GRANT INSERT ON effects TO who", "permission denied"},
		"column missing":     {"ALTER TABLE effects RENAME amount TO sum", "ALTER TABLE effects RENAME sum TO amount", "amount"},
		"disk full": {
			"CREATE TRIGGER no_room BEFORE INSERT ON effects EXECUTE FUNCTION disk_full()", "DROP TRIGGER no_room ON effects", "No space left",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, testdomain.New(testdomain.Each), rig.Partitions(2), noRetries)
			r.Exec(`CREATE FUNCTION disk_full() RETURNS trigger LANGUAGE plpgsql
				AS $$BEGIN RAISE 'No space left on device' USING ERRCODE = 'disk_full'; END$$`)
			role := asOrdinaryRole(r)
			load, w := &stream{rig: r}, r.Start()
			load.send(50)
			load.settle()

			r.Exec(strings.ReplaceAll(test.fault, "who", role))
			r.AwaitSQL("SELECT coalesce(bool_and(pg_terminate_backend(pid, 5000)), true) FROM pg_stat_activity WHERE usename = $1", role)
			load.send(50)
			w.AwaitWaiting(t, test.reason)
			time.Sleep(time.Second) // Several tries fail meanwhile.
			if got := status(r).Counts; got != (counts{Read: 50, Applied: 50}) {
				t.Fatalf("during the outage the counts became %+v", got)
			}

			r.Exec(strings.ReplaceAll(test.mend, "who", role))
			load.settle()
			awaitReady(r, w)
			if r.Log.Has("partitions given up") {
				t.Error("the worker left its group")
			}
		})
	}
}

// viaProxy makes workers reach Postgres through a judge, which may cut their connections.
func viaProxy(r *rig.Rig, newJudge func() pgproxy.Judge) {
	address, err := url.Parse(r.Config.DatabaseURL)
	r.Must(err)
	proxy, err := pgproxy.Start(address.Host, newJudge)
	r.Must(err)
	r.T.Cleanup(func() { r.Must(proxy.Close()) })
	address.Host, address.RawQuery = proxy.Addr(), "sslmode=disable"
	r.Config.DatabaseURL = address.String()
}

func TestConnectionCutAroundCommit(t *testing.T) {
	t.Parallel()
	for name, cut := range map[string]pgproxy.Verdict{"never arrives": pgproxy.CutBefore, "reply is lost": pgproxy.CutAfter} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, plainDomain(), noRetries, rig.With(func(c *worker.Config) { c.BatchSize = 50 }))
			var commits atomic.Int32
			viaProxy(r, func() pgproxy.Judge {
				wrote := false
				return func(statement pgproxy.Statement) pgproxy.Verdict {
					wrote = wrote || strings.Contains(statement.SQL, "INSERT INTO effects")
					if wrote && strings.EqualFold(statement.SQL, "commit") {
						if wrote = false; commits.Add(1)%2 == 1 {
							return cut
						}
					}
					return pgproxy.Pass
				}
			})
			load := &stream{rig: r}
			r.Send(event{ID: "bad", Key: "x", Fail: testdomain.Permanent}, event{ID: "behind", Key: "x"})
			load.send(300)
			w := r.Start()
			load.settleBeside(counts{Dead: 1, Waiting: 1, Held: 1})
			awaitReady(r, w)
			if commits.Load() < 6 || r.Log.Has("gone back in time") {
				t.Errorf("want at least 3 cuts and no talk of a restore, got %d commits", commits.Load())
			}
		})
	}
}

func TestKafkaDownWhileEventsCommit(t *testing.T) {
	t.Parallel()
	broker, out, midBatch := testenv.OwnBroker(t), testenv.Name(t), newGate(t)
	var down atomic.Bool
	broker.Cluster().Control(func(kmsg.Request) (kmsg.Response, error, bool) {
		broker.Cluster().KeepControl()
		if down.Load() {
			return nil, errors.New("the broker is down"), true
		}
		return nil, nil, false
	})
	domain := hooked(func(context.Context, *worker.Tx, *decoded) error {
		midBatch.pass()
		return nil
	})
	domain.Spec = testdomain.New(testdomain.Each, out).Spec
	r := rig.New(t, domain, onBroker(broker), noRetries)
	load := &stream{rig: r, emit: out}
	load.send(100)
	w := r.Start()
	midBatch.await(r)
	down.Store(true)
	midBatch.open()
	r.AwaitSQL("SELECT count(*) > 0 FROM onceward_outbox")
	w.AwaitWaiting(t, "Kafka")
	r.AwaitSQL("SELECT count(*) = (SELECT count(*) FROM effects) AND max(refusals) = 0 FROM onceward_outbox")

	down.Store(false)
	load.send(100)
	load.settle()
	awaitReady(r, w)
	ids := map[string]bool{}
	for _, record := range r.Read(out, 200) {
		ids[rig.Header(record, "event-id")] = true
	}
	if len(ids) != 200 {
		t.Errorf("%d distinct records went out, want 200", len(ids))
	}
}

func TestShutdownKeepsItsDeadlineWhenKafkaGoesSilent(t *testing.T) {
	t.Parallel()
	broker, over := testenv.OwnBroker(t), make(chan struct{})
	defer close(over)
	r := rig.New(t, plainDomain(), onBroker(broker), properties("session.timeout.ms=200000", "socket.timeout.ms=200000"),
		rig.With(func(c *worker.Config) { c.ShutdownTimeout = time.Second }))
	load, w := &stream{rig: r}, r.Start()
	r.AwaitOwners(1)
	var committing atomic.Bool
	broker.Cluster().ControlKey(kmsg.OffsetCommit.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		committing.Store(true)
		broker.Cluster().SleepControl(func() { <-over })
		return nil, nil, false
	})
	load.send(10)
	r.Eventually("a commit hangs", committing.Load)

	var stopped atomic.Bool
	go func() {
		w.Stop()
		stopped.Store(true)
	}()
	r.Eventually("the worker stops", stopped.Load)
	awaitLog(r, "stopped at the deadline")
}
