package cli_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"example.com/onceward/internal/testdomain"
	"example.com/onceward/internal/testenv"
	"example.com/onceward/worker"
	"example.com/onceward/worker/admin"
)

func answers(address, path string, status int, mention string) func() bool {
	return func() bool {
		response, err := http.Get("http://" + address + path)
		if err != nil {
			return false
		}
		defer response.Body.Close()
		return response.StatusCode == status && strings.Contains(string(must(io.ReadAll(response.Body))), mention)
	}
}

func TestRunServesProbesThroughAnOutage(t *testing.T) {
	s := newSite(t)
	postgres := testenv.OwnPostgres(t)
	s.env["ONCEWARD_DATABASE_URL"] = must(postgres.CreateDatabase(t.Context(), "books"))
	s.ok("setup", "--partitions", "1")
	address, _ := s.startWorker()
	testenv.Eventually(t, "it is ready", answers(address, "/readyz", http.StatusOK, "ready"))
	s.fails(1, "ONCEWARD_HTTP_ADDR", "run", "--http-addr", address)

	postgres.Crash()
	testenv.Eventually(t, "it is not ready", answers(address, "/readyz", http.StatusServiceUnavailable, "Postgres"))
	if !answers(address, "/healthz", http.StatusOK, "ok")() || !answers(address, "/metrics", http.StatusOK, "go_goroutines")() {
		t.Fatal("/healthz and /metrics should answer through an outage")
	}
}

func TestRunWorksWithItsListenerOff(t *testing.T) {
	s := readySite(t)
	s.send(event("e1", "a"))
	running := s.start("run", "--http-addr", "off")
	s.awaitCounts(admin.Counts{Read: 1, Applied: 1})
	if got := s.expect(running.interrupt(), 0, ""); loggedAddress.MatchString(got.stderr) {
		t.Fatalf("it listened: %s", got.stderr)
	}
}

func TestPauseWaitsForTheRunningBatch(t *testing.T) {
	s := readySite(t)
	entered, release := make(chan struct{}), make(chan struct{})
	enter := sync.OnceFunc(func() { close(entered) })
	domain := testdomain.New(testdomain.Each)
	domain.Apply = worker.Each(func(context.Context, *worker.Tx, *worker.Event[testdomain.Event]) error {
		enter()
		<-release
		return nil
	})
	s.service = domain
	s.send(event("e1", "a"))
	address, _ := s.startWorker()
	<-entered

	paused := make(chan result)
	go func() { paused <- s.run("", "pause", "--reason", "bad deploy") }()
	testenv.Eventually(t, "pause waits at the gate", func() bool {
		return s.rows("SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'") != ""
	})
	close(release)
	s.expect(<-paused, 0, "is now paused")
	s.wantRows("SELECT event_id FROM processed_events", "e1")

	s.send(event("e2", "a"))
	testenv.Eventually(t, "the worker says it is paused", answers(address, "/readyz", http.StatusServiceUnavailable, "paused"))
	s.fails(0, "already paused", "pause")
	s.fails(0, "bad deploy", "status")
	s.wantRows("SELECT event_id FROM processed_events", "e1")
	s.ok("resume")
	s.awaitCounts(admin.Counts{Read: 2, Applied: 2})
	s.wantRows("SELECT action FROM onceward_audit WHERE action IN ('pause', 'resume') ORDER BY at", "pause,resume")
}
