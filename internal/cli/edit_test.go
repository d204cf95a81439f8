package cli_test

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"example.com/onceward/worker"
	"example.com/onceward/worker/admin"
)

func (s *site) file(content string) string {
	path := filepath.Join(s.t.TempDir(), "a file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		s.t.Fatal(err)
	}
	return path
}

func TestEditTakesFilesAsPeopleSaveThem(t *testing.T) {
	s := siteWithLetters(t, 1)
	id, original := s.letters()[0].ID.String(), string(failing("e0", "k0").JSON())
	edit := func(content string, flags ...string) result {
		return s.run("", append([]string{"dlq", "edit", id, "--reason", "mend", "--file", s.file(content)}, flags...)...)
	}
	s.expect(edit("\ufeff"+original+"\r\n"), 1, "unchanged")
	s.expect(edit(`{"id":`), 2, "the decoder refuses")
	s.expect(edit(`{"id":"other"}`), 2, `must stay "e0"`)
	s.expect(edit("\r\n"), 2, "from 1 byte")
	s.fails(2, "--reason", "dlq", "edit", id, "--file", "-")
	s.fails(2, "--file, or set EDITOR", "dlq", "edit", id, "--reason", "mend")

	for form, save := range map[string]func(string) string{
		"plain":  func(text string) string { return text },
		"bom":    func(text string) string { return "\ufeff" + text + "\r\n\r\n" },
		"utf-16": func(text string) string { return "\xff\xfe" + utf16LE(text+"\r\n") },
	} {
		want := `{"id":"e0","key":"k0","type":"` + form + `","amount":7}`
		s.expect(edit(save(want)), 0, "\n+  \"amount\": 7\n")
		if got := s.ok("dlq", "show", id, "--payload"); got != want {
			t.Fatalf("%s: got %q", form, got)
		}
	}
	const withBreak = `{"id":"e0","key":"k0","amount":7}` + "\n"
	s.expect(edit(withBreak, "--verbatim"), 0, "Saved")
	if got := s.ok("dlq", "show", id, "--payload"); got != withBreak {
		t.Fatalf("got %q", got)
	}
	s.ok("dlq", "replay", id, "--wait")
	s.wantRows("SELECT amount FROM effects", "7")
	s.mentions(s.ok("dlq", "show", id), "  "+original+"\n", "(active) by on-call", "(superseded)")
	s.expect(edit(original), 1, "this one is applied")
}

func TestEditInAnEditor(t *testing.T) {
	s := siteWithLetters(t, 1)
	id, drafts := s.letters()[0].ID.String(), t.TempDir()
	s.env["TMPDIR"] = drafts
	editWith := func(editor string) result {
		s.env["EDITOR"] = editor
		return s.run("", "dlq", "edit", id, "--reason", "mend")
	}
	replacing := func(content string) string { return "cp '" + s.file(content) + "'" }
	s.expect(editWith("echo >>"), 1, "unchanged")
	s.expect(editWith("false"), 1, "the editor failed")
	s.expect(editWith(replacing(`{"id":"e0","amount":9}`)), 0, "Saved")
	if left := must(os.ReadDir(drafts)); len(left) > 0 {
		t.Fatalf("a payload was left on disk: %v", left)
	}
	refused := s.expect(editWith(replacing("{half")), 2, "the decoder refuses")
	if draft := regexp.MustCompile(`draft is in (\S+),`).FindStringSubmatch(refused.stderr)[1]; string(must(os.ReadFile(draft))) != "{half" {
		t.Fatalf("%s does not hold the draft", draft)
	}
}

// nameOperators makes the operators ana and ben and the viewer vic, and returns their tokens.
func (s *site) nameOperators() map[string]string {
	tokens, lines := map[string]string{}, ""
	for name, role := range map[string]string{"ana": "operator", "ben": "operator", "vic": "viewer"} {
		made := s.expect(s.run("", "token", name, "--role", role), 0, "")
		_, token, _ := strings.Cut(made.stderr, "ONCEWARD_TOKEN=")
		tokens[name], lines = strings.TrimSpace(token), lines+made.stdout
		if strings.Contains(lines, tokens[name]) {
			s.t.Fatalf("the file would hold the token itself: %s", lines)
		}
	}
	s.env["ONCEWARD_OPERATORS"] = s.file(lines)
	return tokens
}

