// Letters measures the dead-letter commands at scale, on Apache Kafka and a durable Postgres that it starts
// on loopback. The settlement domain runs in this process: first as it is, then with a handler that refuses
// every payment, then mended. It needs Java and Maven, and exits 1 if a target is missed.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"text/tabwriter"
	"time"

	"example.com/onceward/internal/devstack"
)

func main() {
	letters := flag.Int("letters", 1_000_000, "how many dead letters to make, from 10000 to 10000000; a tenth of them are replayed")
	limit := flag.Duration("limit", 30*time.Minute, "give up after this long")
	flag.Parse()
	if *letters < 10_000 || *letters > 10_000_000 || flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	ctx, cancel := context.WithTimeout(ctx, *limit)
	err := run(ctx, *letters)
	cancel()
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "letters:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, letters int) (err error) {
	postgres, err := devstack.StartPostgres(ctx, devstack.PostgresOptions{Settings: map[string]string{"shared_buffers": "1GB", "max_wal_size": "4GB"}})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, postgres.Close()) }()
	broker, err := devstack.StartKafka(ctx, devstack.KafkaOptions{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, broker.Close()) }()

	var results table
	err = measure(ctx, servers{postgres, broker.Addr()}, letters, &results)
	return errors.Join(err, results.print())
}

func measure(ctx context.Context, on servers, letters int, results *table) error {
	mainRate, err := measureMainPath(ctx, on, 3*letters/10)
	if err != nil {
		return fmt.Errorf("the main path: %w", err)
	}
	results.note(fmt.Sprintf("Main path, %d events", 3*letters/10), fmt.Sprintf("%.0f a second", mainRate), "")

	g, err := on.setUp(ctx, "incident")
	if err != nil {
		return err
	}
	defer g.close()
	if err := g.stageIncident(ctx, letters); err != nil {
		return fmt.Errorf("making dead letters: %w", err)
	}
	if err := g.measureReads(ctx, letters, results); err != nil {
		return err
	}
	if err := g.measureExport(ctx, results); err != nil {
		return err
	}
	return g.measureReplay(ctx, mainRate, results)
}

// table is the results, in Markdown.
type table struct {
	rows   [][4]string
	missed int
}

func (t *table) note(what, measured, relative string) {
	t.rows = append(t.rows, [4]string{what, measured, relative, ""})
}

func (t *table) judge(what, measured, relative, target string, met bool) {
	verdict := ": met"
	if !met {
		verdict, t.missed = ": **missed**", t.missed+1
	}
	t.rows = append(t.rows, [4]string{what, measured, relative, target + verdict})
}

func (t *table) print() error {
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 1, ' ', 0)
	for _, row := range append([][4]string{{"What", "Measured", "Relative", "Target"}, {"---", "---", "---", "---"}}, t.rows...) {
		fmt.Fprintf(out, "| %s\t| %s\t| %s\t| %s\t|\n", row[0], row[1], row[2], row[3])
	}
	if err := out.Flush(); err != nil || t.missed == 0 {
		return err
	}
	return fmt.Errorf("targets missed: %d", t.missed)
}

func step(format string, args ...any) {
	fmt.Fprintln(os.Stderr, time.Now().Format(time.TimeOnly), fmt.Sprintf(format, args...))
}
