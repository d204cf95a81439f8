package cli_test

import (
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"example.com/onceward/internal/testdomain"
	"example.com/onceward/internal/testenv"
	"example.com/onceward/worker/admin"
)

// siteWithLetters has a running worker and the dead letters e0, e1..., each of its own key and worth 1 XTS.
func siteWithLetters(t *testing.T, n int) *site {
	t.Helper()
	s := readySite(t)
	var events []testdomain.Event
	for i := range n {
		events = append(events, failing(fmt.Sprint("e", i), fmt.Sprint("k", i)))
	}
	s.send(events...)
	s.startWorker()
	s.awaitCounts(admin.Counts{Read: int64(n), Dead: int64(n)})
	return s
}

func (s *site) healAll() {
	s.exec("INSERT INTO healed SELECT event_id FROM processed_events ON CONFLICT DO NOTHING")
}

func (s *site) runs() []admin.Run {
	s.t.Helper()
	return decodeLines[admin.Run](s.t, s.ok("dlq", "runs", "--json"))
}

func (s *site) mentions(output string, texts ...string) {
	s.t.Helper()
	for _, text := range texts {
		if !strings.Contains(output, text) {
			s.t.Fatalf("want %q in:\n%s", text, output)
		}
	}
}

func TestTheRunbookFromSummaryToAudit(t *testing.T) {
	s := readySite(t)
	for i := range 4 {
		s.expect(s.run(string(failing(fmt.Sprint("e", i), fmt.Sprint("k", i)).JSON()), "send", "-"), 0, "")
	}
	s.send(event("held", "k3"))
	s.expect(s.run("<html>", "send", "-"), 0, "")
	s.startWorker()
	s.awaitCounts(admin.Counts{Read: 6, Dead: 5, Waiting: 1, Held: 1})

	s.mentions(s.ok("dlq", "summary"), "5 dead letters, holding 1 event", "4 letters, holding 1 event. At stake: 4 XTS", "First seen")
	causes := decodeLines[admin.Summary](t, s.ok("dlq", "summary", "--json"))[0].Causes
	fixable, hopeless := causes[0].ID, causes[1].ID
	letter := decodeLines[admin.Letter](t, s.ok("dlq", "list", "--key", "k3", "--json"))[0].ID.String()
	s.mentions(s.ok("dlq", "show", letter), s.topic+"/0@3", `{"id":"e3"`, "was told to fail", "Held behind it: 1 event", "held")
	s.mentions(s.ok("event", "show", "held"), "held: held", "Waits behind e3", letter)

	s.fails(1, "4 dead letters would fail again", "dlq", "replay", "--cause", fixable, "--dry-run")
	s.healAll()
	s.mentions(s.ok("dlq", "replay", "--cause", fixable, "--dry-run"), "Dry run of 4 dead letters", "4 XTS")
	s.wantRows(effects, "")

	s.fails(2, "replay 1 of 4 dead letters", "dlq", "replay", "--cause", fixable, "--sample", "1")
	s.fails(0, "1 selected = 1 applied", "dlq", "replay", "--cause", fixable, "--sample", "1", "--wait", "--yes")
	rest := decodeLines[admin.Run](t, s.ok("dlq", "replay", "--cause", fixable, "--wait", "--yes", "--json", "--reason", "fixed"))[0].ID.String()
	s.awaitCounts(admin.Counts{Read: 6, Applied: 5, Dead: 1})
	s.mentions(s.ok("event", "show", "--key", "k3"), "e3: applied", "held: applied", s.topic+"/0@4")

	s.mentions(s.ok("dlq", "report", rest), "3 selected = 3 applied", "1 held event", "3 XTS by the letters", "the books are right")
	if report := decodeLines[admin.Report](t, s.ok("dlq", "report", rest, "--json"))[0]; report.Applied != 3 || !report.Verification.OK {
		t.Fatalf("got %+v", report)
	}
	s.mentions(s.ok("dlq", "report", rest, "--format", "csv"), "total,applied,3,", "letter,applied,1,1,XTS,"+letter)
	s.mentions(s.ok("dlq", "runs"), rest, "finished", "on-call", "fixed")

	s.fails(0, "Discarded 1 dead letter.", "dlq", "discard", "--cause", hopeless, "--reason", "an error page", "--yes")
	s.fails(0, "There are no dead letters.", "dlq", "summary")
	s.mentions(s.ok("audit", "--action", "discard", "--by", "on-call"), "an error page")
	var actions []string
	for _, entry := range slices.Backward(decodeLines[admin.AuditEntry](t, s.ok("audit", "--json", "--limit", "5"))) {
		actions = append(actions, string(entry.Action))
	}
	if got := strings.Join(actions, " "); got != "replay end-replay replay end-replay discard" {
		t.Fatalf("the trail ends with %s", got)
	}

	s.exec("INSERT INTO effects (event_id, key, seq, amount) VALUES ('e1', 'k1', 0, 1)")
	s.fails(1, "FAULT", "dlq", "report", rest)
}

