//go:build production

// Package production_test tries what docs/production.md describes, on real servers. .ci/production runs it.
package production_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"example.com/onceward/internal/cli"
	"example.com/onceward/internal/devstack"
	"example.com/onceward/internal/testdomain"
	"example.com/onceward/internal/testenv"
	"example.com/onceward/worker"
	"example.com/onceward/worker/admin"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const root = "../.."

var certificates, strangers = must(devstack.NewCertificates()), must(devstack.NewCertificates())

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

type buffer struct {
	sync.Mutex
	text strings.Builder
}

func (b *buffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.text.Write(p)
}

func (b *buffer) String() string {
	b.Lock()
	defer b.Unlock()
	return b.text.String()
}

// shell runs commands on the test domain, whose events can be told to fail.
type shell struct {
	t            *testing.T
	service      worker.Service
	env          map[string]string
	topic, group string
}

func newShell(t *testing.T) *shell {
	s := &shell{t: t, topic: testenv.Name(t), group: testenv.Name(t)}
	s.service = testdomain.New(testdomain.Each, s.emitted())
	s.env = map[string]string{
		"ONCEWARD_TOPICS": s.topic, "ONCEWARD_GROUP": s.group, "ONCEWARD_HTTP_ADDR": "127.0.0.1:0", "ONCEWARD_RETRY_SCHEDULE": "10ms",
	}
	return s
}

func (s *shell) emitted() string { return s.topic + ".out" }

func (s *shell) getenv(name string) string { return s.env[name] }

// expect returns standard output.
func (s *shell) expect(status int, mention string, args ...string) string {
	s.t.Helper()
	var stdout, stderr buffer
	got := cli.Run(s.t.Context(), s.service, args, strings.NewReader(""), &stdout, &stderr, s.getenv)
	if output := stdout.String() + stderr.String(); got != status || !strings.Contains(output, mention) || strings.Contains(output, password) {
		s.t.Fatalf("%v: want status %d, %q and no password; got %d\n%s", args, status, mention, got, output)
	}
	return stdout.String()
}

func (s *shell) ok(args ...string) string {
	s.t.Helper()
	return s.expect(0, "", args...)
}

// start runs a command until the test ends.
func (s *shell) start(args ...string) *buffer {
	ctx, stop := context.WithCancel(context.Background())
	logs, exited := &buffer{}, make(chan int)
	go func() { exited <- cli.Run(ctx, s.service, args, nil, logs, logs, s.getenv) }()
	s.t.Cleanup(func() {
		stop()
		if status := <-exited; status != 0 || s.t.Failed() {
			s.t.Errorf("%v exited with %d:\n%s", args, status, logs)
		}
	})
	return logs
}

func (s *shell) eventsFile(events ...testdomain.Event) string {
	var lines strings.Builder
	for _, event := range events {
		fmt.Fprintf(&lines, "%s\n", event.JSON())
	}
	return writeFile(s.t, "events.jsonl", lines.String())
}

func firstLine[T any](t *testing.T, output string) (value T) {
	t.Helper()
	check(t, json.NewDecoder(strings.NewReader(output)).Decode(&value))
	return value
}

// await waits until all is read and published, with these counts.
func (s *shell) await(want admin.Counts) {
	s.t.Helper()
	var last admin.Counts
	testenv.Eventually(s.t, fmt.Sprintf("the counts are %+v", want), func() bool {
		status := firstLine[admin.Status](s.t, s.ok("status", "--json"))
		if status.Counts != last {
			last = status.Counts
			s.t.Logf("the counts are %+v", last)
		}
		return last == want && *status.Lag == 0 && status.Outbox.Records == 0
	})
}

// mainJob has an event applied and emitted, one repeated, one retried until it is dead, and one held behind that.
func (s *shell) mainJob(sendFlags ...string) {
	s.t.Helper()
	good := testdomain.Event{ID: "good", Key: "a", Emit: s.emitted()}
	file := s.eventsFile(good, good, testdomain.Event{ID: "bad", Key: "b", Fail: testdomain.Transient}, testdomain.Event{ID: "behind", Key: "b"})
	s.ok(append([]string{"send", file}, sendFlags...)...)
	s.await(admin.Counts{Read: 4, Applied: 1, Duplicate: 1, Dead: 1, Waiting: 1, Held: 1})
	s.ok("verify")
}

var loggedAddress = regexp.MustCompile(`addr(?:=|":")(127\.0\.0\.1:\d+)`)

// awaitPage polls the HTTP address in a process's logs until the status and body hold the text.
func awaitPage(t *testing.T, logs *buffer, path, text string) {
	t.Helper()
	testenv.Eventually(t, path+" says "+text, func() bool {
		address := loggedAddress.FindStringSubmatch(logs.String())
		if address == nil {
			return false
		}
		response, err := http.Get("http://" + address[1] + path)
		check(t, err)
		defer response.Body.Close()
		return strings.Contains(fmt.Sprintf("%s\n%s", response.Status, must(io.ReadAll(response.Body))), text)
	})
}
