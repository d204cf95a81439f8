package faulttest

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"

	"example.com/onceward/internal/rig"
	"example.com/onceward/internal/testenv"
)

// armed makes a process act out the event types that faultworker knows.
const armed = "FAULTWORKER_ARMED=1"

// process is a worker of the rig's group in a process of its own. It logs to the rig's Log.
type process struct {
	rig    *rig.Rig
	cmd    *exec.Cmd
	exited atomic.Bool
}

// spawn starts a worker with the rig's servers, names and Kafka properties, and otherwise the default settings.
func spawn(r *rig.Rig, env ...string) *process {
	r.T.Helper()
	c := r.Config
	args := []string{"run", "--brokers", c.Kafka.Brokers, "--topics", strings.Join(c.Topics, ","), "--group", c.Group,
		"--retry-topic", c.RetryTopic, "--dlq-topic", c.DLQTopic, "--http-addr", "127.0.0.1:0"}
	for name, value := range c.Kafka.Properties {
		args = append(args, "-X", name+"="+value)
	}
	ctx, kill := context.WithCancel(context.Background())
	p := &process{rig: r, cmd: exec.CommandContext(ctx, testenv.Build(r.T, "./worker/faulttest/faultworker"), args...)}
	// A short trace of a crash is enough for the log.
	p.cmd.Env = append([]string{"ONCEWARD_DATABASE_URL=" + c.DatabaseURL, "GOTRACEBACK=none"}, env...)
	p.cmd.Stderr = r.Log
	_, err := p.cmd.StdinPipe()
	r.Must(err)
	r.T.Cleanup(kill)
	r.Must(p.cmd.Start())
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = p.cmd.Wait() // ProcessState has the outcome.
		p.exited.Store(true)
	}()
	r.T.Cleanup(func() {
		kill()
		<-done
	})
	return p
}

func (p *process) signal(signal os.Signal) {
	p.rig.T.Helper()
	p.rig.Must(p.cmd.Process.Signal(signal))
}

func (p *process) end(signal os.Signal) {
	p.rig.T.Helper()
	p.signal(signal)
	p.rig.Eventually("the process ends", p.exited.Load)
}

func (p *process) kill() {
	p.rig.T.Helper()
	p.end(syscall.SIGKILL)
}

// stop ends the process gracefully.
func (p *process) stop() {
	p.rig.T.Helper()
	if p.end(syscall.SIGTERM); !p.cmd.ProcessState.Success() {
		p.rig.T.Fatalf("the worker stopped with %s", p.cmd.ProcessState)
	}
}
