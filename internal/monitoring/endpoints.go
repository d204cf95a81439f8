// Package monitoring connects a running process to Prometheus, OpenTelemetry, probes and logs.
package monitoring

import (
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

	"example.com/onceward/internal/plaintext"
)

// Health is what the probes report.
type Health struct {
	// Waiting lists what keeps the process from being ready.
	Waiting func() []string
	// Broken reports a fault that a restart would mend. It may be nil.
	Broken func() error
}

// NewRegistry holds the metrics of the Go runtime and of the process.
func NewRegistry() *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return registry
}

// Serve answers /metrics, /healthz and /readyz until stop is called, which closes the listener.
func Serve(listener net.Listener, metrics prometheus.Gatherer, health Health, log *slog.Logger) (stop func()) {
	errorLog := slog.NewLogLogger(log.Handler(), slog.LevelWarn)
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(metrics, promhttp.HandlerOpts{ErrorLog: errorLog}))
	mux.HandleFunc("GET /healthz", health.answerAlive)
	mux.HandleFunc("GET /readyz", health.answerReady)
	server := &http.Server{
		Handler: mux, ErrorLog: errorLog,
		ReadHeaderTimeout: 5 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute,
	}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("the HTTP server stopped", "error", err)
		}
	}()
	log.Info("serving /metrics, /healthz and /readyz", "addr", listener.Addr().String())
	return func() { server.Close() }
}

func (h Health) answerAlive(w http.ResponseWriter, _ *http.Request) {
	if h.Broken != nil {
		if err := h.Broken(); err != nil {
			http.Error(w, plaintext.Line(err.Error()), http.StatusServiceUnavailable)
			return
		}
	}
	fmt.Fprintln(w, "ok")
}

func (h Health) answerReady(w http.ResponseWriter, _ *http.Request) {
	if waiting := h.Waiting(); len(waiting) > 0 {
		http.Error(w, plaintext.Line(strings.Join(waiting, "; ")), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ready")
}
