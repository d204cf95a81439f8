package workertest_test

import (
	"context"
	"flag"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/onceward/internal/testdomain"
	"example.com/onceward/worker"
	"example.com/onceward/worker/workertest"
)

type (
	domain = worker.Domain[testdomain.Event]
	event  = worker.Event[testdomain.Event]
)

// The suites mostly wait for workers to start and stop, so more of them fit than there are cores.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "5"); err != nil {
		panic(err)
	}
	m.Run()
}

// report collects what Run would fail a test with.
type report struct {
	testing.TB
	text strings.Builder
}

func (r *report) Errorf(format string, args ...any) { fmt.Fprintf(&r.text, format+"\n", args...) }

// wantFaults runs the suite and requires a report that matches each pattern.
func wantFaults(t *testing.T, newDomain func() domain, options []workertest.Option, patterns ...string) {
	t.Helper()
	r := &report{TB: t}
	workertest.Run(r, newDomain, options...)
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(r.text.String()) {
			t.Errorf("nothing matches %s in the report:\n%s", pattern, &r.text)
		}
	}
}

// samples are n events over three keys, and then the extra ones. The column n is generated.
func samples(n int, emit string, extra ...testdomain.Event) []workertest.Option {
	var records []worker.Record
	for i := range n {
		e := testdomain.Event{ID: fmt.Sprint("e", i), Key: fmt.Sprint("k", i%3), Seq: int64(i), Amount: 10, Emit: emit}
		records = append(records, worker.Record{Value: e.JSON()})
	}
	for _, e := range extra {
		records = append(records, worker.Record{Value: e.JSON()})
	}
	return []workertest.Option{workertest.Records(records...), workertest.Without("effects.n")}
}

func sound() domain { return testdomain.New(testdomain.Each, "out") }

// calling asks a slow partner about each event with an odd Seq.
func calling() domain {
	d := sound()
	d.Partners = []worker.AnyPartner[testdomain.Event]{&worker.Partner[testdomain.Event, bool]{
		Name: "slow", Needs: func(e *event) bool { return e.Payload.Seq%2 == 1 },
		Call: func(context.Context, worker.Call, *event) (bool, error) {
			time.Sleep(100 * time.Millisecond)
			return true, nil
		},
	}}
	return d
}

func handledBy(handler worker.Handler[testdomain.Event]) domain {
	d := sound()
	d.Apply, d.Checks = handler, nil
	return d
}

func write(ctx context.Context, db worker.DB, e *event, amount int64) error {
	_, err := db.Exec(ctx, "INSERT INTO effects (event_id, key, seq, amount) VALUES ($1, $2, $3, $4)", e.ID, e.Payload.Key, e.Payload.Seq, amount)
	return err
}

func TestSoundHandlersPass(t *testing.T) {
	t.Parallel()
	options := append(samples(12, "out",
		testdomain.Event{ID: "skip", Key: "k0", Fail: testdomain.Ignore},
		testdomain.Event{ID: "early", Key: "k1", Fail: testdomain.NotYet},
		testdomain.Event{ID: "bad", Key: "k2", Fail: testdomain.SQL},
		testdomain.Event{ID: "behind", Key: "k2"},
	), workertest.Records(worker.Record{Value: []byte("not JSON")}), workertest.Dead("early", "bad", ""))
	for name, newDomain := range map[string]func() domain{
		"each with a partner": calling, "waves": func() domain { return testdomain.New(testdomain.Waves, "out") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			workertest.Run(t, newDomain, options...)
		})
	}
}

func TestCatchesWritesOutsideTheTransaction(t *testing.T) {
	t.Parallel()
	wantFaults(t, func() domain {
		var url string
		d := handledBy(worker.Each(func(ctx context.Context, _ *worker.Tx, e *event) error {
			own, err := pgx.Connect(ctx, url)
			if err != nil {
				return err
			}
			defer own.Close(ctx)
			return write(ctx, own, e, e.Payload.Amount)
		}))
		d.Prepare = func(config worker.Config) (worker.OwnTopics, error) {
			url = config.DatabaseURL
			return worker.OwnTopics{}, nil
		}
		return d
	}, samples(4, ""), `WORKERTEST_SEED=\d+: with failed commits: .*\ntable effects:\n  \+ \{"key": "k0", "seq": \d, "amount": 10, "event_id": "e\d"\}`,
		`with crashes: the result`, `with transient failures: the result`, `with replay: the result`)
}

