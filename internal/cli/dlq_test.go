package cli_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"example.com/onceward/internal/testdomain"
	"example.com/onceward/internal/testenv"
	"example.com/onceward/worker"
	"example.com/onceward/worker/admin"
)

const effects = "SELECT event_id FROM effects ORDER BY n"

func TestReplayAppliesOnceAndReleasesTheKey(t *testing.T) {
	s := readySite(t)
	s.send(failing("e1", "a"), event("e2", "a"), event("e3", "b"))
	s.startWorker()
	s.awaitCounts(admin.Counts{Read: 3, Applied: 1, Waiting: 1, Held: 1, Dead: 1})
	s.ok("verify")
	letter := s.letters()[0]
	if letter.EventID != "e1" || letter.Class != "permanent" || !strings.Contains(letter.Error, "told to fail") || *letter.Key != "a" || !letter.HoldsKey {
		t.Fatalf("got %+v", letter)
	}
	id := letter.ID.String()
	s.fails(2, "replay 1 dead letter; with no terminal", "dlq", "replay", "--all")
	s.fails(1, "does not read elsewhere", "dlq", "replay", id, "--retry-topic", "elsewhere")

	s.exec(testdomain.HealSQL, "e1")
	statuses := make([]int, 3)
	var terminals sync.WaitGroup
	for i := range statuses {
		terminals.Go(func() { statuses[i] = s.run("", "dlq", "replay", id, id, "--reason", "fixed").status })
	}
	terminals.Wait()
	if statuses[0]+statuses[1]+statuses[2] != 2 {
		t.Fatalf("exactly one replay should succeed: %v", statuses)
	}
	s.awaitCounts(admin.Counts{Read: 3, Applied: 3})
	s.wantRows(effects, "e3,e1,e2")
	s.wantRows("SELECT DISTINCT reason || ' ' || (detail->'letters'->>0) FROM onceward_audit WHERE action = 'replay'", "fixed "+id)
	s.fails(1, "already been applied", "dlq", "discard", id, "--reason", "late")
	s.fails(0, "no dead letters", "dlq", "list")
	s.ok("verify")
}

func TestDiscardReleasesTheKeyAndKeepsTheID(t *testing.T) {
	s := readySite(t)
	s.send(failing("e1", "a"), event("e2", "a"))
	s.startWorker()
	s.awaitCounts(admin.Counts{Read: 2, Waiting: 1, Held: 1, Dead: 1})
	got := s.fails(1, "no such dead letter", "dlq", "discard", s.letters()[0].ID.String(), "019c13a4-5e00-7c3b-9d1e-2f6a8b0c4d57", "--reason", "test order")
	s.expect(got, 1, "Discarded 1 dead letter.")
	s.send(event("e1", "a"))
	s.awaitCounts(admin.Counts{Read: 3, Applied: 1, Duplicate: 1, Discarded: 1})
	s.wantRows(effects, "e2")
	s.wantRows("SELECT reason FROM onceward_audit WHERE action = 'discard'", "test order")
	s.ok("verify")
}

func TestBulkActionsSpanPagesAndPartitions(t *testing.T) {
	s := newSite(t)
	s.ok("setup", "--partitions", "2")
	const n = 2300
	var events []testdomain.Event
	for i := range n {
		events = append(events, failing(fmt.Sprint("e", i), fmt.Sprint("k", i)))
	}
	s.send(events...)
	s.startWorker()
	s.awaitCounts(admin.Counts{Read: n, Dead: n})
	listed := map[string]bool{}
	for _, letter := range s.letters() {
		listed[letter.EventID] = true
	}
	if rows := strings.Count(s.ok("dlq", "list", "--limit", "5000"), "\n"); len(listed) != n || rows != n+1 {
		t.Fatalf("listed %d as JSON and %d lines of text", len(listed), rows)
	}
	s.exec("INSERT INTO healed SELECT 'e' || i FROM generate_series(0, 999) i")
	s.fails(0, "To follow the run", "dlq", "replay", "--all", "--yes", "--keep-going", "--rate", "1000")
	testenv.Eventually(t, "the workers finish the run", func() bool { return strings.Contains(s.ok("dlq", "runs"), "finished") })
	s.awaitCounts(admin.Counts{Read: n, Applied: 1000, Dead: n - 1000})
	s.fails(0, "Discarded 1300 dead letters", "dlq", "discard", "--all", "--yes", "--reason", "hopeless")
	s.awaitCounts(admin.Counts{Read: n, Applied: 1000, Discarded: n - 1000})
	s.ok("verify")
}

func TestAnActionTouchesOnlyWhatWasConfirmed(t *testing.T) {
	s := readySite(t)
	s.send(failing("e1", "a"))
	s.startWorker()
	s.awaitCounts(admin.Counts{Read: 1, Dead: 1})
	config := worker.DefaultConfig()
	config.DatabaseURL, config.Kafka.Brokers = s.env["ONCEWARD_DATABASE_URL"], s.env["ONCEWARD_BROKERS"]
	config.Topics, config.Group = []string{s.topic}, s.group
	group := must(admin.Open(t.Context(), config, s.service.Describe()))
	defer group.Close()
	confirmed := must(group.SelectAll(t.Context()))

	s.ok("dlq", "replay", "--all", "--yes")
	s.send(failing("e2", "b"))
	testenv.Eventually(t, "both are dead", func() bool { return len(s.letters()) == 2 })
	outcome := must(group.Discard(t.Context(), confirmed, "stale"))
	if outcome.Done != 0 || len(outcome.Skipped) != 1 || !strings.Contains(outcome.Skipped[0].Why, "changed meanwhile") || len(s.letters()) != 2 {
		t.Fatalf("got %+v", outcome)
	}
}
