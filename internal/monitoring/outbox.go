package monitoring

import (
	"context"
	"errors"
	"log/slog"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/prometheus/client_golang/prometheus"

	"example.com/onceward/worker/relay"
)

// WatchOutbox registers the metrics of a relay that runs alone, under the names that a worker gives them.
// It returns the function for relay.Config.Published.
func WatchOutbox(registry prometheus.Registerer, db *pgxpool.Pool, log *slog.Logger) (func(topic string, count int), error) {
	published := prometheus.NewCounter(prometheus.CounterOpts{
		Name: "onceward_outbox_published_total", Help: "Records published from the outbox, of any kind.",
	})
	err := errors.Join(registry.Register(published), registry.Register(outboxGauges{db, log}))
	return func(_ string, count int) { published.Add(float64(count)) }, err
}

type outboxGauges struct {
	db  *pgxpool.Pool
	log *slog.Logger
}

func (outboxGauges) Describe(descriptions chan<- *prometheus.Desc) {
	descriptions <- sourceUp
	descriptions <- oldestDue
}

func (g outboxGauges) Collect(metrics chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	age, err := relay.OldestDue(ctx, g.db)
	metrics <- prometheus.MustNewConstMetric(sourceUp, prometheus.GaugeValue, oneIf(err == nil), "postgres")
	if err != nil {
		g.log.Warn("gauges are left out of a scrape", "for", "Postgres", "error", err)
		return
	}
	metrics <- prometheus.MustNewConstMetric(oldestDue, prometheus.GaugeValue, age.Seconds())
}
