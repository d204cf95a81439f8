package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgxpool"
	"go.opentelemetry.io/otel/trace"

	"example.com/onceward/store"
	"example.com/onceward/worker/internal/cluster"
	"example.com/onceward/worker/relay"
)

// Engine runs one domain as one member of its consumer group, together with the outbox relay.
type Engine struct {
	config  Config
	service Service
	spec    Spec
	rules   rules
	topics  TopicPlan
	log     *slog.Logger
	// metrics and tracer are nil when they are off.
	metrics *metrics
	tracer  trace.Tracer
	// id tells this process from the partitions' other owners.
	id      uuid.UUID
	groupID int16

	pool    *pgxpool.Pool
	queries *store.Queries
	// callPool serves the partners' own reads, apart from the workers' connections.
	callPool  *pgxpool.Pool
	cluster   *cluster.Client
	relay     *relay.Relay
	scheduler *scheduler

	// troubles is guarded by the scheduler's mutex.
	troubles map[string]string
	// sinceKnownID counts the events since one turned out to be in processed_events.
	sinceKnownID atomic.Int64
	abandoned    atomic.Int64
	rowCounts    store.RowCounts
}

// choreConnections serve takeovers, the survey and upkeep, so that workers can starve neither them nor the relay.
const choreConnections = 4

// New checks the settings and makes an engine. It connects to nothing yet. Run must follow, once.
func New(config Config, service Service) (*Engine, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	if service.form() == 0 {
		return nil, errors.New("the domain has no Apply; make one with worker.Each, Waves or Runs")
	}
	e := &Engine{
		config: config, service: service, spec: service.Describe(), log: config.Logger, id: uuid.New(),
		rules:    rules{retry: config.Retry, ordering: config.Ordering, maxRetryAfter: config.MaxRetryAfter},
		troubles: map[string]string{"start": starting},
	}
	var err error
	if e.topics, err = PlanTopics(config, e.spec); err != nil {
		return nil, err
	}
	e.pool, err = store.Open(context.Background(), config.DatabaseURL, config.Workers+relay.Connections+choreConnections, sqlMarks{})
	if err != nil {
		return nil, fmt.Errorf("ONCEWARD_DATABASE_URL: %w", err)
	}
	e.queries, e.scheduler = store.New(e.pool), newScheduler(&e.config)
	if err := e.makeCallers(); err != nil {
		return nil, err
	}
	if e.metrics = newMetrics(e); config.Tracing != nil {
		e.tracer = config.Tracing.Tracer("example.com/onceward/worker")
	}
	e.relay = relay.New(e.pool, relay.Config{
		Kafka: config.Kafka, Backoff: config.Retry, Logger: e.log, Published: e.metrics.published,
		HasTopic: func(ctx context.Context, name string) (bool, error) { return e.cluster.HasTopic(ctx, name) },
	})
	return e, nil
}

// Run works until ctx ends, then finishes or rolls back what is running and leaves the group, within
// ShutdownTimeout. It waits out outages. It returns an error only if it must not start or cannot go on.
func (e *Engine) Run(ctx context.Context) error {
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	done := make(chan error, 1)
	go func() { done <- e.run(running, stop) }()
	select {
	case err := <-done:
		return err
	case <-running.Done():
	}
	// A Kafka client can hang in Close, and a connection in Rollback. Neither holds anything that is not safe to drop.
	select {
	case err := <-done:
		return err
	case <-time.After(e.config.ShutdownTimeout):
		e.log.Warn("stopped at the deadline, without waiting further for Kafka or Postgres")
		return fatalCause(running)
	}
}

type fatalError struct{ error }

func fatalCause(ctx context.Context) error {
	if fatal, ok := errors.AsType[fatalError](context.Cause(ctx)); ok {
		return fatal.error
	}
	return nil
}

func (e *Engine) run(ctx context.Context, stop context.CancelCauseFunc) (err error) {
	defer e.pool.Close()
	defer e.callPool.Close()
	if e.cluster, err = cluster.ConnectFor(e.config.Group, e.config.Kafka, e.log); err != nil {
		return err
	}
	defer e.cluster.Close()
	if err := e.awaitStart(ctx); err != nil || ctx.Err() != nil {
		return err
	}
	fetcher, err := newFetcher(e)
	if err != nil {
		return err
	}
	member, err := newMember(e)
	if err != nil {
		_ = fetcher.consumer.Close()
		return err
	}
	e.log.Info("worker started", "group", e.config.Group, "topics", e.topics.Main)

	var tasks sync.WaitGroup
	vital := func(task func(context.Context) error) {
		tasks.Go(func() {
			if err := task(ctx); err != nil && ctx.Err() == nil {
				stop(fatalError{err})
			}
		})
	}
	// Transactions outlive ctx: leave gives them time to finish.
	for range e.config.Workers {
		tasks.Go(func() { e.work(context.WithoutCancel(ctx)) })
	}
	tasks.Go(func() { e.steward(ctx) })
	tasks.Go(func() { e.every(ctx, e.scheduler.surveyPause, "Postgres", e.survey) })
	tasks.Go(func() { e.every(ctx, fixed(upkeepInterval), "Kafka", e.watchTopics) })
	tasks.Go(func() { e.every(ctx, fixed(min(upkeepInterval, e.config.ResendAfter)), "upkeep", e.tidy) })
	if e.config.KeepIDs > 0 || e.config.KeepLetters > 0 {
		tasks.Go(func() { e.retain(ctx) })
	}
	vital(e.relay.Run)
	vital(func(ctx context.Context) error {
		defer fetcher.consumer.Close() // It is in no group and has nothing to flush.
		return fetcher.run(ctx)
	})
	if member, err = member.stay(ctx); err != nil {
		stop(fatalError{err})
	}
	e.leave(context.WithoutCancel(ctx), member)
	tasks.Wait()
	e.log.Info("worker stopped")
	return fatalCause(ctx)
}

func (e *Engine) leave(ctx context.Context, member *member) {
	s := e.scheduler
	s.locked(func() { s.leaving = true })
	member.handBack(ctx, s.ownedNames(), min(revokePatience, e.config.ShutdownTimeout/10))
	s.locked(func() {
		s.stopping = true
		s.work.Broadcast()
	})
	member.close()
}