func TestAnEditNeedsASecondNamedOperator(t *testing.T) {
	s := siteWithLetters(t, 1)
	id, tokens := s.letters()[0].ID.String(), s.nameOperators()
	as := func(name string, args ...string) result { return s.run("", append(args, "--token", tokens[name])...) }
	edit := func(amount string) string {
		saved := s.expect(as("ana", "dlq", "edit", id, "--reason", "mend", "--json", "--file", s.file(`{"id":"e0","amount":`+amount+`}`)), 0, "")
		return decodeLines[admin.Edit](t, saved.stdout)[0].ID.String()
	}
	edit("5")
	s.expect(as("ben", "dlq", "reject", id, "--yes", "--reason", "too little"), 0, "Rejected")
	s.expect(as("ben", "dlq", "approve", id, "--yes"), 1, "no edit that awaits")

	read, newer := edit("6"), edit("7")
	s.mentions(s.ok("dlq", "list", "--edit", "pending"), "[edit awaits approval]")
	s.expect(as("ana", "dlq", "replay", id), 1, "approval")
	s.expect(as("ana", "dlq", "approve", id, "--yes"), 1, "another operator")
	s.expect(as("ben", "dlq", "approve", id), 2, `+  "amount": 7`)
	s.expect(as("ben", "dlq", "approve", id, "--yes", "--edit", read), 1, "not the one that you named")
	s.expect(as("ben", "dlq", "approve", id, "--yes", "--edit", newer), 0, "Approved")
	s.expect(as("ana", "dlq", "replay", id, "--wait"), 0, "1 applied")
	s.wantRows("SELECT amount FROM effects", "7")
	s.wantRows("SELECT operator FROM onceward_audit WHERE action IN ('edit', 'approve') ORDER BY at", "ana,ana,ana,ben")
}

func TestAViewerCanFollowARunToItsEnd(t *testing.T) {
	s := readySite(t)
	s.send(failing("e0", "a"))
	_, stop := s.startWorker()
	s.awaitCounts(admin.Counts{Read: 1, Dead: 1})
	stop()
	s.healAll()
	s.ok("dlq", "replay", "--all", "--yes")
	// With no driver beside the engine, it falls to the viewer's command to end the run.
	config := worker.DefaultConfig()
	config.DatabaseURL, config.Kafka.Brokers = s.env["ONCEWARD_DATABASE_URL"], s.env["ONCEWARD_BROKERS"]
	config.Topics, config.Group, config.Logger = []string{s.topic}, s.group, slog.New(slog.DiscardHandler)
	ctx, cancel := context.WithCancel(t.Context())
	var engine sync.WaitGroup
	defer engine.Wait()
	defer cancel()
	engine.Go(func() {
		if err := must(worker.New(config, s.service)).Run(ctx); err != nil {
			t.Error(err)
		}
	})
	s.fails(0, "1 selected = 1 applied", "dlq", "report", s.runs()[0].ID.String(), "--wait", "--token", s.nameOperators()["vic"])
	s.wantRows("SELECT operator FROM onceward_audit WHERE action = 'end-replay'", "on-call")
}

func TestOnlyANamedOperatorChangesAnything(t *testing.T) {
	s := siteWithLetters(t, 1)
	id := s.letters()[0].ID.String()
	s.fails(2, "no ONCEWARD_OPERATORS file", "status", "--token", "a token that nothing checks")
	tokens := s.nameOperators()
	for _, command := range []string{
		"setup", "send -", "pause", "resume", "ids import -", "retry now", "offsets move --to end", "offsets accept-gap",
		"dlq replay " + id, "dlq discard " + id, "dlq erase " + id, "dlq edit " + id, "dlq approve " + id, "dlq reject " + id, "dlq cancel " + id,
	} {
		args := append(strings.Fields(command), "--yes")
		if command != "setup" {
			args = append(args, "--reason", "why not")
		}
		s.fails(2, "set ONCEWARD_TOKEN", args...)
		s.fails(1, "vic is a viewer", append(args, "--token", tokens["vic"])...)
	}
	if got := s.fails(2, "not the token of anyone", "dlq", "list", "--token", "guessed-guessed-guessed"); strings.Contains(got.stderr, "guessed") {
		t.Fatalf("the token was quoted: %s", got.stderr)
	}
	s.fails(2, "ONCEWARD_OPERATORS: line 1", "dlq", "list", "--operators", s.file("ana"))
	s.fails(2, "one word", "token", "Ana Lee")
	s.awaitCounts(admin.Counts{Read: 1, Dead: 1})
	s.wantRows("SELECT action FROM onceward_audit ORDER BY at", "bind,send")
}
