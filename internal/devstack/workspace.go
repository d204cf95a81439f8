package devstack

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
)

// A watcher is a shell that runs a script once nobody holds its lifeline, the
// write end of a pipe. The kernel lets go on behalf of a process that dies, so
// the script runs even after SIGKILL or a test timeout, when no Go code can.
type watcher struct {
	shell    *exec.Cmd
	lifeline *os.File
}

func startWatcher(script, argument string) (*watcher, error) {
	readEnd, lifeline, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer readEnd.Close()
	shell := exec.Command("sh", "-c", `trap '' HUP INT QUIT TERM; read -r _; `+script, "sh", argument)
	shell.Stdin = readEnd
	// Its own group keeps a signal for our group, such as Ctrl-C, away from it.
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := shell.Start(); err != nil {
		return nil, errors.Join(err, lifeline.Close())
	}
	return &watcher{shell: shell, lifeline: lifeline}, nil
}

// release lets go of the lifeline and waits for the script.
func (w *watcher) release() error {
	return errors.Join(w.lifeline.Close(), w.shell.Wait())
}

// A workspace is a temporary directory and the programs that work in it. Each
// program inherits the janitor's lifeline, so the directory is removed only
// once the last of them has stopped writing to it.
type workspace struct {
	dir string
	// account runs the programs and owns the files; nil means this process's.
	account *syscall.Credential
	// killSignal, as kill(1) names it, ends the programs without delay.
	killSignal string
	janitor    *watcher
	// remove waits for the programs, so stop them first. It may be repeated.
	remove func() error
}

func newWorkspace(name, killSignal string, account *syscall.Credential) (*workspace, error) {
	parent, err := filepath.Abs(os.TempDir())
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(parent, "onceward-"+name+"-")
	if err != nil {
		return nil, err
	}
	janitor, err := startWatcher(`rm -rf -- "$1"`, dir)
	if err != nil {
		return nil, errors.Join(err, os.Remove(dir))
	}
	w := &workspace{dir: dir, account: account, killSignal: killSignal, janitor: janitor}
	w.remove = sync.OnceValue(func() error {
		if err := janitor.release(); err != nil {
			return fmt.Errorf("remove %s: %w", dir, err)
		}
		return nil
	})
	if err := w.handOver(dir); err != nil {
		return nil, errors.Join(err, w.remove())
	}
	return w, nil
}

func (w *workspace) path(name string) string { return filepath.Join(w.dir, name) }

func (w *workspace) writeFile(name, content string) error {
	if err := os.WriteFile(w.path(name), []byte(content), 0o600); err != nil {
		return err
	}
	return w.handOver(w.path(name))
}

func (w *workspace) handOver(path string) error {
	if w.account == nil {
		return nil
	}
	return os.Chown(path, int(w.account.Uid), int(w.account.Gid))
}
