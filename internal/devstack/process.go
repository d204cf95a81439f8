package devstack

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	// patience bounds each wait for a server. It is long because tests share
	// small machines with compilers.
	patience     = 3 * time.Minute
	pollInterval = 20 * time.Millisecond
	logTailBytes = 4096
)

// A process is a program running in a workspace.
type process struct {
	cmd     *exec.Cmd
	guard   *watcher
	logPath string
	exited  chan struct{}
	exitErr error // set before exited is closed
}

// start runs a program with its output appended to the workspace file logName.
func (w *workspace) start(logName, program string, args ...string) (*process, error) {
	log, err := os.OpenFile(w.path(logName), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()

	// The guard starts first and the program joins its process group, so the
	// program is never unguarded and no reused process id can be signalled.
	guard, err := startWatcher(`kill -s "$1" 0`, w.killSignal)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(program, args...)
	cmd.Dir = w.dir
	// PGPORT, PGDATA and their kin describe the user's own server, not ours.
	cmd.Env = slices.DeleteFunc(cmd.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "PG") })
	cmd.Stdout, cmd.Stderr = log, log
	cmd.ExtraFiles = []*os.File{w.janitor.lifeline}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: guard.shell.Process.Pid, Credential: w.account}
	if err := cmd.Start(); err != nil {
		_ = guard.release() // may die of its own signal, which is no failure
		return nil, err
	}

	p := &process{cmd: cmd, guard: guard, logPath: log.Name(), exited: make(chan struct{})}
	go func() {
		p.exitErr = cmd.Wait()
		_ = guard.release() // as above; kill may also have closed the lifeline
		close(p.exited)
	}()
	return p, nil
}

// run runs a program to its end, and reports its output if it fails.
func (w *workspace) run(ctx context.Context, program string, args ...string) error {
	p, err := w.start(filepath.Base(program)+".log", program, args...)
	if err != nil {
		return err
	}
	return p.wait(ctx)
}

// wait waits for a clean exit, and kills the program if ctx ends first.
func (p *process) wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
		p.kill()
		return ctx.Err()
	case <-p.exited:
	}
	if p.exitErr != nil {
		return p.failure(p.exitErr)
	}
	return nil
}

// kill ends the program at once and waits for it. A nil process is fine.
func (p *process) kill() {
	if p == nil {
		return
	}
	_ = p.guard.lifeline.Close() // already closed if the program has exited
	<-p.exited
}

func (p *process) running() bool {
	if p == nil {
		return false
	}
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// await repeats check until it passes, the program exits or patience runs out.
func (p *process) await(ctx context.Context, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		err := check(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-p.exited:
			return p.failure(fmt.Errorf("stopped with %s", p.cmd.ProcessState))
		case <-ctx.Done():
			return p.failure(fmt.Errorf("%w: %w", ctx.Err(), err))
		case <-time.After(pollInterval):
		}
	}
}

// failure adds the end of the program's log to err.
func (p *process) failure(err error) error {
	log, readErr := os.ReadFile(p.logPath)
	if readErr != nil {
		return errors.Join(err, readErr)
	}
	tail := strings.TrimSpace(string(log[max(0, len(log)-logTailBytes):]))
	return fmt.Errorf("%s: %w\n%s", filepath.Base(p.cmd.Path), err, tail)
}
