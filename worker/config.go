package worker

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/trace"

	"example.com/onceward/worker/kafkaconf"
	"example.com/onceward/worker/retry"
)

// Ordering says what a failed event does to later events of its key.
type Ordering string

// The ordering policies.
const (
	OrderStrict Ordering = "strict" // they wait until it is applied or discarded
	OrderRetry  Ordering = "retry"  // they wait while it is retried, and pass once it is dead
	OrderNone   Ordering = "none"   // they pass at once
)

// Config holds the engine's settings. Start from DefaultConfig.
type Config struct {
	DatabaseURL string
	Kafka       kafkaconf.Settings
	Topics      []string
	Group       string

	Retry retry.Policy
	// RetryTopic and DLQTopic may hold {topic} and {group}. With a schedule, RetryTopic may hold {delay}.
	RetryTopic string
	DLQTopic   string
	// AuditTopic gets a copy of the audit trail, and may hold {group}. Empty means none.
	AuditTopic string
	// ResendAfter is how long a published retry record may stay away before it is sent again.
	ResendAfter time.Duration
	// MaxRetryAfter caps a delay that a handler names.
	MaxRetryAfter time.Duration
	Ordering      Ordering
	IgnoreTypes   []string

	// Workers is how many transactions run side by side.
	Workers int
	// BatchSize and BatchBytes bound one transaction; BufferBytes bounds all records read and not yet committed.
	BatchSize   int
	BatchBytes  int
	BufferBytes int

	HandlerTimeout  time.Duration
	LockTimeout     time.Duration
	ShutdownTimeout time.Duration

	// Calls holds each partner's limits, unless the partner sets its own.
	Calls CallLimits

	// KeepIDs and KeepLetters are how long processed ids and closed dead letters are kept. Zero is for ever.
	KeepIDs     time.Duration
	KeepLetters time.Duration

	Logger *slog.Logger
	// Metrics gets the engine's counters, and Tracing its spans. Either may be nil.
	Metrics prometheus.Registerer
	Tracing trace.TracerProvider
}

// DefaultConfig lacks only the database, the topics and the group.
func DefaultConfig() Config {
	return Config{
		Kafka:      kafkaconf.Settings{Brokers: "localhost:9092"},
		Retry:      retry.Default,
		RetryTopic: "{topic}.{group}.retry", DLQTopic: "{topic}.{group}.dlq", AuditTopic: "{group}.audit",
		ResendAfter: time.Minute, MaxRetryAfter: time.Hour, Ordering: OrderStrict,
		Workers: 3, BatchSize: 10_000, BatchBytes: 8 << 20, BufferBytes: 24 << 20,
		HandlerTimeout: 30 * time.Second, LockTimeout: 3 * time.Second, ShutdownTimeout: 20 * time.Second,
		Calls:  CallLimits{Concurrency: 256, Timeout: 10 * time.Second},
		Logger: slog.Default(),
	}
}

