package cli_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/onceward/internal/cli"
	"example.com/onceward/internal/testdomain"
	"example.com/onceward/internal/testenv"
	"example.com/onceward/worker"
	"example.com/onceward/worker/admin"
)

// backlogOf makes n events, all of one key if one is given.
func backlogOf(n int, key string) []testdomain.Event {
	events := make([]testdomain.Event, n)
	for i := range events {
		events[i] = event(fmt.Sprint(key, "#", i), key)
		if key == "" {
			events[i].Key = events[i].ID
		}
	}
	return events
}

func (s *site) awaitLimits(kinds ...admin.LimitKind) (last admin.Diagnosis) {
	s.t.Helper()
	defer func() { s.t.Logf("the last limits were %v", last.Limits) }()
	testenv.Eventually(s.t, fmt.Sprint("the limits are ", kinds), func() bool {
		last = decodeLines[admin.Diagnosis](s.t, s.ok("status", "--json"))[0]
		return slices.EqualFunc(last.Limits, kinds, func(limit admin.Limit, kind admin.LimitKind) bool { return limit.Kind == kind })
	})
	return last
}

func TestStatusNamesAHotPartitionAndItsKey(t *testing.T) {
	s := newSite(t)
	s.ok("setup", "--partitions", "3")
	s.send(backlogOf(150, "")...)
	if even := s.awaitLimits(admin.LimitNoWorker); len(even.HotPartitions)+len(even.HotKeys) > 0 {
		t.Fatalf("an even backlog has nothing hot: %+v", even)
	}

	const whale = "whale\x1b[2J"
	s.send(slices.Concat([]testdomain.Event{failing("first", whale)}, backlogOf(399, whale))...)
	d := s.awaitLimits(admin.LimitNoWorker)
	if len(d.HotPartitions) != 1 || len(d.HotKeys) != 1 || d.HotKeys[0].Key != whale || d.HotKeys[0].Partition != d.HotPartitions[0].Partition {
		t.Fatalf("got %+v and %+v", d.HotPartitions, d.HotKeys)
	}
	s.fails(0, `Hot key: whale\x1b[2J has 400 of the next`, "status")

	s.startWorker()
	s.awaitCounts(admin.Counts{Read: 550, Applied: 150, Dead: 1, Waiting: 399, Held: 399})
	s.fails(0, fmt.Sprintf("has 400 events in line in %s/%d, and the first is dead", s.topic, d.HotKeys[0].Partition), "status")
	if d = s.awaitLimits(); len(d.Members) != 1 || !slices.Equal(d.Members[0].Assignment[s.topic], []int32{0, 1, 2}) {
		t.Fatalf("got the members %+v", d.Members)
	}
}

func TestStatusTellsWhereABatchSpendsItsTime(t *testing.T) {
	for name, c := range map[string]struct {
		statement, detail string
		kind              admin.LimitKind
	}{
		"statement": {"SELECT pg_sleep(0.1)", "in statements", admin.LimitPostgres},
		"lock":      {"SELECT pg_advisory_xact_lock(7)", "waiting for locks", admin.LimitPostgres},
		"handler":   {"", "outside Postgres", admin.LimitWorker},
	} {
		t.Run(name, func(t *testing.T) {
			s := readySite(t)
			s.env["ONCEWARD_SHUTDOWN_TIMEOUT"], s.env["ONCEWARD_LOCK_TIMEOUT"] = "2s", "25s"
			if _, err := s.connect().Exec(t.Context(), "SELECT pg_advisory_lock(7)"); err != nil {
				t.Fatal(err)
			}
			domain := testdomain.New(testdomain.Each)
			domain.Apply = worker.Each(func(ctx context.Context, tx *worker.Tx, _ *worker.Event[testdomain.Event]) error {
				if c.statement == "" {
					time.Sleep(100 * time.Millisecond)
					return nil
				}
				return tx.QueryRow(ctx, c.statement).Scan(nil)
			})
			s.service = domain
			s.send(backlogOf(2000, "")...)
			s.startWorker()
			testenv.Eventually(t, "the time goes "+c.detail, func() bool {
				limits := s.awaitLimits(c.kind, admin.LimitPartitions).Limits
				return strings.Contains(limits[0].Detail, c.detail) && strings.Contains(limits[1].Detail, "too few partitions: 1")
			})
		})
	}
}

func TestStatusNamesThePartnerThatIsDown(t *testing.T) {
	s := readySite(t)
	domain := testdomain.New(testdomain.Runs)
	domain.Partners = []worker.AnyPartner[testdomain.Event]{&worker.Partner[testdomain.Event, bool]{
		Name:  "bank",
		Needs: func(*worker.Event[testdomain.Event]) bool { return true },
		Call: func(context.Context, worker.Call, *worker.Event[testdomain.Event]) (bool, error) {
			return false, worker.Unavailable(errors.New("closed"))
		},
	}}
	s.service = domain
	s.send(backlogOf(3, "")...)
	s.startWorker()
	s.awaitLimits(admin.LimitPartner)
	s.fails(0, "Limit (partner): bank is failing or down, with 3 events", "status")
	s.ok("pause")
	s.awaitLimits(admin.LimitPaused)
}

func TestStatusWatchGoesOnThroughAFailure(t *testing.T) {
	s := newSite(t)
	s.fails(1, "onceward setup", "status", "--watch")
	s.ok("setup", "--partitions", "1")
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	var out buffer
	exited := make(chan int, 1)
	go func() {
		exited <- cli.Run(ctx, s.service, []string{"status", "--watch", "--json"}, strings.NewReader(""), &out, &buffer{}, s.getenv)
	}()
	await := func(text string) {
		t.Helper()
		testenv.Eventually(t, "it prints "+text, func() bool { return strings.Contains(out.String(), text) })
	}
	await(`"lag":0`)
	s.exec("ALTER TABLE onceward_groups RENAME TO away")
	await(`{"error":`)
	s.exec("ALTER TABLE away RENAME TO onceward_groups")
	s.send(event("e1", "a"))
	await(`"lag":1`)
	interrupt()
	if status := <-exited; status != 0 || len(decodeLines[admin.Diagnosis](t, out.String())) < 3 {
		t.Fatalf("exited with %d after\n%s", status, out.String())
	}
}
