// Command demo runs the real worker on a throwaway Postgres and an in-process broker, feeds it duplicates,
// poison and failures, and checks the books. It knows the domain only through domain.New.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"example.com/onceward/domain"
)

const usage = `Usage: go run ./cmd/demo [--file F] [--serve]

Runs the worker on a throwaway Postgres and broker, and exits with status 0 only if the books are right.

`

func main() {
	file := flag.String("file", "", "send the JSON Lines in `F`, as they are, in place of the samples")
	serve := flag.Bool("serve", false, "stay up until Ctrl-C with a console; without --file, stage an incident to recover from")
	flag.Usage = func() {
		fmt.Fprint(os.Stderr, usage)
		flag.PrintDefaults()
	}
	flag.Parse()
	if flag.NArg() > 0 {
		fmt.Fprintf(os.Stderr, "demo: unexpected argument %q; name a file with --file\n", flag.Arg(0))
		os.Exit(2)
	}
	if err := start(*file, *serve); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func start(file string, serve bool) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	story, attempts := (*demo).playSamples, enoughAttempts
	if file != "" {
		events, err := os.Open(file)
		if err != nil {
			return err
		}
		defer events.Close()
		story = func(d *demo, ctx context.Context) error { return d.playFile(ctx, events) }
	} else if serve {
		story, attempts = (*demo).playIncident, incidentAttempts
	}
	err := withDemo(ctx, domain.New(), attempts, os.Stdout, func(ctx context.Context, d *demo) error {
		if err := story(d, ctx); err != nil || !serve {
			return err
		}
		return d.serve(ctx)
	})
	if err != nil && ctx.Err() != nil {
		return errors.New("interrupted")
	}
	return err
}