// Validate reports the first wrong setting, by the name of its variable.
func (c Config) Validate() error {
	const year = 365 * 24 * time.Hour
	notDelay := func(d time.Duration) bool { return d <= 0 || d > year }
	for _, rule := range []struct {
		broken  bool
		message string
	}{
		{c.DatabaseURL == "", "ONCEWARD_DATABASE_URL is not set"},
		{c.Kafka.Brokers == "", "ONCEWARD_BROKERS is empty"},
		{len(c.Topics) == 0, "ONCEWARD_TOPICS is empty"},
		{checkName("", c.Group, true) != nil, "ONCEWARD_GROUP must be 1 to 512 bytes of text"},
		{slices.ContainsFunc(c.Retry.Schedule, notDelay), "ONCEWARD_RETRY_SCHEDULE: each delay must be above zero and within a year"},
		{notDelay(c.Retry.Initial), "ONCEWARD_RETRY_INITIAL must be above zero and within a year"},
		{!(c.Retry.Multiplier >= 1 && c.Retry.Multiplier <= 100), "ONCEWARD_RETRY_MULTIPLIER must be from 1 to 100"},
		{notDelay(c.Retry.Cap) || c.Retry.Cap < c.Retry.Initial, "ONCEWARD_RETRY_CAP must be at least ONCEWARD_RETRY_INITIAL and within a year"},
		{c.Retry.Attempts < 1, "ONCEWARD_RETRY_ATTEMPTS must be at least 1"},
		{strings.Contains(c.RetryTopic, "{delay}") && len(c.Retry.Schedule) == 0, "ONCEWARD_RETRY_TOPIC has {delay}, which needs ONCEWARD_RETRY_SCHEDULE"},
		{notDelay(c.ResendAfter), "ONCEWARD_RESEND_AFTER must be above zero and within a year"},
		{notDelay(c.MaxRetryAfter), "ONCEWARD_MAX_RETRY_AFTER must be above zero and within a year"},
		{!slices.Contains([]Ordering{OrderStrict, OrderRetry, OrderNone}, c.Ordering), "ONCEWARD_ORDERING must be strict, retry or none"},
		{c.Workers < 1 || c.Workers > 256, "ONCEWARD_WORKERS must be from 1 to 256"},
		{c.BatchSize < 1 || c.BatchSize > 100_000, "ONCEWARD_BATCH_SIZE must be from 1 to 100000"},
		{c.BatchBytes < 1 || c.BatchBytes > 256<<20, "ONCEWARD_BATCH_BYTES must be from 1 to 268435456"},
		{c.BufferBytes < c.BatchBytes, "ONCEWARD_BUFFER_BYTES must be at least ONCEWARD_BATCH_BYTES"},
		{c.HandlerTimeout < 10*time.Millisecond || c.HandlerTimeout > time.Hour, "ONCEWARD_HANDLER_TIMEOUT must be from 10ms to 1h"},
		{c.LockTimeout < 10*time.Millisecond || c.LockTimeout > time.Hour, "ONCEWARD_LOCK_TIMEOUT must be from 10ms to 1h"},
		{c.ShutdownTimeout <= 0, "ONCEWARD_SHUTDOWN_TIMEOUT must be above zero"},
		{c.Calls.Concurrency < 1 || c.Calls.Concurrency > 10_000, "ONCEWARD_CALL_CONCURRENCY must be from 1 to 10000"},
		{c.Calls.Timeout < time.Millisecond || c.Calls.Timeout > time.Hour, "ONCEWARD_CALL_TIMEOUT must be from 1ms to 1h"},
		{!(c.Calls.PerSecond >= 0 && c.Calls.PerSecond <= 1e6), "ONCEWARD_CALL_RATE must be from 0 to 1000000"},
		{c.KeepIDs < 0, "ONCEWARD_KEEP_IDS cannot be negative"},
		{c.KeepLetters < 0, "ONCEWARD_KEEP_LETTERS cannot be negative"},
	} {
		if rule.broken {
			return errors.New(rule.message)
		}
	}
	if err := c.validateTopics(); err != nil {
		return err
	}
	return c.Kafka.Validate()
}

func (c Config) validateTopics() error {
	roles := map[string]string{}
	for _, topic := range c.Topics {
		for _, use := range []struct {
			setting string
			names   []string
		}{
			{"ONCEWARD_TOPICS", []string{topic}},
			{"ONCEWARD_RETRY_TOPIC", c.RetryTopicsOf(topic)},
			{"ONCEWARD_DLQ_TOPIC", []string{c.DLQTopicOf(topic)}},
			{"ONCEWARD_AUDIT_TOPIC", c.auditTopics()},
		} {
			for _, name := range use.names {
				if err := kafkaconf.CheckTopic(name); err != nil {
					return fmt.Errorf("%s: %w", use.setting, err)
				}
				if other, taken := roles[name]; taken && other != use.setting {
					return fmt.Errorf("%s: %s is already the topic of %s", use.setting, name, other)
				}
				roles[name] = use.setting
			}
		}
	}
	return nil
}
