package main

import (
	"context"
	"io"
	"regexp"
	"strings"
	"testing"

	"example.com/onceward/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func testArena(t *testing.T) *arena {
	return &arena{postgres: testenv.OwnPostgres(t), brokers: testenv.Brokers(t), binary: testenv.Build(t, "./cmd/onceward")}
}

func TestEveryContestantFinishesEveryWorkload(t *testing.T) {
	var table strings.Builder
	if err := compete(t.Context(), testArena(t), options{events: 30, runs: 1, seed: 7, workloads: workloads}, &table, io.Discard); err != nil {
		t.Fatal(err)
	}
	for _, w := range workloads {
		for _, c := range contestants {
			if !regexp.MustCompile(w.name + " +" + regexp.QuoteMeta(c.String()) + ` +\d+ +[\d.]+ ` + w.metric.unit).MatchString(table.String()) {
				t.Errorf("no row for %s on %s in:\n%s", c, w, table.String())
			}
		}
	}
}

func TestWrongBooksFailATrial(t *testing.T) {
	a := testArena(t)
	for cheat, want := range map[string]string{
		"DELETE FROM payments WHERE refunded > 0":            "the books hold",
		"UPDATE merchant_balances SET balance = balance + 1": "balances differ",
	} {
		_, err := a.try(t.Context(), course{stream: generate(7, 100)}, bareSQL{connections: 2, sample: 100},
			func(c contestant, ctx context.Context, trial *trial) (result, error) {
				r, err := c.drain(ctx, trial)
				if err == nil {
					_, err = trial.db.Exec(ctx, cheat)
				}
				return r, err
			})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("after %s: got %v, want %q", cheat, err, want)
		}
	}
}

func TestWrongOptionsAreNamed(t *testing.T) {
	for _, args := range [][]string{{"-events", "0"}, {"-runs", "0"}, {"-workload", "("}, {"-workload", "nothing"}} {
		if _, err := parseOptions(args); err == nil || !strings.Contains(err.Error(), args[0]) {
			t.Errorf("%v: got %v", args, err)
		}
	}
}
