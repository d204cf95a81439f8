//go:build realkafka

package main

import (
	"os/exec"
	"regexp"
	"testing"

	"example.com/onceward/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestCommandLine(t *testing.T) {
	for name, test := range map[string]struct {
		args   []string
		status int
		output string
	}{
		"a command gets the brokers and sets the status": {
			[]string{"--", "sh", "-c", `echo "saw $ONCEWARD_BROKERS $ONCEWARD_TEST_BROKERS"; exit 7`},
			7, `saw( 127\.0\.0\.1:\d+){2}\n`,
		},
		"a missing command": {[]string{"--", "no-such-command"}, exitUsage, "no-such-command"},
		"no brokers":        {[]string{"--brokers", "0"}, exitUsage, "--brokers"},
		"not a port":        {[]string{"--port", "70000"}, exitUsage, "--port"},
	} {
		t.Run(name, func(t *testing.T) {
			cmd := exec.CommandContext(t.Context(), testenv.Build(t, "./cmd/kafka"), test.args...)
			output, err := cmd.CombinedOutput()
			if cmd.ProcessState.ExitCode() != test.status || !regexp.MustCompile(test.output).Match(output) {
				t.Errorf("got %v and %q, want status %d and %q", err, output, test.status, test.output)
			}
		})
	}
}
