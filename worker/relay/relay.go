// Package relay publishes the outbox to Kafka: at least once, and in order per topic and key.
//
// Any number of relays may run on one database. A round takes a topic's lock, reads its due rows,
// sends them in waves, and deletes those that Kafka confirmed. There is no cursor, so a row that
// commits late is found by the next round. After a failure a record can come again, even behind
// later ones of its key; its event-id header tells the repeat.
package relay

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/onceward/worker/internal/cluster"
	"example.com/onceward/worker/kafkaconf"
	"example.com/onceward/worker/retry"
)

// Connections is the most pool connections that a relay uses: one per round, and one to look for work.
const Connections = roundsAtOnce + 1

const (
	roundsAtOnce = 4
	// stopGrace lets records already sent be confirmed and deleted, so that a clean stop repeats none.
	stopGrace = time.Second
	// closeGrace is the longest wait for librdkafka, whose Close can hang.
	closeGrace = time.Second
)

// Config holds a relay's settings. Only Kafka is required.
type Config struct {
	Kafka kafkaconf.Settings
	// Backoff paces a row that Kafka refuses. Such a row is never given up, so Attempts does not count.
	Backoff retry.Policy
	Logger  *slog.Logger
	// Published is called once rows are confirmed and their deletion has committed, from several goroutines.
	Published func(topic string, count int)
	// HasTopic reports whether a topic exists. Without it, the relay makes a client of its own to ask.
	HasTopic func(ctx context.Context, name string) (bool, error)
}

// Relay moves outbox rows to Kafka.
type Relay struct {
	pool     *pgxpool.Pool
	config   Config
	wake     chan struct{}
	slots    chan struct{}
	troubles troubles

	cluster *cluster.Client
	// bulk producers send waves of records, and solo ones a record that Kafka may refuse.
	bulk, solo producers
	closing    sync.WaitGroup
}

// New makes a relay. It does nothing until Run.
func New(pool *pgxpool.Pool, config Config) *Relay {
	config.Logger = cmp.Or(config.Logger, slog.Default())
	if config.Backoff.Initial <= 0 && len(config.Backoff.Schedule) == 0 {
		config.Backoff = retry.Default
	}
	r := &Relay{
		pool: pool, config: config, wake: make(chan struct{}, 1), slots: make(chan struct{}, roundsAtOnce),
		troubles: troubles{log: config.Logger, reasons: map[string]string{}},
	}
	r.bulk = producers{config: config.Kafka.Producer(), log: config.Logger, closing: &r.closing}
	r.solo = producers{config: config.Kafka.SoloProducer(), log: config.Logger, closing: &r.closing}
	return r
}

// Run publishes until ctx ends, and then returns nil within two seconds. Call it once.
// It waits out any outage of Postgres or Kafka, and fails only on Kafka settings that cannot work.
func (r *Relay) Run(ctx context.Context) error {
	if err := r.config.Kafka.Validate(); err != nil {
		return err
	}
	defer r.closeClients()
	// This one is made only to find bad settings. Keeping it would cost CPU while there is nothing to send.
	first, err := r.bulk.make()
	if err != nil {
		return err
	}
	r.bulk.discard(first)
	if r.config.HasTopic == nil {
		if r.cluster, err = cluster.Connect(r.config.Kafka, r.config.Logger); err != nil {
			return err
		}
		r.config.HasTopic = r.cluster.HasTopic
	}
	r.dispatch(ctx)
	return nil
}

// Wake makes the relay look for rows now, ahead of its next poll. Call it after a commit. It never blocks.
func (r *Relay) Wake() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// Waiting lists what keeps the relay from publishing: Postgres, or a whole topic. It is empty when all is well.
// A single refused row is not listed, as it holds only its key; OldestDue shows it.
func (r *Relay) Waiting() []string { return r.troubles.list() }

func (r *Relay) discardIdle(unusedFor time.Duration) {
	r.bulk.discardIdle(unusedFor)
	r.solo.discardIdle(unusedFor)
}

func (r *Relay) closeClients() {
	r.discardIdle(0)
	if r.cluster != nil {
		r.closing.Go(r.cluster.Close)
	}
	closed := make(chan struct{})
	go func() {
		r.closing.Wait()
		close(closed)
	}()
	select {
	case <-closed:
	case <-time.After(closeGrace):
	}
}
