package cli_test

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"

	"example.com/onceward/internal/cli"
	"example.com/onceward/internal/testenv"
	"example.com/onceward/worker/admin"
)

func TestSendTakesFilesAsPeopleSaveThem(t *testing.T) {
	s := readySite(t)
	long := `{"key":"long","pad":"` + strings.Repeat("x", 600_000) + `"}`
	file := writeFile(t, "\uFEFF"+`{"key":"a"}`+"\r\n\r\n \t\n \xff\x00 not json \n"+long+"\n"+`{"key":"last"}`)
	got := decodeLines[admin.SendResult](t, s.ok("send", file, "--json"))[0]
	if want := (admin.SendResult{Topic: s.topic, Sent: 4, Keyless: 1, Audited: true}); got != want {
		t.Fatalf("got %+v", got)
	}
	want := [][2]string{{"a", `{"key":"a"}`}, {"", " \xff\x00 not json "}, {"long", long}, {"last", `{"key":"last"}`}}
	for i, record := range s.records(s.topic, 4) {
		if [2]string{string(record.Key), string(record.Value)} != want[i] || (record.Key == nil) != (want[i][0] == "") {
			t.Errorf("record %d is %q: %.40q", i, record.Key, record.Value)
		}
	}
	s.wantRows("SELECT operator || ' ' || (db_role = session_user) || ' ' || (detail->>'sent') FROM onceward_audit WHERE action = 'send'", "on-call true 4")
}

func TestSendKeepsOrderPastAFullQueue(t *testing.T) {
	s := readySite(t)
	const n = 120_000
	var lines strings.Builder
	for i := range n {
		fmt.Fprintln(&lines, i)
	}
	s.expect(s.run(lines.String(), "send", "-"), 0, "Sent 120000 records")
	for i, record := range s.records(s.topic, n) {
		if string(record.Value) != fmt.Sprint(i) {
			t.Fatalf("record %d is %s", i, record.Value)
		}
	}
}

func TestSendNamesWhatStopsIt(t *testing.T) {
	s := readySite(t)
	s.expect(s.run(utf16LE("\uFEFF{\"key\":\"a\"}\r\n"), "send", "-"), 1, "UTF-16")
	s.expect(s.run(strings.Repeat("x", 33<<20), "send", "-"), 1, "line 1 is longer than 32 MiB")
	s.expect(s.run("{}", "send", "-", "--topic", testenv.Name(t)), 1, "does not exist; run `onceward setup`")
	s.fails(1, "no such file", "send", t.TempDir()+"/absent")
	s.fails(1, "is a directory", "send", t.TempDir())
	if lag := *s.status().Lag; lag != 0 {
		t.Fatalf("%d records were sent", lag)
	}

	got := s.expect(s.run("{}\n\n"+strings.Repeat("x", 3<<20)+"\n{}\n", "send", "-"), 1, "line 3 was refused")
	s.expect(got, 1, "Sent 1 record")
	if lag := *s.status().Lag; lag != 1 {
		t.Fatalf("the topic has %d records; a line passed the refused one", lag)
	}
}

func TestSendNeedsNoDatabase(t *testing.T) {
	s := readySite(t)
	s.expect(s.run("{}", "send", "-", "--database-url="), 0, "audit trail")
	s.expect(s.run("{}", "send", "-", "--database-url", testenv.Database(t)), 0, "audit trail")
	if lag := *s.status().Lag; lag != 2 {
		t.Fatalf("%d records were sent", lag)
	}
}

func TestSendCanBeInterruptedWhileItWaitsForInput(t *testing.T) {
	s := readySite(t)
	ctx, interrupt := context.WithCancel(t.Context())
	input, feed := io.Pipe()
	defer feed.Close()
	var output buffer
	exited := make(chan int)
	go func() { exited <- cli.Run(ctx, s.service, []string{"send", "-"}, input, &output, &output, s.getenv) }()
	fmt.Fprint(feed, "{}\n{\"half\":")
	testenv.Eventually(t, "the first line is out", func() bool { return *s.status().Lag == 1 })
	interrupt()
	s.expect(result{status: <-exited, stdout: output.String()}, 1, "interrupted")
	if lag := *s.status().Lag; lag != 1 {
		t.Fatalf("the topic has %d records", lag)
	}
}

func TestWithKafkaDown(t *testing.T) {
	s := newSite(t)
	broker := testenv.OwnBroker(t)
	s.env["ONCEWARD_BROKERS"] = broker.Addr()
	s.ok("setup")
	broker.Close()
	s.ok("verify")
	s.ok("pause")
	sent := make(chan result)
	go func() { sent <- s.run("{}", "send", "-") }()
	status := s.run("", "status")
	s.expect(<-sent, 1, "no answer from Kafka at "+s.env["ONCEWARD_BROKERS"])
	s.expect(status, 1, "the lag is unknown")
	s.expect(status, 1, "paused by on-call")
}
