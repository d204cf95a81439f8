package cli_test

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"example.com/onceward/internal/cli"
	"example.com/onceward/internal/testdomain"
	"example.com/onceward/internal/testenv"
	"example.com/onceward/worker/admin"
)

func (s *site) oldConsumer(group string) *kafka.Consumer {
	return must(kafka.NewConsumer(&kafka.ConfigMap{
		"bootstrap.servers": s.env["ONCEWARD_BROKERS"], "group.id": group, "enable.auto.commit": false, "auto.offset.reset": "earliest",
	}))
}

func (s *site) importIDs(list string) admin.ImportResult {
	s.t.Helper()
	return decodeLines[admin.ImportResult](s.t, s.expect(s.run(list, "ids", "import", "-", "--json"), 0, "").stdout)[0]
}

// The old consumer applies e1 to e4 but commits only past e2, and its producer later sends e1 again.
func TestCutoverAppliesNothingAgainAndSkipsNothing(t *testing.T) {
	s := newSite(t)
	s.createTopic(s.topic, 1)
	s.send(event("e1", "a"), event("e2", "a"), event("e3", "a"), event("e4", "a"), event("e5", "a"))
	oldGroup := testenv.Name(t)
	old := s.oldConsumer(oldGroup)
	defer old.Close()
	if err := old.Subscribe(s.topic, nil); err != nil {
		t.Fatal(err)
	}
	for n := range 4 {
		if record := must(old.ReadMessage(90 * time.Second)); n == 1 {
			must(old.CommitMessage(record))
		}
	}

	s.importIDs("e1\ne2\n")
	s.fails(1, "no starting point yet", "run")
	s.fails(1, "is still running", "setup", "--from", "committed:"+oldGroup)
	old.Close()
	if got := s.importIDs("id,event_id\r\n2,e2\r\n3,e3\r\n4,e4\r\n"); got.Read != 3 || got.Added != 2 || got.Overlap != 0 {
		t.Fatalf("the second import gave %+v", got)
	}
	s.fails(2, "check the group's name", "setup", "--from", "committed:misspelt", "--uncommitted", "end")
	s.ok("setup", "--from", "committed:"+oldGroup)
	s.wantRows(mainOffsets, "2")

	resent := event("e1", "a")
	resent.Amount = 99 // An imported id has no content to conflict with.
	s.send(resent, event("e6", "a"))
	s.startWorker()
	s.awaitCounts(admin.Counts{Read: 5, Applied: 2, Duplicate: 3})
	s.ok("offsets", "move", "--to", "beginning", "--reason", "the imported ids also cover history")
	s.awaitCounts(admin.Counts{Read: 7, Applied: 2, Duplicate: 5})
	s.wantRows("SELECT event_id FROM effects ORDER BY n", "e5,e6")
	s.ok("verify")

	s.expect(s.run("e4\ne5\ne7\n", "ids", "import", "-"), 0, `had read 1 event of these before, such as "e5"`)
	s.wantRows("SELECT detail->>'added' FROM onceward_audit WHERE action = 'import-ids' ORDER BY at", "2,2,1")
}

func TestCutoverWhereAPartitionHasNoCommit(t *testing.T) {
	s := newSite(t)
	s.createTopic(s.topic, 2)
	var events []testdomain.Event
	for n := range 20 {
		events = append(events, event(fmt.Sprint("e", n), fmt.Sprint("key", n)))
	}
	s.send(events...)
	old := s.oldConsumer(s.group)
	defer old.Close()
	must(old.CommitOffsets([]kafka.TopicPartition{{Topic: &s.topic, Offset: 1}}))
	_, end, err := old.QueryWatermarkOffsets(s.topic, 1, 90_000)
	if err != nil {
		t.Fatal(err)
	}

	s.fails(2, "--uncommitted beginning|end", "setup", "--from", "committed")
	s.fails(2, "goes with --from committed", "setup", "--from", "end", "--uncommitted", "end")
	for position, want := range map[string]string{"beginning": "1,0", "end": fmt.Sprint("1,", end)} {
		s.env["ONCEWARD_DATABASE_URL"] = testenv.Database(t)
		s.ok("setup", "--from", "committed", "--uncommitted", position)
		s.wantRows(mainOffsets, want)
	}
}

func TestAnImportLoadsAllIDsOrNone(t *testing.T) {
	s := newSite(t)
	const stored = "SELECT count(*) FROM processed_events"
	var list strings.Builder
	for n := range 50_001 {
		fmt.Fprintln(&list, "id", n)
	}
	s.expect(s.run(list.String()+"\\N\n", "ids", "import", "-"), 1, "no id was loaded: line 50002")
	s.expect(s.run("event_id\n", "ids", "import", "-"), 1, "holds no id")
	s.expect(s.run(list.String(), "ids", "import", "-", "--dry-run"), 0, `Read 50001 ids, starting with ["id 0" "id 1" "id 2"]`)
	s.wantRows(stored, "0")

	// Interrupted while the pipe is silent.
	ctx, interrupt := context.WithCancel(t.Context())
	stdin, feed := io.Pipe()
	defer feed.Close()
	go func() {
		defer interrupt()
		_, _ = io.WriteString(feed, list.String())
	}()
	var output buffer
	status := cli.Run(ctx, s.service, []string{"ids", "import", "-"}, stdin, &output, &output, s.getenv)
	s.expect(result{status: status, stderr: output.String()}, 1, "interrupted")
	s.wantRows(stored, "0")

	s.fails(0, "New: 50001.", "ids", "import", writeFile(t, list.String()))
	s.wantRows(stored, "50001")
}
