package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"example.com/onceward/internal/monitoring"
	"example.com/onceward/store"
	"example.com/onceward/worker"
	"example.com/onceward/worker/relay"
	"example.com/onceward/worker/retry"
)

func (a *app) relayCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "relay",
		Short: "Publish the outbox until stopped, and read no topic",
		Long: "Publish the outbox until SIGINT or SIGTERM, for a service that only produces. It needs no group.\n" +
			"Any number of instances may run at once. `onceward run` includes a relay.",
		Example: "  onceward setup --outbox-only\n  onceward relay",
		Args:    cobra.NoArgs,
		RunE:    a.withSettings(func(ctx context.Context, _ []string) error { return a.serve(ctx, newRelay) }),
	}
}

func newRelay(config worker.Config) (process, error) {
	log := config.Logger
	const forScrapes = 1
	pool, err := store.Open(context.Background(), config.DatabaseURL, relay.Connections+forScrapes, nil)
	if err != nil {
		return process{}, err
	}
	settings := relay.Config{Kafka: config.Kafka, Backoff: config.Retry, Logger: log}
	if config.Metrics != nil {
		if settings.Published, err = monitoring.WatchOutbox(config.Metrics, pool, log); err != nil {
			pool.Close()
			return process{}, err
		}
	}
	outbox := relay.New(pool, settings)

	var started atomic.Bool
	waiting := func() []string {
		if !started.Load() {
			return []string{"start: checking the database"}
		}
		return outbox.Waiting()
	}
	run := func(ctx context.Context) error {
		// Closing waits for a server that has gone silent, and the process is about to end.
		defer func() { go pool.Close() }()
		if err := awaitOutbox(ctx, pool, log); err != nil || ctx.Err() != nil {
			return err
		}
		started.Store(true)
		log.Info("relay started")
		return outbox.Run(ctx)
	}
	return process{run: run, health: monitoring.Health{Waiting: waiting}}, nil
}

// awaitOutbox waits out an outage of Postgres, and returns a fault that waiting will not mend.
func awaitOutbox(ctx context.Context, db store.DBTX, log *slog.Logger) error {
	for failures := 1; ; failures++ {
		bounded, cancel := context.WithTimeout(ctx, store.Brief.Statement)
		err := store.CheckSchema(bounded, db, store.EngineLine)
		cancel()
		switch {
		case errors.Is(err, store.ErrBehind):
			return fmt.Errorf("%w, with --outbox-only if this service reads no topic", err)
		case err == nil || store.Refused(err):
			return err
		case failures == 1 && ctx.Err() == nil:
			log.Warn("waiting", "for", "Postgres", "error", err)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(retry.Outage.Delay(failures)):
		}
	}
}
