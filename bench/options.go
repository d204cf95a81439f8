package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

type options struct {
	events, runs int
	seed         uint64
	window       time.Duration
	// No names stand for all.
	workloadNames, contestantNames []string
	workerEnv, springProperties    []string
	resume, profile, docs          bool
	// root is the module's directory, and out gets results, logs and profiles.
	root, out string
}

func parseOptions(args []string) (opts options, err error) {
	names := func(list *[]string) func(string) error {
		return func(text string) error {
			*list = append(*list, strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' })...)
			return nil
		}
	}
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	flags.IntVar(&opts.events, "events", 1_000_000, "events in the main backlog; the other workloads are sized from it")
	flags.IntVar(&opts.runs, "runs", 3, "runs of each contestant on each workload")
	flags.Uint64Var(&opts.seed, "seed", 1, "seed of the generated events")
	flags.DurationVar(&opts.window, "window", 4*time.Second, "how long slow contestants run; warm-ups and paced workloads go by it too")
	flags.Func("workloads", "run only these `names`, comma-separated", names(&opts.workloadNames))
	flags.Func("contestants", "run only these `names`, comma-separated", names(&opts.contestantNames))
	flags.Func("with", "try a setting: `NAME=value` for the worker, or spring.name=value for the peers; may be repeated", func(setting string) error {
		list := &opts.workerEnv
		if strings.HasPrefix(setting, "spring.") {
			list = &opts.springProperties
		}
		*list = append(*list, setting)
		return nil
	})
	flags.StringVar(&opts.out, "out", "", "`directory` for results, logs and profiles (default bench/results)")
	flags.BoolVar(&opts.resume, "resume", false, "keep the saved results, and run only the trials that they lack")
	flags.BoolVar(&opts.profile, "profile", false, "write a CPU profile of the worker for each workload")
	flags.BoolVar(&opts.docs, "docs", false, "write the tables and the chart into docs/speed.md")
	if err := flags.Parse(args); err != nil {
		return opts, err
	}
	if flags.NArg() > 0 {
		return opts, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	}
	if err := opts.check(); err != nil {
		return opts, err
	}

	root, err := exec.CommandContext(context.Background(), "go", "list", "-m", "-f", "{{.Dir}}", "example.com/onceward").Output()
	if err != nil {
		return opts, fmt.Errorf("run this inside the repository: %w", err)
	}
	opts.root = strings.TrimSpace(string(root))
	if opts.out == "" {
		opts.out = filepath.Join(opts.root, "bench", "results")
	}
	return opts, nil
}

func (o options) check() error {
	switch {
	case o.events < 1000 || o.events > 20_000_000:
		return errors.New("-events must be from 1000 to 20000000")
	case o.runs < 1:
		return errors.New("-runs must be at least 1")
	case o.window < 100*time.Millisecond || o.window > time.Minute:
		return errors.New("-window must be from 100ms to 1m")
	case slices.ContainsFunc(slices.Concat(o.workerEnv, o.springProperties), func(s string) bool { return !strings.Contains(s, "=") }):
		return errors.New("-with takes NAME=value")
	}
	var workloadNames, contestantNames []string
	for _, w := range workloads(o) {
		workloadNames = append(workloadNames, w.name)
		for _, c := range w.contestants {
			contestantNames = append(contestantNames, c.name)
		}
	}
	if err := errors.Join(checkNames("-workloads", o.workloadNames, workloadNames), checkNames("-contestants", o.contestantNames, contestantNames)); err != nil {
		return err
	}
	if len(o.chosen()) == 0 {
		return errors.New("none of -contestants runs on any of -workloads")
	}
	return nil
}

func checkNames(flag string, given, known []string) error {
	for _, name := range given {
		if !slices.Contains(known, name) {
			return fmt.Errorf("%s: %q is not one of %s", flag, name, strings.Join(slices.Compact(slices.Sorted(slices.Values(known))), ", "))
		}
	}
	return nil
}

// chosen is the part of the table to run.
func (o options) chosen() (table []workload) {
	wanted := func(names []string, name string) bool { return len(names) == 0 || slices.Contains(names, name) }
	for _, w := range workloads(o) {
		w.contestants = slices.DeleteFunc(w.contestants, func(c contestant) bool { return !wanted(o.contestantNames, c.name) })
		if wanted(o.workloadNames, w.name) && len(w.contestants) > 0 {
			table = append(table, w)
		}
	}
	return table
}

func (o options) conditions() conditions {
	c := conditions{Events: o.events, Seed: o.seed, Window: o.window}
	for _, setting := range slices.Concat(o.workerEnv, o.springProperties) {
		c.Changes += " -with " + setting
	}
	return c
}
