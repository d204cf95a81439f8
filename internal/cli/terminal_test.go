package cli_test

import (
	"io"
	"strings"
	"testing"

	"github.com/creack/pty"

	"example.com/onceward/internal/cli"
	"example.com/onceward/internal/testenv"
	"example.com/onceward/worker/admin"
)

// terminal is a command that runs on a pseudo-terminal.
type terminal struct {
	t        *testing.T
	keyboard io.Writer
	screen   buffer
	exited   chan int
}

func (s *site) onTerminal(args ...string) *terminal {
	keyboard, tty, err := pty.Open()
	if err != nil {
		s.t.Fatal(err)
	}
	term := &terminal{t: s.t, keyboard: keyboard, exited: make(chan int, 1)}
	s.t.Cleanup(func() { keyboard.Close(); tty.Close() })
	go func() { _, _ = io.Copy(&term.screen, keyboard) }() // It ends when the terminal closes.
	go func() { term.exited <- cli.Run(s.t.Context(), s.service, args, tty, tty, tty, s.getenv) }()
	return term
}

func (term *terminal) await(text string) {
	term.t.Helper()
	testenv.Eventually(term.t, "the screen shows "+text, func() bool { return strings.Contains(term.screen.String(), text) })
}

func (term *terminal) answer(text string) { must(io.WriteString(term.keyboard, text+"\n")) }

func (term *terminal) wantExit(status int, text string) {
	term.t.Helper()
	if got := <-term.exited; got != status {
		term.t.Fatalf("exited with %d:\n%s", got, term.screen.String())
	}
	term.await(text)
}

func TestATerminalIsAskedFirstAndShownProgress(t *testing.T) {
	s := siteWithLetters(t, 2)
	s.healAll()
	declined := s.onTerminal("dlq", "discard", "--all", "--reason", "oops")
	declined.await("This will discard 2 dead letters. Go on?")
	declined.answer("")
	declined.wantExit(1, "nothing was changed")

	late := s.onTerminal("dlq", "discard", "--all", "--reason", "late")
	late.await("Go on?")

	s.ok("pause")
	replay := s.onTerminal("dlq", "replay", "--all", "--wait")
	replay.await("This will replay 2 dead letters. Go on?")
	replay.answer("y")
	replay.await("[....................] 0 of 2 settled")
	s.ok("resume")
	replay.wantExit(0, "2 selected = 2 applied")

	late.answer("yes")
	late.wantExit(1, "it changed meanwhile")
	s.awaitCounts(admin.Counts{Read: 2, Applied: 2})
}

func TestRecordsCannotDriveTheTerminal(t *testing.T) {
	s := readySite(t)
	const id = "e\x1b[2J\u009b\u202e\t\n\x7f\U000e0001é"
	s.send(failing(id, id), event(id+"2", id))
	s.startWorker()
	s.awaitCounts(admin.Counts{Read: 2, Dead: 1, Waiting: 1, Held: 1})
	if got := s.letters()[0].EventID; got != id {
		t.Fatalf("JSON gave the id as %q", got)
	}
	if table := s.ok("dlq", "list"); strings.Count(table, "\n") != 2 {
		t.Fatalf("got %q", table)
	}
	letter := s.letters()[0].ID.String()
	s.fails(1, "failed again", "dlq", "replay", letter, "--wait", "--reason", id)
	run := s.runs()[0].ID.String()
	const steering = "\x1b\u009b\u202e\t\x7f\U000e0001"
	for _, args := range [][]string{
		{"dlq", "list"}, {"dlq", "summary"}, {"dlq", "show", letter}, {"dlq", "export"}, {"dlq", "export", "--format", "csv"},
		{"dlq", "replay", letter, "--dry-run"}, {"dlq", "replay", letter, "--wait", "--reason", id}, {"dlq", "runs"}, {"dlq", "report", run},
		{"dlq", "report", run, "--format", "csv"}, {"event", "show", id}, {"event", "show", "--key", id}, {"audit"},
	} {
		text, asJSON := s.run("", args...), s.run("", append(args, "--json")...)
		if strings.ContainsAny(text.stdout+text.stderr+asJSON.stdout+asJSON.stderr, steering) || !strings.Contains(text.stdout, "é") {
			t.Errorf("%q printed %q and %q", args, text.stdout+text.stderr, asJSON.stdout+asJSON.stderr)
		}
		if len(decodeLines[map[string]any](t, asJSON.stdout)) == 0 && args[len(args)-1] != "csv" {
			t.Errorf("%q printed no JSON: %s", args, asJSON.stderr)
		}
	}
	payload := s.onTerminal("dlq", "show", letter, "--payload")
	if payload.wantExit(0, `"permanent"}`); strings.ContainsAny(payload.screen.String(), steering) {
		t.Fatalf("got %q", payload.screen.String())
	}
}