// This state survives any rollback unharmed, so only a crash shows it.
func TestCatchesStateInMemory(t *testing.T) {
	t.Parallel()
	wantFaults(t, func() domain {
		var seen sync.Map
		return handledBy(worker.Each(func(ctx context.Context, tx *worker.Tx, e *event) error {
			seen.Store(e.Payload.Seq, true)
			var earlier int64
			for seq := range e.Payload.Seq {
				if _, ok := seen.Load(seq); ok {
					earlier++
				}
			}
			return write(ctx, tx, e, earlier)
		}))
	}, samples(6, ""), `with crashes: .*\ntable effects:\n(  .*\n)*  - .*"amount": 5, "event_id": "e5"`)
}

func TestCatchesDependenceOnBatchBoundaries(t *testing.T) {
	t.Parallel()
	wantFaults(t, func() domain {
		// Only a key's last event in each batch is written.
		return handledBy(worker.Runs(func(ctx context.Context, tx *worker.Tx, batch *worker.Batch[testdomain.Event]) error {
			last := map[string]*event{}
			for e := range batch.All() {
				last[e.Payload.Key] = e
			}
			for _, e := range last {
				if err := write(ctx, tx, e, e.Payload.Amount); err != nil {
					return err
				}
			}
			return nil
		}))
	}, samples(24, ""), `with one batch: .*\ntable effects:\n  - `, `Perhaps the result depends on batch boundaries`)
}

func TestCatchesAnIDThatDiffersBetweenCopies(t *testing.T) {
	t.Parallel()
	wantFaults(t, func() domain {
		d := sound()
		decode := d.Decode
		d.Decode = func(ctx context.Context, record *worker.Record) (event, error) {
			e, err := decode(ctx, record)
			e.ID += record.Timestamp.String()
			return e, err
		}
		return d
	}, samples(3, ""), `with duplicates: the result`, `the check "no event has two effects" fails`)
}

func TestComparesEmittedRecordsAsScrubbed(t *testing.T) {
	t.Parallel()
	var calls atomic.Int64
	stamping := func() domain {
		return handledBy(worker.Each(func(_ context.Context, tx *worker.Tx, e *event) error {
			tx.Emit(e, worker.Message{Topic: "out", Key: e.Record.Key, Value: fmt.Append(nil, "call ", calls.Add(1))})
			return nil
		}))
	}
	wantFaults(t, stamping, samples(1, ""), "emitted records:\n  - out, key \"k0\" #1: `call 1`")
	workertest.Run(t, stamping, append(samples(1, ""), workertest.Scrub(func(m *worker.Message) { m.Value = nil }))...)
}

func TestRefusesRunsThatWouldProveNothing(t *testing.T) {
	t.Parallel()
	for want, options := range map[string][]workertest.Option{
		`sample 2 is a dead letter: .*workertest.Dead\("bad"\)`: samples(1, "", testdomain.Event{ID: "bad", Fail: testdomain.Permanent}),
		`Dead names "e0", which is no dead letter`:              append(samples(1, ""), workertest.Dead("e0")),
		`no sample was applied`:                                 samples(0, "", testdomain.Event{ID: "skip", Fail: testdomain.Ignore}),
		`"effects.m" is no table.column`:                        {workertest.Without("effects.m")},
		`has no setting "speed"`:                                {workertest.Setting("speed", "1")},
		`emits to \["elsewhere"\]`:                              samples(1, "elsewhere"),
	} {
		wantFaults(t, sound, options, want)
	}
	wantFaults(t, func() domain { return domain{} }, nil, "there are no samples")
}

func TestSeedComesFromTheEnvironment(t *testing.T) {
	empty := func() domain { return domain{} }
	t.Setenv(workertest.SeedVariable, "42")
	wantFaults(t, empty, nil, "WORKERTEST_SEED=42:")
	t.Setenv(workertest.SeedVariable, "soon")
	wantFaults(t, empty, nil, "is not a whole number")
}
