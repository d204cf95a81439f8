package chaos

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"time"

	"example.com/onceward/internal/chaos/accounts"
	"example.com/onceward/internal/chaos/script"
	"example.com/onceward/worker"
	"example.com/onceward/worker/kafkaconf"
	"example.com/onceward/worker/retry"
)

// WorkerArgument is the one argument with which a run starts its own program as a worker.
const WorkerArgument = "worker"

// sessionTimeout is short, so that a worker can be frozen past it in a few seconds.
const sessionTimeout = 3 * time.Second

// target is what a worker is told on its standard input.
type target struct {
	DatabaseURL, Brokers, PartnerURL string
	// Instance is set for a static member of the group.
	Instance string
}

// config differs from the defaults only in waiting less, and in never running out of attempts.
func (t target) config(log io.Writer) worker.Config {
	config := worker.DefaultConfig()
	config.DatabaseURL, config.Topics, config.Group = t.DatabaseURL, []string{script.InputTopic}, script.Group
	config.DLQTopic, config.Logger = script.DLQTopic, slog.New(slog.NewTextHandler(log, nil))
	config.Retry = retry.Policy{Initial: 100 * time.Millisecond, Multiplier: 2, Cap: time.Second, Attempts: 100}
	config.ResendAfter, config.HandlerTimeout, config.ShutdownTimeout = 5*time.Second, 10*time.Second, 10*time.Second
	config.Kafka = kafkaconf.Settings{Brokers: t.Brokers, Properties: map[string]string{
		"session.timeout.ms": fmt.Sprint(sessionTimeout.Milliseconds()), "heartbeat.interval.ms": "300",
		// It also bounds the wait for an answer to a join, which kfake never gives if the session ends first.
		"max.poll.interval.ms": "30000",
	}}
	if t.Instance != "" {
		config.Kafka.Properties["group.instance.id"] = t.Instance
	}
	return config
}

// RunWorker runs the engine until ctx ends or the run that started it is gone, which closes stdin.
func RunWorker(ctx context.Context, stdin io.Reader, log io.Writer) error {
	var t target
	if err := json.NewDecoder(stdin).Decode(&t); err != nil {
		return fmt.Errorf("a worker is started only by a run: %w", err)
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		_, _ = io.Copy(io.Discard, stdin)
		stop()
	}()
	engine, err := worker.New(t.config(log), accounts.New(t.PartnerURL))
	if err != nil {
		return err
	}
	return engine.Run(ctx)
}
