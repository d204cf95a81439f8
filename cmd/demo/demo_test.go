package main

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"example.com/onceward/domain"
	"example.com/onceward/internal/testdomain"
	"example.com/onceward/internal/testenv"
	"example.com/onceward/worker"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func playSamples(t *testing.T, service worker.Service) (string, error) {
	var out strings.Builder
	err := withDemo(t.Context(), service, enoughAttempts, &out, func(ctx context.Context, d *demo) error { return d.playSamples(ctx) })
	return out.String(), err
}

func TestSamplesOfAnyDomainComeOutRight(t *testing.T) {
	for name, service := range map[string]worker.Service{"ours": domain.New(), "per event": testdomain.New(testdomain.Each)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if out, err := playSamples(t, service); err != nil || !strings.Contains(out, "The books are right.") {
				t.Errorf("%v\n%s", err, out)
			}
		})
	}
}

func TestFaultyDomainsFail(t *testing.T) {
	for fault, spoil := range map[string]func(*worker.Domain[testdomain.Event]){
		"books balance": func(d *worker.Domain[testdomain.Event]) {
			d.Checks = func(context.Context, worker.DB) ([]worker.Check, error) {
				return []worker.Check{{Name: "books balance", Fault: "one cent short"}}, nil
			}
		},
		"the poison, and nothing else, is dead": func(d *worker.Domain[testdomain.Event]) {
			d.Samples = append(d.Samples, testdomain.Event{ID: "bad", Key: "z", Fail: testdomain.Permanent}.JSON()...)
		},
		"sending everything again changed no table": func(d *worker.Domain[testdomain.Event]) {
			decode := d.Decode
			d.Decode = func(ctx context.Context, record *worker.Record) (worker.Event[testdomain.Event], error) {
				e, err := decode(ctx, record)
				e.ID += record.Timestamp.String()
				return e, err
			}
		},
	} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			service := testdomain.New(testdomain.Runs)
			spoil(&service)
			if out, err := playSamples(t, service); err == nil || !strings.Contains(out, "FAULT  "+fault) {
				t.Errorf("got %v after\n%s", err, out)
			}
		})
	}
}

func TestFileShowsDeadLettersAsText(t *testing.T) {
	t.Parallel()
	const events = `{"id":"e1","key":"a","amount":5}
{"id":"e2\u001b[2J","key":"a","fail":"permanent"}
{"id":"e3","key":"a"}`
	var out strings.Builder
	err := withDemo(t.Context(), testdomain.New(testdomain.Each), enoughAttempts, &out, func(ctx context.Context, d *demo) error {
		return d.playFile(ctx, strings.NewReader(events))
	})
	const counts = "read 3 = applied 1 + duplicate 0 + ignored 0 + held 1 + dead 1"
	if got := out.String(); err != nil || !strings.Contains(got, counts) || !strings.Contains(got, "[2J") || strings.Contains(got, "\x1b") {
		t.Errorf("%v\n%q", err, got)
	}
}

func TestServeStaysUpUntilInterrupted(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "events.jsonl")
	if err := os.WriteFile(file, domain.New().Describe().Samples, 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), testenv.Build(t, "./cmd/demo"), "--serve", "--file", file)
	cmd.Stderr = t.Output()
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	var url, link string
	for lines, found := bufio.NewScanner(stdout), false; !found; {
		if !lines.Scan() {
			t.Fatal("the demo printed no URL:", cmd.Wait())
		}
		if rest, isLink := strings.CutPrefix(lines.Text(), "Console:"); isLink {
			link = strings.TrimSpace(rest)
		}
		url, found = strings.CutPrefix(lines.Text(), "export ONCEWARD_DATABASE_URL=")
	}
	if page := openConsole(t, link); !strings.Contains(page, "records read") {
		t.Error("the console shows", page)
	}
	db, err := pgx.Connect(t.Context(), strings.Trim(url, "'"))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close(t.Context())
	var dataDir string
	if err := db.QueryRow(t.Context(), "SHOW data_directory").Scan(&dataDir); err != nil {
		t.Fatal(err)
	}

	if err := cmd.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	if err := cmd.Wait(); err != nil {
		t.Error("after Ctrl-C:", err)
	}
	if _, err := os.Stat(dataDir); !os.IsNotExist(err) {
		t.Errorf("%s is still there: %v", dataDir, err)
	}
}

func openConsole(t *testing.T, link string) string {
	t.Helper()
	address, token, _ := strings.Cut(link, "#token=")
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer "+token)
	request.Close = true
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	page, err := io.ReadAll(reply.Body)
	if err != nil {
		t.Fatal(err)
	}
	return string(page)
}
