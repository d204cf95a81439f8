package chaos

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"example.com/onceward/internal/chaos/pgproxy"
)

// fleet is the worker processes. Each reaches Postgres through a proxy of its own, where traps are set.
type fleet struct {
	target target
	logs   string

	mu      sync.Mutex
	members []*member
	hired   int
	traps   []*trap
	// troubles lists what workers did that no fault asked for.
	troubles []string
}

// member is one worker, across its restarts.
type member struct {
	name   string
	target target
	proxy  *pgproxy.Proxy
	// claimed gives one fault the sole right to signal and restart the worker.
	claimed atomic.Bool
	process *process
}

type process struct {
	cmd *exec.Cmd
	// doomed: a fault has asked for its end.
	doomed atomic.Bool
	exited chan struct{}
}

// grow adds a worker. Every other one is a static member.
func (f *fleet) grow() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.hired++
	m := &member{name: fmt.Sprint("worker-", f.hired), target: f.target}
	if f.hired%2 == 1 {
		m.target.Instance = m.name
	}
	database, err := url.Parse(f.target.DatabaseURL)
	if err != nil {
		return err
	}
	if m.proxy, err = pgproxy.Start(database.Host, func() pgproxy.Judge { return f.judgeFor(m) }); err != nil {
		return err
	}
	database.Host = m.proxy.Addr()
	m.target.DatabaseURL = database.String()
	if err := f.start(m); err != nil {
		m.proxy.Close()
		return err
	}
	f.members = append(f.members, m)
	return nil
}

func (f *fleet) start(m *member) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	log, err := os.OpenFile(filepath.Join(f.logs, m.name+".log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	p := &process{cmd: exec.Command(program, WorkerArgument), exited: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = log, log
	// In a group of its own it is spared Ctrl-C, and if it is frozen when this process dies, the kernel hangs it up.
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := p.cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := p.cmd.Start(); err != nil {
		return err
	}
	m.process = p
	go func() {
		defer close(p.exited)
		if err := p.cmd.Wait(); !p.doomed.Load() {
			f.complain("%s stopped by itself (%v); see its log", m.name, err)
		}
	}()
	_ = json.NewEncoder(lifeline).Encode(m.target) // It fails only if the worker has stopped, which is reported above.
	return nil
}

func (f *fleet) complain(format string, args ...any) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.troubles = append(f.troubles, fmt.Sprintf(format, args...))
}

// claim waits for a worker that no other fault has.
func (f *fleet) claim(ctx context.Context, dice *rand.Rand) (*member, error) {
	for {
		f.mu.Lock()
		m := f.members[dice.IntN(len(f.members))]
		f.mu.Unlock()
		if m.tryClaim() {
			return m, nil
		}
		if err := sleep(ctx, 10*time.Millisecond); err != nil {
			return nil, err
		}
	}
}

func (m *member) tryClaim() bool { return m.claimed.CompareAndSwap(false, true) }

func (m *member) release() { m.claimed.Store(false) }

func (m *member) signal(signal syscall.Signal) {
	_ = m.process.cmd.Process.Signal(signal) // It fails only if the worker has stopped, which start reports.
}

func (m *member) kill() {
	m.process.doomed.Store(true)
	m.signal(syscall.SIGKILL)
	<-m.process.exited
}

// retire stops a claimed worker gracefully, for good.
func (f *fleet) retire(ctx context.Context, m *member) {
	const patience = 30 * time.Second
	m.process.doomed.Store(true)
	m.signal(syscall.SIGTERM)
	select {
	case <-ctx.Done():
	case <-m.process.exited:
		// One that was only just started has no signal handler yet, and dies of the signal.
		if status := m.process.cmd.ProcessState.ExitCode(); status > 0 {
			f.complain("%s ended with status %d after SIGTERM; see its log", m.name, status)
		}
	case <-time.After(patience):
		f.complain("%s was still running %s after SIGTERM", m.name, patience)
	}
	m.kill()
	m.proxy.Close()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.members = slices.DeleteFunc(f.members, func(other *member) bool { return other == m })
}

// close kills every worker. No fault may be running. It may be repeated.
func (f *fleet) close() {
	for _, m := range f.members {
		m.kill()
		m.proxy.Close()
	}
	f.members = nil
}
