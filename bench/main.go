// Bench measures the built worker against other ways of keeping the same books, on Apache Kafka and
// a durable Postgres that it starts on loopback. It needs Linux, Java and Maven. docs/speed.md has the method.
package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"strings"
	"syscall"
	"time"
)

func main() {
	opts, err := parseOptions(os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err = run(ctx, opts)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, opts options) (err error) {
	if err := os.MkdirAll(opts.out, 0o750); err != nil {
		return err
	}
	rs := &results{Conditions: opts.conditions()}
	if opts.resume {
		if rs, err = loadResults(opts.out, rs.Conditions); err != nil {
			return err
		}
	}
	a := &arena{options: opts}
	err = errors.Join(a.compete(ctx, rs), a.close())
	if len(rs.Trials) == 0 {
		return err
	}
	return errors.Join(err, report(opts, rs))
}

// compete runs the whole table once, and then again, so that a slow spell of the machine falls on all alike.
// A failed trial has no result, and the others go on.
func (a *arena) compete(ctx context.Context, rs *results) (failures error) {
	began := time.Now()
	for run := range a.runs {
		for _, w := range a.chosen() {
			for _, c := range w.contestants {
				if len(rs.of(w.name, c.name)) > run {
					continue
				}
				if a.postgres == nil {
					if err := a.open(ctx); err != nil {
						return err
					}
				}
				r, err := a.enter(ctx, rs, w, c)
				heading := fmt.Sprintf("%6s  run %d, %s, %s", time.Since(began).Round(time.Second), run+1, w.name, c.name)
				if ctx.Err() != nil {
					return errors.Join(failures, errors.New("interrupted; -resume goes on from here"))
				}
				if err != nil {
					fmt.Fprintf(os.Stderr, "%s: %v\n", heading, err)
					failures = errors.Join(failures, fmt.Errorf("%s failed on %s", c.name, w.name))
					continue
				}
				fmt.Fprintf(os.Stderr, "%s: %s %s, %.1f + %.1f µs of CPU, %.0f MB; books right\n",
					heading, w.metric.number(r.Score), w.metric.unit, r.CPU, r.PostgresCPU, r.PeakMB)
				rs.Trials = append(rs.Trials, r)
				if err := rs.save(a.out); err != nil {
					return err
				}
			}
		}
	}
	return failures
}

func (a *arena) enter(ctx context.Context, rs *results, w workload, c contestant) (result, error) {
	// The harness must not collect one trial's garbage during the next.
	defer debug.FreeOSMemory()
	if w.shareOfB > 0 {
		// The first run fixes the rate, so that all runs have the same.
		top := rs.of(backlog, nameB)
		if len(top) == 0 {
			return result{}, fmt.Errorf("the top rate of B is not known; add the workload %s and the contestant %s", backlog, nameB)
		}
		w = w.paced(math.Round(w.shareOfB*top[0].Score), a.window)
	}
	var limit time.Duration
	if c.slow {
		limit = a.window
	}
	return a.try(ctx, w, c, limit)
}

// The lines of docs/speed.md between which the tables stand.
const (
	figuresStart = "<!-- go run ./bench -docs writes from here -->\n"
	figuresEnd   = "<!-- to here -->\n"
)

func report(opts options, rs *results) error {
	table := workloads(opts)
	tables, chart := rs.markdown(table), rs.chart(table)
	fmt.Print(tables)
	files := map[string]string{filepath.Join(opts.out, "speed.md"): tables, filepath.Join(opts.out, "speed.svg"): chart}
	if opts.docs {
		path := filepath.Join(opts.root, "docs", "speed.md")
		page, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		before, rest, _ := strings.Cut(string(page), figuresStart)
		_, after, found := strings.Cut(rest, figuresEnd)
		if !found {
			return fmt.Errorf("%s lacks the lines %q and %q", path, figuresStart, figuresEnd)
		}
		files[path] = before + figuresStart + "![Throughput by workload](speed.svg)\n\n" + tables + figuresEnd + after
		files[filepath.Join(opts.root, "docs", "speed.svg")] = chart
	}
	for path, text := range files {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			return err
		}
	}
	return nil
}
