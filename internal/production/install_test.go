//go:build production

package production_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/onceward/domain"
	"example.com/onceward/internal/testenv"
	"example.com/onceward/worker/admin"
)

// command returns the standard output of a program that must succeed.
func command(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s%s", cmd.Args, err, output, &stderr)
	}
	return strings.TrimSpace(string(output))
}

func in(dir string, args ...string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = dir
	return cmd
}

// installed is the binary, run from an empty directory with nothing in its environment but its settings.
type installed struct {
	t    *testing.T
	path string
	env  []string
}

func newInstalled(t *testing.T, path, databaseURL string, env ...string) installed {
	return installed{t, path, append(env, "ONCEWARD_DATABASE_URL="+databaseURL, "ONCEWARD_BROKERS="+testenv.Brokers(t),
		"ONCEWARD_TOPICS="+testenv.Name(t), "ONCEWARD_GROUP="+testenv.Name(t), "ONCEWARD_HTTP_ADDR=127.0.0.1:0")}
}

func (i installed) cmd(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(i.t.Context(), i.path, args...)
	cmd.Dir, cmd.Env = i.t.TempDir(), i.env
	return cmd
}

// start returns a function that stops the process as a supervisor does: SIGTERM, and SIGKILL after the grace period.
func (i installed) start(args ...string) (logs *buffer, stop func(grace time.Duration)) {
	cmd, logs := i.cmd(args...), &buffer{}
	cmd.Stderr = logs
	check(i.t, cmd.Start())
	return logs, func(grace time.Duration) {
		check(i.t, cmd.Process.Signal(syscall.SIGTERM))
		defer time.AfterFunc(grace, func() { _ = cmd.Process.Kill() }).Stop()
		if err := cmd.Wait(); err != nil {
			i.t.Fatalf("%v: %v\n%s", args, err, logs)
		}
	}
}

// applySamplesTwice is the main job.
func (i installed) applySamplesTwice() {
	t := i.t
	samples := writeFile(t, "samples.jsonl", string(domain.New().Describe().Samples))
	command(t, i.cmd("setup"))
	_, stop := i.start("run")
	var rounds [2]admin.Counts
	for round := range rounds {
		command(t, i.cmd("send", samples))
		testenv.Eventually(t, "the samples are read", func() bool {
			status := firstLine[admin.Status](t, command(t, i.cmd("status", "--json")))
			rounds[round] = status.Counts
			return *status.Lag == 0 && status.Waiting == 0
		})
	}
	if first, second := rounds[0], rounds[1]; first.Applied == 0 || second.Applied != first.Applied || second.Duplicate < first.Applied || second.Dead > 0 {
		t.Errorf("the counts were %+v and then %+v", first, second)
	}
	command(t, i.cmd("verify"))
	stop(time.Minute)
}

// It installs the last commit, not the working tree.
func TestInstalledFromACloneAndFromAnArchive(t *testing.T) {
	t.Parallel()
	clone, bin, dist := t.TempDir(), t.TempDir(), t.TempDir()
	command(t, exec.Command("git", "clone", "--quiet", "file://"+must(filepath.Abs(root)), clone))
	const tag = "v0.99.0"
	command(t, in(clone, "git", "tag", "--force", "--no-sign", tag))

	// The flag is Go's default, which GOFLAGS may have changed.
	install := in(clone, "go", "install", "-buildvcs=auto", "./cmd/onceward")
	install.Env = append(install.Environ(), "GOBIN="+bin)
	command(t, install)
	archive := command(t, in(clone, "scripts/release", tag+"-archive", dist))
	check(t, os.RemoveAll(clone))

	command(t, in(dist, "sha256sum", "--check", archive+".sha256"))
	command(t, in(dist, "tar", "-xzf", archive))
	unpacked := strings.TrimSuffix(archive, ".tar.gz")
	for _, file := range []string{"README.md", "docs/production.md", "deploy/kubernetes/onceward.yaml", "completions/onceward.bash"} {
		if info, err := os.Stat(filepath.Join(unpacked, file)); err != nil || info.Size() == 0 {
			t.Errorf("the archive lacks %s", file)
		}
	}

	for version, dir := range map[string]string{tag: bin, tag + "-archive": unpacked} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			onceward := newInstalled(t, filepath.Join(dir, "onceward"), testenv.Database(t))
			if got := command(t, onceward.cmd("--version")); !strings.HasPrefix(got, "onceward "+version+" ") {
				t.Errorf("--version printed %s", got)
			}
			onceward.applySamplesTwice()
		})
	}
}
