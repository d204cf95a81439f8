package main

import (
	"context"
	"time"

	"example.com/onceward/bench/marks"
)

// A contestant keeps the settlement books in a way of its own. It is watched through Postgres and Kafka alone.
type contestant struct {
	name string
	// slow ones run for a limited time, on the first part of a stream. Their tables stay small, which favours them.
	slow  bool
	start func(ctx context.Context, t *trial) (running, error)
	// prepare runs before each trial, and verify runs the contestant's own checks after it. Both are optional.
	prepare func(ctx context.Context, a *arena) error
	verify  func(ctx context.Context, t *trial) error
}

// running is a contestant that has started.
type running struct {
	pids []int
	// earlierCPU is what the processes had used before the trial.
	earlierCPU time.Duration
	stop       func() error
}

func slow(c contestant) contestant {
	c.slow = true
	return c
}

// A workload is a stream of events, the conditions that it runs under, and what to measure.
type workload struct {
	name, title string
	shape       shape
	// arrange adds a prelude to the generated stream. Optional.
	arrange     func(*stream) *stream
	measure     func(t *trial, ctx context.Context) (result, error)
	metric      metric
	contestants []contestant
	targets     []target

	// handler is a value of marks.Handler.
	handler string
	outbox  bool
	// history is how many ids are already processed.
	history int
	// roundTrip is added to the database's, and call is how long the partner takes to answer.
	roundTrip, call time.Duration
	// rate is in events a second. shareOfB sets it, once B's top rate is known.
	rate, shareOfB float64
}

func (w workload) stream(seed uint64) *stream {
	s := generate(seed, w.shape)
	if w.arrange != nil {
		return w.arrange(s)
	}
	return s
}

// paced gives a workload a rate, and a stream that lasts a window and a half at it.
func (w workload) paced(rate float64, window time.Duration) workload {
	w.rate, w.shape.records = rate, max(10, int(1.5*rate*window.Seconds()))
	return w
}

// The names that targets refer to.
const (
	us         = "onceward"
	nameA      = "A"
	nameB      = "B"
	backlog    = "backlog"
	cleanSmall = "clean"
)

func plain(records int) shape { return shape{records: records, partitions: 8, merchants: 1000} }