func TestAMistypedSelectionNeverWidensAnAction(t *testing.T) {
	s := siteWithLetters(t, 2)
	id := s.letters()[0].ID.String()
	for mention, args := range map[string][]string{
		"it is empty":                {"--all", "--key", ""},
		"only once":                  {"--key", "k0", "--key", "k1"},
		"give either":                {id, "--key", "k1"},
		"or a filter":                {},
		"class: expected":            {"--class", "fatal"},
		"since: expected":            {"--since", "yesterday"},
		"no such topic or partition": {"--partition", "7"},
		"not the id of a dead":       {"e0"},
	} {
		for _, command := range []string{"replay", "discard", "erase"} {
			s.fails(2, mention, slices.Concat([]string{"dlq", command, "--yes", "--reason", "oops"}, args)...)
		}
	}
	s.fails(2, "--sample", "dlq", "replay", "--all", "--yes", "--sample", "0")
	s.fails(2, "rate", "dlq", "replay", "--all", "--yes", "--rate", "-1")
	s.fails(0, `No dead letter matches key="k9"`, "dlq", "discard", "--key", "k9", "--reason", "none")
	s.fails(0, `No dead letter matches key="k9"`, "dlq", "replay", "--key", "k9")
	s.wantRows("SELECT action FROM onceward_audit ORDER BY at", "bind,send")
}

func TestTheTableIsPaged(t *testing.T) {
	s := siteWithLetters(t, 60)
	first := s.expect(s.run("", "dlq", "list"), 0, "There are more")
	after := regexp.MustCompile(`--after (\S+)`).FindStringSubmatch(first.stderr)[1]
	second := s.run("", "dlq", "list", "--after", after)
	if strings.Count(first.stdout, "\n") != 51 || strings.Count(second.stdout, "\n") != 11 || second.stderr != "" {
		t.Fatalf("got %+v and %+v", first, second)
	}
	for _, letter := range s.letters() {
		s.mentions(first.stdout+second.stdout, letter.ID.String())
	}
	if got := decodeLines[admin.Letter](t, s.ok("dlq", "list", "--json", "--offset", "10-20", "--limit", "3")); len(got) != 3 || got[0].EventID != "e10" {
		t.Fatalf("got %+v", got)
	}
}

func TestWaitExitsWithOneIfALetterFailsAgain(t *testing.T) {
	s := siteWithLetters(t, 2)
	s.exec(testdomain.HealSQL, "e0")
	got := s.fails(1, "of 2 letters, 1 failed again", "dlq", "replay", "--all", "--yes", "--wait")
	s.mentions(got.stdout, "1 applied", s.letters()[0].ID.String(), "e1 was told to fail")
	run := s.runs()[0].ID.String()
	s.ok("dlq", "report", run)
	s.fails(1, "1 failed again", "dlq", "report", run, "--wait")
	s.fails(1, "already finished", "dlq", "cancel", run)
	s.fails(1, "no replay run", "dlq", "report", s.letters()[0].ID.String(), "--wait")
}

