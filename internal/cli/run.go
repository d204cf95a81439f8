package cli

import (
	"context"
	"fmt"
	"net"
	"time"

	"github.com/spf13/cobra"

	"example.com/onceward/internal/heapfloor"
	"example.com/onceward/internal/monitoring"
	"example.com/onceward/worker"
	"example.com/onceward/worker/admin"
)

func (a *app) runCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "run",
		Short:   "Apply events until stopped",
		Long:    "Apply events, relay the outbox and keep stored replays going until SIGINT or SIGTERM. Any number of instances may run at once.",
		Example: "  onceward run\n  onceward run --retry-schedule 10s,30s,2m,5m --http-addr 127.0.0.1:0",
		Args:    cobra.NoArgs,
		RunE:    a.withSettings(func(ctx context.Context, _ []string) error { return a.serve(ctx, a.newWorker) }),
	}
}

func (a *app) newWorker(config worker.Config) (process, error) {
	engine, err := worker.New(config, a.service)
	if err != nil {
		return process{}, err
	}
	closeGauges := func() {}
	if config.Metrics != nil {
		group, err := admin.Open(context.Background(), config, a.service.Describe())
		if err != nil {
			return process{}, err
		}
		gauges := monitoring.NewGauges(group, config.Logger)
		config.Metrics.MustRegister(gauges)
		closeGauges = gauges.Close
	}
	run := func(ctx context.Context) error {
		defer closeGauges()
		stopDriving, err := a.driveRuns(ctx, config)
		if err != nil {
			return err
		}
		defer stopDriving()
		return engine.Run(ctx)
	}
	return process{run: run, health: monitoring.Health{Waiting: engine.Waiting, Broken: engine.Broken}}, nil
}

// driveRuns keeps stored replays going, on connections of its own, until stop is called.
func (a *app) driveRuns(ctx context.Context, config worker.Config) (stop func(), err error) {
	group, err := admin.Open(context.WithoutCancel(ctx), config, a.service.Describe())
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		defer group.Close()
		group.Drive(ctx)
	}()
	return func() {
		cancel()
		// Closing waits for a server that has gone silent, and the process is about to end.
		select {
		case <-stopped:
		case <-time.After(time.Second):
		}
	}, nil
}

// process is what a long-running command does.
type process struct {
	run    func(context.Context) error
	health monitoring.Health
}

// serve runs a process with its endpoints, tracing and summarised logs. build gets the settings with
// Logger, Metrics and Tracing filled in; the last two are nil when they are off.
func (a *app) serve(ctx context.Context, build func(worker.Config) (process, error)) error {
	heapfloor.Keep(ctx)
	log, flushLog := monitoring.SummariseFloods(a.settings.engine.Logger)
	defer flushLog()
	a.settings.engine.Logger = log
	config := a.settings.engine

	tracing, stopTracing, err := monitoring.StartTracing(ctx, log)
	if err != nil {
		return usagef("%v", err)
	}
	defer stopTracing()
	config.Tracing = tracing

	if a.settings.httpAddr == off {
		built, err := build(config)
		if err != nil {
			return err
		}
		return built.run(ctx)
	}

	listener, err := net.Listen("tcp", a.settings.httpAddr)
	if err != nil {
		return fmt.Errorf("ONCEWARD_HTTP_ADDR: %w; port 0 picks a free one", err)
	}
	defer listener.Close()
	registry := monitoring.NewRegistry()
	config.Metrics = registry
	built, err := build(config)
	if err != nil {
		return err
	}
	// It answers probes until the process has stopped.
	defer monitoring.Serve(listener, registry, built.health, log)()
	return built.run(ctx)
}
