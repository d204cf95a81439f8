// Command faultworker is the command line on the test domain, with event types that kill or freeze the process.
// It ends when its standard input closes, so that it cannot outlive a test.
package main

import (
	"context"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"

	"example.com/onceward/internal/cli"
	"example.com/onceward/internal/testdomain"
	"example.com/onceward/worker"
)

type event = worker.Event[testdomain.Event]

func main() {
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // An error ends it as well.
		os.Exit(1)
	}()
	domain := testdomain.New(testdomain.Runs)
	if os.Getenv("FAULTWORKER_ARMED") != "" {
		arm(&domain)
	}
	cli.Main(domain)
}

// arm makes the domain act out each event's type.
func arm(domain *worker.Domain[testdomain.Event]) {
	decode := domain.Decode
	domain.Decode = func(ctx context.Context, record *worker.Record) (event, error) {
		e, err := decode(ctx, record)
		if how, found := strings.CutPrefix(e.Type, "decoder "); found {
			act(how)
		}
		return e, err
	}
	domain.Apply = worker.Each(func(ctx context.Context, tx *worker.Tx, e *event) error {
		if err := testdomain.Write(ctx, tx, e); err != nil {
			return err
		}
		// The wait lasts as long as a test holds the lock.
		if e.Type == "wait" {
			_, err := tx.Exec(ctx, "SELECT pg_advisory_xact_lock_shared($1)", e.Amount)
			return err
		}
		act(e.Type)
		return nil
	})
}

func act(how string) {
	switch how {
	case "exit":
		os.Exit(7)
	case "overflow":
		debug.SetMaxStack(1 << 20)
		recurse(0) //nolint:staticcheck // Its effect is to overflow the stack.
	case "oom":
		// Under this limit the allocation fails at once, and the machine's memory is never touched.
		const limit = 1 << 30
		if err := syscall.Setrlimit(syscall.RLIMIT_AS, &syscall.Rlimit{Cur: limit, Max: limit}); err != nil {
			panic(err)
		}
		runtime.KeepAlive(make([]byte, 2*limit))
	}
}

func recurse(depth int) int {
	if depth < 0 {
		return 0
	}
	return recurse(depth+1) + 1
}
