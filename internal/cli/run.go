package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/spf13/cobra"

	"example.com/onceward/worker"
)

func (a *app) runCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "run",
		Short:   "Apply events until stopped",
		Long:    "Apply events and relay the outbox until SIGINT or SIGTERM. Any number of instances may run at once.",
		Example: "  onceward run\n  onceward run --retry-schedule 10s,30s,2m,5m --http-addr 127.0.0.1:0",
		Args:    cobra.NoArgs,
		RunE:    a.withSettings(a.runWorker),
	}
}

func (a *app) runWorker(ctx context.Context, _ []string) error {
	log := a.settings.engine.Logger
	engine, err := worker.New(a.settings.engine, a.service)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", a.settings.httpAddr)
	if err != nil {
		return fmt.Errorf("ONCEWARD_HTTP_ADDR: %w; port 0 picks a free one", err)
	}
	server := &http.Server{
		Handler: endpoints(engine), ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: 5 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute,
	}
	// It answers probes until the engine has stopped.
	defer server.Close()
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("the HTTP server stopped", "error", err)
		}
	}()
	log.Info("serving /metrics, /healthz and /readyz", "addr", listener.Addr().String())
	return engine.Run(ctx)
}

func endpoints(engine *worker.Engine) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))

	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		if err := engine.Broken(); err != nil {
			http.Error(w, printable(err.Error()), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if waiting := engine.Waiting(); len(waiting) > 0 {
			http.Error(w, printable(strings.Join(waiting, "; ")), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ready")
	})
	return mux
}
