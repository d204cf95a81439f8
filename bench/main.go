// Bench measures the built worker against other ways of keeping the same books, on Apache Kafka and
// a durable Postgres that it starts on loopback. It needs Linux. docs/settlement.md has the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"syscall"
)

type options struct {
	events, runs int
	seed         uint64
	workloads    []workload
}

func main() {
	opts, err := parseOptions(os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err = withArena(ctx, func(a *arena) error { return compete(ctx, a, opts, os.Stdout, os.Stderr) })
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parseOptions(args []string) (options, error) {
	var opts options
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	flags.IntVar(&opts.events, "events", 1_000_000, "events in a backlog")
	flags.IntVar(&opts.runs, "runs", 3, "runs of each contestant on each workload")
	flags.Uint64Var(&opts.seed, "seed", 1, "seed of the generated events")
	filter := flags.String("workload", "", "run only the workloads whose name matches this `regexp`")
	if err := flags.Parse(args); err != nil {
		return opts, err
	}
	wanted, err := regexp.Compile(*filter)
	if err != nil {
		return opts, fmt.Errorf("-workload: %w", err)
	}
	opts.workloads = slices.DeleteFunc(slices.Clone(workloads), func(w workload) bool { return !wanted.MatchString(w.name) })
	switch {
	case flags.NArg() > 0:
		return opts, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case opts.events < 1 || opts.events > 100_000_000:
		return opts, errors.New("-events must be from 1 to 100000000")
	case opts.runs < 1:
		return opts, errors.New("-runs must be at least 1")
	case len(opts.workloads) == 0:
		return opts, fmt.Errorf("-workload %q matches none of %v", *filter, workloads)
	}
	return opts, nil
}

// compete runs every contestant on every workload and prints the table. Contestants take turns, so that
// a slow spell of the machine falls on all of them.
func compete(ctx context.Context, a *arena, opts options, table, progress io.Writer) error {
	var rows []row
	for _, w := range opts.workloads {
		fmt.Fprintf(progress, "%s: preparing\n", w)
		course, err := w.prepare(ctx, a, opts)
		if err != nil {
			return fmt.Errorf("%s: %w", w, err)
		}
		results := make([][]result, len(contestants))
		for run := range opts.runs {
			for i, c := range contestants {
				r, err := a.try(ctx, course, c, w.measure)
				if err != nil {
					return fmt.Errorf("%s, %s: %w", w, c, err)
				}
				fmt.Fprintf(progress, "%s, run %d, %s: %s; books right\n", w, run+1, c, w.metric.format(r.score))
				results[i] = append(results[i], r)
			}
		}
		for i, c := range contestants {
			rows = append(rows, row{workload: w, contestant: c, results: results[i], ours: results[0]})
		}
	}
	return printTable(table, rows)
}