func TestARunOutlivesCtrlC(t *testing.T) {
	s := siteWithLetters(t, 4)
	s.healAll()
	// While the group is paused the run cannot end, however slow this test is.
	s.ok("pause")
	replay := s.start("dlq", "replay", "--all", "--yes", "--wait", "--rate", "4")
	testenv.Eventually(t, "the run has started", func() bool { return strings.Contains(replay.stderr.String(), "Started run") })
	s.expect(replay.interrupt(), 1, "the run goes on")
	s.ok("resume")
	s.awaitCounts(admin.Counts{Read: 4, Applied: 4})
	testenv.Eventually(t, "the worker ends the run", func() bool { return s.runs()[0].State == admin.RunFinished })
}

func TestCancelLeavesTheRestDead(t *testing.T) {
	s := siteWithLetters(t, 3)
	s.healAll()
	s.fails(0, "will queue the other 2", "dlq", "replay", "--all", "--yes", "--rate", "0.01")
	run := s.runs()[0].ID.String()
	s.fails(0, "2 were excluded", "dlq", "cancel", run, "--reason", "too slow")
	s.fails(1, "1 applied + 0 duplicate + 0 ignored + 0 failed again + 2 excluded", "dlq", "report", run, "--wait")
	s.awaitCounts(admin.Counts{Read: 3, Applied: 1, Dead: 2})
}

func TestRetryNowBringsRetriesForward(t *testing.T) {
	s := newSite(t)
	s.env["ONCEWARD_RETRY_SCHEDULE"] = "1h"
	s.ok("setup", "--partitions", "1")
	s.send(testdomain.Event{ID: "e0", Key: "a", Fail: testdomain.Transient}, testdomain.Event{ID: "e1", Key: "b", Fail: testdomain.Transient})
	s.startWorker()
	s.awaitCounts(admin.Counts{Read: 2, Waiting: 2})
	s.mentions(s.ok("dlq", "list", "--retrying"), "e0 was told", "e1 was told")
	s.healAll()
	s.fails(2, "bring forward 2 waiting events", "retry", "now")
	s.fails(0, "Brought forward 1 waiting event.", "retry", "now", "--key", "b", "--yes")
	s.awaitCounts(admin.Counts{Read: 2, Applied: 1, Waiting: 1})
	s.wantRows(effects, "e1")
}

func TestExportAndErase(t *testing.T) {
	s := readySite(t)
	s.send(failing("=1+1", "secret"))
	s.expect(s.run("\xff\x00binary", "send", "-"), 0, "")
	s.startWorker()
	s.awaitCounts(admin.Counts{Read: 2, Dead: 2})
	records := decodeLines[admin.Record](t, s.ok("dlq", "export"))
	if len(records) != 2 || string(records[1].Value) != "\xff\x00binary" {
		t.Fatalf("got %+v", records)
	}
	id, binary := records[0].ID.String(), records[1].ID.String()
	s.mentions(s.ok("dlq", "show", binary), "ff 00 62 69")
	if got := s.ok("dlq", "show", binary, "--payload"); got != "\xff\x00binary" {
		t.Fatalf("got %q", got)
	}

	path := filepath.Join(t.TempDir(), "letters.CSV")
	s.fails(2, "no such topic", "dlq", "export", "--output", path, "--topic", "other")
	s.fails(0, "Wrote 2 dead letters", "dlq", "export", "--output", path)
	s.fails(1, "not overwritten", "dlq", "export", "--output", path)
	s.fails(2, "contradict", "dlq", "export", "--json", "--format", "csv")
	rows := must(csv.NewReader(strings.NewReader(string(must(os.ReadFile(path))))).ReadAll())
	if !slices.Contains(rows[1], "'=1+1") || must(os.Stat(path)).Mode().Perm() != 0o600 {
		t.Fatalf("got %q", rows)
	}

	s.fails(1, "could not erase", "dlq", "erase", id, "--reason", "it is still open")
	s.ok("dlq", "discard", id, "--reason", "test order")
	s.fails(0, "Erased 1 closed letter.", "dlq", "erase", "--key", "secret", "--reason", "erasure request", "--yes")
	s.mentions(s.ok("dlq", "list", "--closed"), id, "[discarded, erased]")
	s.fails(1, "has been erased", "dlq", "show", id, "--payload")
	s.mentions(s.ok("dlq", "show", id), "have been erased")
}
