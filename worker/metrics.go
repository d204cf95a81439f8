package worker

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"example.com/onceward/worker/internal/breaker"
)

// metrics count what this process has committed. No label holds an id, a key or an error's text.
// A nil *metrics counts nothing.
type metrics struct {
	applied, duplicates, ignored, retries, rebalances prometheus.Counter
	dlqPublished, outboxPublished                     prometheus.Counter
	dead, replayed, calls                             *prometheus.CounterVec
	batchSize, transaction, endToEnd                  prometheus.Histogram
	dlqTopics                                         []string
}

var (
	replayOutcomes = map[outcome]string{
		outcomeApplied: "applied", outcomeDuplicate: "duplicate", outcomeIgnored: "ignored",
		outcomeFailed: "failed", outcomeConflict: "failed",
	}
	callResults = map[breaker.Result]string{breaker.Up: "answered", breaker.Down: "unavailable", breaker.Unknown: "failed"}
)

// Classes lists the classes of failure: the values of the label "class".
func Classes() []Class { return []Class{ClassTransient, ClassPermanent, ClassBug, ClassConflict} }

func newMetrics(e *Engine) *metrics {
	if e.config.Metrics == nil {
		return nil
	}
	registry := promauto.With(prometheus.WrapRegistererWithPrefix("onceward_", e.config.Metrics))
	counter := func(name, help string) prometheus.Counter {
		return registry.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		return registry.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	histogram := func(name, help string, buckets ...float64) prometheus.Histogram {
		return registry.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets})
	}
	m := &metrics{
		applied:         counter("events_applied_total", "Events whose writes were committed."),
		duplicates:      counter("duplicates_skipped_total", "Records that repeated a known event."),
		ignored:         counter("events_ignored_total", "Records passed over on purpose."),
		retries:         counter("retry_attempts_total", "Attempts made after an event's first."),
		rebalances:      counter("rebalances_total", "Times the group gave this worker an assignment."),
		dlqPublished:    counter("dlq_published_total", "Records published to dead-letter topics."),
		outboxPublished: counter("outbox_published_total", "Records published from the outbox, of any kind."),
		dead:            counters("dead_letters_total", "Events that became dead letters.", "class"),
		replayed:        counters("replayed_total", "Replayed dead letters that have ended.", "outcome"),
		calls:           counters("calls_total", "Calls to partners that have ended.", "partner", "result"),
		batchSize:       histogram("batch_size", "Records in a committed transaction.", 1, 3, 10, 30, 100, 300, 1000, 3000, 10000),
		transaction: histogram("transaction_seconds", "Time taken by a committed batch, decoding included.",
			.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10, 30),
		endToEnd: histogram("end_to_end_seconds", "Time from a record's Kafka timestamp to the commit that applied it.",
			.005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10, 60, 600, 3600),
		dlqTopics: e.topics.DLQ,
	}
	for _, class := range Classes() {
		m.dead.WithLabelValues(string(class))
	}
	for _, name := range replayOutcomes {
		m.replayed.WithLabelValues(name)
	}
	for _, caller := range e.scheduler.callers {
		for _, result := range callResults {
			m.calls.WithLabelValues(caller.name, result)
		}
	}
	e.registerGauges(registry)
	return m
}

func (e *Engine) registerGauges(registry promauto.Factory) {
	s := e.scheduler
	gauge := func(name, help string, labels prometheus.Labels, read func() int) {
		registry.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: labels}, func() float64 {
			s.mu.Lock()
			defer s.mu.Unlock()
			return float64(read())
		})
	}
	for state, read := range map[string]func() int{
		"in_use": func() int { return int(e.pool.Stat().AcquiredConns()) },
		"idle":   func() int { return int(e.pool.Stat().IdleConns()) },
		"max":    func() int { return int(e.pool.Stat().MaxConns()) },
	} {
		gauge("pool_connections", "Connections of the worker's Postgres pool.", prometheus.Labels{"state": state}, read)
	}
	gauge("workers_busy", "Batches that are running.", nil, func() int { return s.running })
	for _, caller := range s.callers {
		partner := prometheus.Labels{"partner": caller.name}
		gauge("calls_in_flight", "Calls to a partner that are under way.", partner, func() int { return caller.running })
		gauge("breaker_open", "1 while a partner counts as down.", partner, func() int {
			if caller.breaker.Open() {
				return 1
			}
			return 0
		})
	}
}

func (m *metrics) committed(t *turn, elapsed time.Duration) {
	if m == nil || len(t.items) == 0 {
		return
	}
	m.batchSize.Observe(float64(len(t.items)))
	m.transaction.Observe(elapsed.Seconds())
	for _, share := range t.shares {
		m.applied.Add(float64(share.tally.applied))
		m.duplicates.Add(float64(share.tally.duplicate))
		// Reading again can turn an ignored record into an applied one, and a counter cannot fall.
		m.ignored.Add(float64(max(share.tally.ignored, 0)))
	}
	now := time.Now()
	for _, it := range t.items {
		if it.outcome == outcomeApplied && it.record.Timestamp.UnixMilli() > 0 {
			m.endToEnd.Observe(max(now.Sub(it.record.Timestamp), 0).Seconds())
		}
		if it.fate.dead {
			m.dead.WithLabelValues(string(it.fate.failure.kind.class())).Inc()
		}
		if it.row != nil {
			m.ranAgain(it)
		}
	}
}

func (m *metrics) ranAgain(it *item) {
	name, ran := replayOutcomes[it.outcome]
	if ran && it.row.Attempts > 0 {
		m.retries.Inc()
	}
	if retrying := it.outcome == outcomeFailed && !it.fate.dead; ran && !retrying && it.row.ReplayedAt != nil {
		m.replayed.WithLabelValues(name).Inc()
	}
}

func (m *metrics) published(topic string, count int) {
	if m == nil {
		return
	}
	m.outboxPublished.Add(float64(count))
	if slices.Contains(m.dlqTopics, topic) {
		m.dlqPublished.Add(float64(count))
	}
}

func (m *metrics) called(partner string, result breaker.Result) {
	if m != nil {
		m.calls.WithLabelValues(partner, callResults[result]).Inc()
	}
}

func (m *metrics) rebalanced() {
	if m != nil {
		m.rebalances.Inc()
	}
}