// workloads lists the table. The main backlog has opts.events records, and the others are sized from it.
func workloads(opts options) []workload {
	var (
		ours       = onceward(us, 1, nil)
		peerA      = slow(spring(nameA, "a"))
		peerB      = spring(nameB, "b")
		limit      = bareSQL("limit", 3, copyBatches)
		perEvent   = slow(bareSQL("tx-per-event", 4, transactionPerEvent))
		sequential = slow(spring("sequential", "a", "spring.kafka.listener.concurrency=1"))
		noMetrics  = onceward("metrics-off", 1, withoutMetrics)
		tracing    = onceward("tracing-1%", 1, withTracing)
		twiceB     = faster(2, nameB)
	)
	drained := func(name, title string, vary func(*workload)) workload {
		w := workload{
			name: name, title: title, shape: plain(opts.events / 4), measure: (*trial).drain, metric: throughput,
			contestants: []contestant{ours, peerB}, targets: []target{twiceB},
		}
		vary(&w)
		return w
	}
	failing := func(name, title string, vary func(*workload)) workload {
		w := drained(name, title, vary)
		w.contestants = []contestant{ours, slow(peerB)}
		return w
	}
	latency := func(name, title string, targets []target, contestants ...contestant) workload {
		return workload{
			name: name, title: title, shape: plain(0), arrange: (*stream).afterRound, measure: (*trial).pace, metric: delay,
			contestants: contestants, targets: targets,
		}
	}
	noSlower := []target{delayWithin(1, nameA), delayWithin(1, nameB)}
	nearTop := latency("p99-80%", "p99 at 80% of B's top rate", []target{delayWithin(0.5, nameB)}, ours, peerB)
	nearTop.shareOfB = 0.8

	return []workload{
		drained(backlog, "backlog", func(w *workload) {
			w.shape.records, w.contestants = opts.events, []contestant{ours, peerB, limit, peerA, perEvent}
			w.targets = []target{twiceB, faster(20, nameA), faster(0.7, limit.name), faster(15, perEvent.name), memoryShare(nameB), memoryCap()}
		}),
		drained("instances", "backlog, more instances", func(w *workload) {
			w.shape.records, w.targets = opts.events, nil
			w.contestants = []contestant{onceward("onceward-x2", 2, nil), onceward("onceward-x4", 4, nil)}
		}),
		drained("history", commas(20*float64(opts.events))+" ids already processed", func(w *workload) {
			w.shape.records, w.history = opts.events, 20*opts.events
			w.contestants, w.targets = []contestant{ours}, []target{keeps(0.7, backlog, "the rate on an empty table")}
		}),
		drained(cleanSmall, "short backlog", func(w *workload) {
			w.contestants = []contestant{noMetrics, onceward(us, 1, scraped), tracing, peerB}
			w.targets = append(w.targets, costsUnder(0.03, "metrics", us, noMetrics.name), costsUnder(0.05, "tracing at 1%", tracing.name, us))
		}),
		drained("duplicates", "30% duplicates", func(w *workload) { w.shape.repeated = 0.3 }),
		drained("resent", "the whole stream a second time", func(w *workload) { w.arrange = (*stream).twice }),
		failing("bad", "1% undecodable or rejected", func(w *workload) {
			w.shape.bad, w.targets = 0.01, append(w.targets, keeps(0.8, cleanSmall, "the clean rate"))
		}),
		failing("sql-failures", "1% failing inside SQL", func(w *workload) { w.shape.refusedBySQL = 0.01 }),
		failing("transient", "5% failing once", func(w *workload) { w.shape.flaky, w.handler = 0.05, marks.FailsOnce }),
		drained("hot-merchant", "one hot merchant", func(w *workload) { w.shape.merchants = 1 }),
		drained("zipf", "Zipf keys", func(w *workload) { w.shape.keys, w.shape.zipf = 100_000, true }),
		drained("one-key", "one key", func(w *workload) { w.shape.keys = 1 }),
		drained("one-partition", "one partition", func(w *workload) { w.shape.partitions = 1 }),
		drained("outbox", "an outbox record per event", func(w *workload) { w.outbox = true }),
		drained("4kb", "4 KB events", func(w *workload) {
			w.shape.recordBytes, w.targets = 4096, append(w.targets, memoryCap())
		}),
		drained("round-trip", "1 ms more round trip", func(w *workload) { w.roundTrip = time.Millisecond }),
		drained("per-event", "the per-event handler form", func(w *workload) {
			w.handler, w.contestants, w.targets = marks.PerEvent, []contestant{ours, peerA}, []target{faster(2, nameA)}
			w.shape.records = opts.events / 8
		}),
		drained("calls", "a 20 ms call, one partition", func(w *workload) {
			w.shape.records, w.shape.keys, w.shape.partitions, w.call = opts.events/20, opts.events/100, 1, 20*time.Millisecond
			w.contestants, w.targets = []contestant{ours, sequential}, []target{faster(100, sequential.name), connectionCap(10)}
		}),
		latency("p99-100", "p99 at 100 events/s", noSlower, ours, peerA, peerB).paced(100, opts.window),
		latency("p99-2000", "p99 at 2,000 events/s", noSlower, ours, peerA, peerB).paced(2000, opts.window),
		nearTop,
		{
			name: "idle", title: "idle", shape: plain(0), arrange: (*stream).afterRound, measure: (*trial).rest, metric: idleCPU,
			contestants: []contestant{ours}, targets: []target{idleCap()},
		},
	}
}

// warmUps take a new JVM through the code that its trials will run.
func warmUps(opts options, profile string) []workload {
	clean := workload{name: "warm-up", shape: plain(min(opts.events/2, 500_000)), measure: (*trial).drain}
	if profile == "a" {
		return []workload{clean, clean}
	}
	emitting, faulty := clean, clean
	emitting.name, emitting.outbox, emitting.shape.repeated = "warm-up-outbox", true, 0.3
	faulty.name, faulty.shape.bad, faulty.shape.refusedBySQL, faulty.shape.flaky = "warm-up-faults", 0.02, 0.005, 0.002
	return []workload{faulty, emitting, clean}
}
