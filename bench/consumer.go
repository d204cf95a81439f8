package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

// consumer is a contestant that reads Kafka in a process of its own. It is watched through the ledger alone.
type consumer struct {
	name string
	// command must run until SIGTERM, and then exit with status 0.
	command func(ctx context.Context, t *trial) *exec.Cmd
	// verify runs the contestant's own checks once it has stopped.
	verify func(ctx context.Context, t *trial) error
}

func (c consumer) String() string { return c.name }

var onceward = consumer{
	name:    "onceward",
	command: func(ctx context.Context, t *trial) *exec.Cmd { return t.oncewardCommand(ctx, "run") },
	verify:  func(ctx context.Context, t *trial) error { return t.runOnceward(ctx, "verify") },
}

// oncewardCommand runs the binary on its defaults, whatever the caller's environment sets.
func (t *trial) oncewardCommand(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, t.binary, args...)
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "ONCEWARD_") }),
		"ONCEWARD_DATABASE_URL="+t.databaseURL, "ONCEWARD_BROKERS="+t.brokers, "ONCEWARD_TOPICS="+t.topic,
		"ONCEWARD_GROUP="+t.group, "ONCEWARD_HTTP_ADDR=127.0.0.1:0")
	return cmd
}

func (t *trial) runOnceward(ctx context.Context, args ...string) error {
	if output, err := t.oncewardCommand(ctx, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("onceward %s: %w\n%s", args[0], err, output)
	}
	return nil
}

// drain counts the time from the process's launch, so starting and joining the group are in it.
func (c consumer) drain(ctx context.Context, t *trial) (result, error) {
	started := time.Now()
	return c.whileRunning(ctx, t, func(ctx context.Context) (result, error) {
		events := t.stream.len()
		finished, err := awaitEntries(ctx, t.db, events, 25*time.Millisecond)
		return result{events: events, score: float64(events) / finished.Sub(started).Seconds()}, err
	})
}

// trickle times each event from before it is produced until its entry can be read.
func (c consumer) trickle(ctx context.Context, t *trial) (result, error) {
	p, err := t.newProducer(0)
	if err != nil {
		return result{}, err
	}
	defer p.Close()
	return c.whileRunning(ctx, t, func(ctx context.Context) (result, error) {
		return timeEach(t.stream, func(n int, e event) error {
			if err := p.publish(t.topic, e); err != nil {
				return err
			}
			_, err := awaitEntries(ctx, t.db, n+1, 100*time.Microsecond)
			return err
		})
	})
}

// whileRunning keeps the process up for as long as watch takes, and adds what it used to the result.
func (c consumer) whileRunning(ctx context.Context, t *trial, watch func(context.Context) (result, error)) (result, error) {
	running, stop := context.WithCancel(ctx)
	defer stop()
	var output bytes.Buffer
	cmd := c.command(running, t)
	cmd.Stdout, cmd.Stderr = &output, &output
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, patience
	if err := cmd.Start(); err != nil {
		return result{}, err
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // ProcessState tells more: Wait fails whenever the context has ended.
		stop()
		close(exited)
	}()

	r, err := watch(running)
	if err == nil {
		r.peakRSS, err = peakRSS(cmd.Process.Pid)
	}
	stop()
	<-exited
	if !cmd.ProcessState.Success() {
		err = errors.Join(err, fmt.Errorf("the process ended with %s", cmd.ProcessState))
	}
	if err != nil {
		return r, fmt.Errorf("%w\n%s", err, output.Bytes()[max(0, output.Len()-4000):])
	}
	r.cpu = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	return r, c.verify(ctx, t)
}

// peakRSS reads /proc, since the figure in a child's rusage starts at its parent's.
func peakRSS(pid int) (int64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kilobytes int64
	if _, err := fmt.Sscan(rest, &kilobytes); err != nil {
		return 0, fmt.Errorf("reading VmHWM: %w", err)
	}
	return kilobytes << 10, nil
}
