package monitoring

import (
	"context"
	"log/slog"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/singleflight"

	"example.com/onceward/worker"
	"example.com/onceward/worker/admin"
)

// patience is how long a scrape waits for each of Postgres and Kafka.
const patience = 2 * time.Second

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("onceward_"+name, help, labels, nil)
}

var (
	sourceUp      = describe("source_up", "1 if the server answered this scrape. The gauges that need it are left out otherwise.", "source")
	lettersOpen   = describe("dead_letters_open", "Dead letters that wait for an operator.")
	lettersRecent = describe("dead_letters_recent", "Open dead letters that first died in the last 5 minutes, up to 1,000 in all.", "class")
	oldestLetter  = describe("oldest_dead_letter_age_seconds", "Time since the oldest open dead letter first died, or 0.")
	waitingEvents = describe("waiting_events", "Events that are held, retrying or waiting for a partner.")
	heldEvents    = describe("held_events", "Events that wait behind an earlier one of their key.")
	oldestDue     = describe("outbox_oldest_due_age_seconds", "How long the most overdue outbox record has waited for Kafka, or 0.")
	paused        = describe("paused", "1 while the group is paused.")
	callsPaused   = describe("calls_paused", "1 while partner calls wait for an operator.")
	consumerLag   = describe("consumer_lag", "The partition's end in Kafka less the offset stored in Postgres.", "topic", "partition", "kind")
	storedOffset  = describe("stored_offset", "The next offset to read, as Postgres has it.", "topic", "partition", "kind")
	stalled       = describe("partition_stalled", "1 while reading has stopped until an operator moves the offset.", "topic", "partition", "kind")
)

// Gauges describe the whole group. They are read when they are scraped, over connections of their own, so they
// are the same on every instance and stay true however the worker fares. What cannot be read is left out.
type Gauges struct {
	log *slog.Logger
	// scrapes lets scrapes that overlap share one reading.
	scrapes singleflight.Group
	// mu keeps Close from freeing the Kafka client under a reading.
	mu    sync.Mutex
	group *admin.Admin
}

// NewGauges takes the Admin over, and closes it in Close.
func NewGauges(group *admin.Admin, log *slog.Logger) *Gauges { return &Gauges{group: group, log: log} }

// Close frees the connections. It does not wait long for a server that has gone silent.
func (g *Gauges) Close() {
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		g.mu.Lock()
		defer g.mu.Unlock()
		// A later reading fails at the closed pool, before it comes to Kafka.
		g.group.Close()
	}()
	select {
	case <-closed:
	case <-time.After(time.Second):
	}
}

// Describe implements prometheus.Collector.
func (g *Gauges) Describe(descriptions chan<- *prometheus.Desc) {
	for _, description := range []*prometheus.Desc{
		sourceUp, lettersOpen, lettersRecent, oldestLetter, waitingEvents, heldEvents, oldestDue, paused, callsPaused,
		consumerLag, storedOffset, stalled,
	} {
		descriptions <- description
	}
}

// Collect implements prometheus.Collector.
func (g *Gauges) Collect(metrics chan<- prometheus.Metric) {
	gauge := func(description *prometheus.Desc, value float64, labels ...string) {
		metrics <- prometheus.MustNewConstMetric(description, prometheus.GaugeValue, value, labels...)
	}
	vitals, err := g.read()
	gauge(sourceUp, oneIf(err == nil), "postgres")
	if err != nil {
		g.log.Warn("gauges are left out of a scrape", "for", "Postgres", "error", err)
		return
	}
	gauge(sourceUp, oneIf(vitals.KafkaError == nil), "kafka")
	if vitals.KafkaError != nil {
		g.log.Warn("gauges are left out of a scrape", "for", "Kafka", "error", vitals.KafkaError)
	}

	gauge(lettersOpen, float64(vitals.Dead))
	for _, class := range worker.Classes() {
		gauge(lettersRecent, float64(vitals.RecentLetters[class]), string(class))
	}
	gauge(oldestLetter, vitals.OldestLetter.Seconds())
	gauge(waitingEvents, float64(vitals.Waiting))
	gauge(heldEvents, float64(vitals.Held))
	gauge(oldestDue, vitals.OldestDue.Seconds())
	gauge(paused, oneIf(vitals.Paused))
	gauge(callsPaused, oneIf(vitals.CallsPaused))
	for _, partition := range vitals.Partitions {
		labels := []string{partition.Topic, strconv.Itoa(int(partition.Partition)), "main"}
		if partition.Retry {
			labels[2] = "retry"
		}
		gauge(stalled, oneIf(partition.Stalled != ""), labels...)
		if partition.Stored != nil {
			gauge(storedOffset, float64(*partition.Stored), labels...)
		}
		if partition.Lag != nil {
			gauge(consumerLag, float64(*partition.Lag), labels...)
		}
	}
}

func (g *Gauges) read() (admin.Vitals, error) {
	shared, err, _ := g.scrapes.Do("", func() (any, error) {
		g.mu.Lock()
		defer g.mu.Unlock()
		return g.group.Vitals(context.Background(), patience)
	})
	vitals, _ := shared.(admin.Vitals)
	return vitals, err
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
