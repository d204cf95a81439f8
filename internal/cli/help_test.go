package cli_test

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"example.com/onceward/internal/testdomain"
)

func offline(t *testing.T) *site { return &site{t: t, service: testdomain.New(testdomain.Each)} }

// completions are what the shell would offer for the last word.
func (s *site) completions(words ...string) (offered []string) {
	for line := range strings.Lines(s.ok(append([]string{"__completeNoDesc"}, words...)...)) {
		if !strings.HasPrefix(line, ":") {
			offered = append(offered, strings.TrimSpace(line))
		}
	}
	return offered
}

var exampleOfUse = regexp.MustCompile(`\nExamples:\n(.+\n)*?.*onceward `)

// helpPages gives each command's help by its path, as in "dlq list". The root's path is empty.
func (s *site) helpPages() map[string]string {
	pages := map[string]string{}
	var visit func(path ...string)
	visit = func(path ...string) {
		help := s.ok(append(slices.Clone(path), "--help")...)
		pages[strings.Join(path, " ")] = help
		if !strings.Contains(help, "Available Commands") || slices.Contains(path, "completion") {
			return
		}
		for _, child := range s.completions(append(slices.Clone(path), "")...) {
			if child != "help" {
				visit(append(slices.Clone(path), child)...)
			}
		}
	}
	if visit(); len(pages) < 10 {
		s.t.Fatalf("found only %d commands", len(pages))
	}
	return pages
}

func TestEveryCommandHasAnExample(t *testing.T) {
	for path, help := range offline(t).helpPages() {
		if !exampleOfUse.MatchString(help) {
			t.Errorf("`onceward %s --help` has no example", path)
		}
	}
}

func TestOnlyLongRunningCommandsListTheSettings(t *testing.T) {
	s := offline(t)
	s.mentions(s.ok("run", "--help"), "--batch-size")
	help := s.ok("dlq", "replay", "--help")
	if s.mentions(help, "--dry-run", "--json", "--yes", "onceward --help"); strings.Contains(help, "--batch-size") {
		t.Fatal(help)
	}
}

func TestCompletionNeedsNoSettings(t *testing.T) {
	s := offline(t)
	for typed, want := range map[string]string{
		"ids i": "import", "setup --outb": "--outbox-only", "setup --from ": "beginning end committed", "run --ordering ": "strict retry none",
	} {
		if got := strings.Join(s.completions(strings.Split(typed, " ")...), " "); got != want {
			t.Errorf("%q completes to %q", typed, got)
		}
	}
	s.fails(2, "unknown command", "completion", "tcsh")

	bash := exec.Command("bash")
	bash.Stdin = strings.NewReader(s.ok("completion", "bash") + "\ncomplete -p onceward\n")
	if output, err := bash.CombinedOutput(); err != nil || !strings.Contains(string(output), "__start_onceward") {
		t.Fatalf("bash: %v: %s", err, output)
	}
}

func TestVersionNamesTheDomainAndTheKafkaClient(t *testing.T) {
	got := offline(t).ok("--version")
	if !regexp.MustCompile(`^onceward \S+ \(domain testdomain, go\S+ \w+/\w+, librdkafka \d\S+\)\n$`).MatchString(got) {
		t.Fatalf("got %q", got)
	}
}
