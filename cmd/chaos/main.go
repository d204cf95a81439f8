// Command chaos runs real workers through crashes, outages and a database that goes back in time,
// then checks that no event was lost, doubled or reordered. See docs/chaos.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"example.com/onceward/internal/chaos"
)

const usage = `Usage: go run ./cmd/chaos [--seed N] [--duration D] [flags]

Runs worker processes through faults on throwaway servers, and exits with status 0 only if nothing
was lost, doubled or reordered.

`

// The pace of a run whose flags name no counts.
const (
	eventsPerSecond = 3000
	faultInterval   = 1500 * time.Millisecond
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	status := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(status)
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	fail := func(status int, err error) int {
		if err == nil {
			return 0
		}
		fmt.Fprintln(stderr, "chaos:", err)
		return status
	}
	if slices.Equal(args, []string{chaos.WorkerArgument}) {
		return fail(1, chaos.RunWorker(ctx, os.Stdin, stderr))
	}
	options, err := parse(args, stdout)
	switch {
	case errors.Is(err, flag.ErrHelp):
		return 0
	case err != nil:
		return fail(2, err)
	}
	return fail(1, prove(ctx, options, stdout))
}

func parse(args []string, help io.Writer) (chaos.Options, error) {
	var o chaos.Options
	flags := flag.NewFlagSet("chaos", flag.ContinueOnError)
	flags.Uint64Var(&o.Seed, "seed", 1, "picks the stream and the order of the faults")
	flags.DurationVar(&o.Duration, "duration", time.Minute, "spread the events and faults over this long")
	flags.IntVar(&o.Events, "events", 0, fmt.Sprintf("distinct events to send (default %d a second)", eventsPerSecond))
	flags.IntVar(&o.Faults, "faults", 0, fmt.Sprintf("faults to inject (default one every %s)", faultInterval))
	flags.IntVar(&o.Workers, "workers", 3, "worker processes, not counting one that comes and goes")
	flags.BoolVar(&o.Kafka, "kafka", false, "use three Apache Kafka brokers in place of the in-process cluster; needs Java")
	flags.StringVar(&o.Logs, "logs", "", "keep the logs in `DIR` (default: kept only if the run fails)")
	flags.SetOutput(io.Discard)
	if err := flags.Parse(args); err != nil {
		if errors.Is(err, flag.ErrHelp) {
			fmt.Fprint(help, usage)
			flags.SetOutput(help)
			flags.PrintDefaults()
		}
		return o, err
	}
	if flags.NArg() > 0 {
		return o, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	}
	given := map[string]bool{}
	flags.Visit(func(f *flag.Flag) { given[f.Name] = true })
	if !given["events"] {
		o.Events = int(o.Duration.Seconds() * eventsPerSecond)
	}
	if !given["faults"] {
		o.Faults = int(o.Duration / faultInterval)
	}
	return o, o.Validate()
}

func prove(ctx context.Context, options chaos.Options, out io.Writer) (err error) {
	keepLogs := options.Logs != ""
	if keepLogs {
		err = os.MkdirAll(options.Logs, 0o700)
	} else {
		options.Logs, err = os.MkdirTemp("", "onceward-chaos-")
	}
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "Seed %d: %d events and %d faults over %s, on %d workers. Starting the servers.\n",
		options.Seed, options.Events, options.Faults, options.Duration, options.Workers)
	report, err := chaos.Run(ctx, options, out)
	if err == nil {
		report.Print(out)
	}
	switch {
	case err != nil && ctx.Err() != nil:
		err = errors.New("interrupted")
	case err != nil:
		return fmt.Errorf("%w\nthe logs are in %s", err, options.Logs)
	case !report.Passed():
		return fmt.Errorf("the run failed; the logs are in %s", options.Logs)
	}
	if keepLogs {
		return err
	}
	return errors.Join(err, os.RemoveAll(options.Logs))
}
