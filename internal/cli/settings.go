package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"example.com/onceward/store"
	"example.com/onceward/worker"
	"example.com/onceward/worker/admin"
)

// settings are everything that is both a flag and a variable.
type settings struct {
	spec                 worker.Spec
	engine               worker.Config
	httpAddr             string
	consoleAddr          string
	consoleURL           string
	logLevel             slog.Level
	logFormat            string
	operator             string
	kafkaConfig          string
	operatorsFile, token string
	// operators is nil unless they are named. signedIn is then the token's owner or, with no token, a viewer.
	operators *admin.Operators
	signedIn  admin.Operator
	// properties are the -X flags.
	properties []string
}

type setting struct {
	name  string
	value value
	help  string
}

func variableOf(name string) string {
	return "ONCEWARD_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
}

func newSettings(spec worker.Spec) *settings {
	s := &settings{spec: spec, engine: worker.DefaultConfig(), httpAddr: "127.0.0.1:9464", consoleAddr: "127.0.0.1:9465", logFormat: "text"}
	s.engine.Group, s.engine.Topics = spec.Name, splitList(spec.Topic)
	return s
}

// all lists the settings. The word in backquotes names the flag's value in help.
func (s *settings) all() []setting {
	c := &s.engine
	all := []setting{
		{"database-url", text(&c.DatabaseURL), "Postgres connection `URL` (default $DATABASE_URL)"},
		{"brokers", text(&c.Kafka.Brokers), "Kafka's bootstrap `servers`, comma-separated"},
		{"kafka-config", text(&s.kafkaConfig), "`file` of librdkafka properties, such as those for TLS and SASL"},
		{"topics", list(&c.Topics), "`topics` to read, comma-separated"},
		{"group", text(&c.Group), "the consumer group's `name`"},
		{"ordering", choice(&c.Ordering, worker.OrderStrict, worker.OrderRetry, worker.OrderNone), "`policy` for events behind a failed one: strict, retry or none"},
		{"ignore-types", list(&c.IgnoreTypes), "further event `types` to ignore, comma-separated"},

		{"retry-schedule", durations(&c.Retry.Schedule), "one retry for each of these `delays`, in place of exponential backoff"},
		{"retry-initial", duration(&c.Retry.Initial), "the first retry's `delay`"},
		{"retry-multiplier", number(&c.Retry.Multiplier), "`factor` from one delay to the next"},
		{"retry-cap", duration(&c.Retry.Cap), "the longest `delay`"},
		{"retry-attempts", integer(&c.Retry.Attempts), "`number` of tries, the first included"},
		{"retry-topic", text(&c.RetryTopic), "`template` of the retry topic; with a schedule it may hold {delay}"},
		{"dlq-topic", text(&c.DLQTopic), "`template` of the dead-letter topic"},
		{"resend-after", duration(&c.ResendAfter), "`time` after which a retry record that has not come back is sent again"},
		{"max-retry-after", duration(&c.MaxRetryAfter), "the longest `delay` that a handler may name"},

		{"workers", integer(&c.Workers), "`number` of transactions that run side by side"},
		{"batch-size", integer(&c.BatchSize), "most `events` in one transaction"},
		{"batch-bytes", integer(&c.BatchBytes), "most `bytes` of records in one transaction"},
		{"buffer-bytes", integer(&c.BufferBytes), "most `bytes` of records read and not yet committed"},
		{"handler-timeout", duration(&c.HandlerTimeout), "`time` that a handler may take"},
		{"lock-timeout", duration(&c.LockTimeout), "`time` that a batch waits for a lock"},
		{"shutdown-timeout", duration(&c.ShutdownTimeout), "`time` allowed for a graceful stop"},
		{"keep-ids", duration(&c.KeepIDs), "`time` to keep processed ids; 0 is for ever"},
		{"keep-letters", duration(&c.KeepLetters), "`time` to keep closed dead letters; 0 is for ever"},

		{"call-concurrency", integer(&c.Calls.Concurrency), "most `calls` under way to one partner"},
		{"call-timeout", duration(&c.Calls.Timeout), "`time` that a call to a partner may take"},
		{"call-rate", number(&c.Calls.PerSecond), "most `calls` a second to one partner; 0 is no limit"},

		{"http-addr", parsed(&s.httpAddr, s.httpAddr, parseAddressOrOff, "host:port, such as 127.0.0.1:9464, or off"), "`address` of /metrics, /healthz and /readyz, or off"},
		{"console-addr", parsed(&s.consoleAddr, s.consoleAddr, parseAddress, "host:port, such as 127.0.0.1:9465"), "`address` of the console"},
		{"console-url", text(&s.consoleURL), "`URL` at which a proxy serves the console"},
		{"log-level", parsed(&s.logLevel, "info", parseLevel, "debug, info, warn or error"), "`level`: debug, info, warn or error"},
		{"log-format", choice(&s.logFormat, "text", "json"), "`format` of logs: text or json"},
		{"operator", text(&s.operator), "your `name` in the audit trail (default the system's user)"},
		{"operators", text(&s.operatorsFile), "`file` of named operators: a change then needs a token, and an edit a second operator"},
		{"token", text(&s.token), "your `token`, where operators are named"},
		{"audit-topic", textOrOff(&c.AuditTopic), "`template` of the topic that gets a copy of the audit trail, or off"},
	}
	for _, own := range s.spec.Settings {
		all = append(all, setting{own.Name, text(own.Value), own.Help})
	}
	return all
}

func parseAddress(text string) (string, error) {
	_, port, err := net.SplitHostPort(text)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	return text, err
}

func parseAddressOrOff(text string) (string, error) {
	if strings.EqualFold(text, off) {
		return off, nil
	}
	return parseAddress(text)
}

func parseLevel(text string) (level slog.Level, err error) {
	err = level.UnmarshalText([]byte(text))
	return level, err
}

// register makes every flag a string, so that a flag and its variable are read by the same code.
func (s *settings) register(flags *pflag.FlagSet) {
	for _, setting := range s.all() {
		flags.String(setting.name, setting.value.shown, setting.help)
	}
	flags.StringArrayVarP(&s.properties, "kafka-property", "X", nil, "a librdkafka property, as `key=value`; may be repeated")
}

// load reads and checks the settings. A flag wins over its variable, and an empty variable is unset.
// Errors never quote a value: a secret may have been pasted into the wrong place.
func (s *settings) load(flags *pflag.FlagSet, getenv func(string) string, logs io.Writer, databaseOptional bool) error {
	given := map[string]bool{}
	for _, setting := range s.all() {
		flag, variable := flags.Lookup(setting.name), variableOf(setting.name)
		raw := getenv(variable)
		if flag.Changed {
			raw = flag.Value.String()
		}
		raw = strings.TrimSpace(raw)
		if given[setting.name] = flag.Changed || raw != ""; !given[setting.name] {
			continue
		}
		if err := setting.value.set(raw); err != nil {
			return fmt.Errorf("%s (--%s): %w", variable, setting.name, err)
		}
	}
	if !given["database-url"] {
		s.engine.DatabaseURL = strings.TrimSpace(getenv("DATABASE_URL"))
	}
	options := &slog.HandlerOptions{Level: s.logLevel}
	s.engine.Logger = slog.New(slog.NewTextHandler(logs, options))
	if s.logFormat == "json" {
		s.engine.Logger = slog.New(slog.NewJSONHandler(logs, options))
	}
	if err := s.loadProperties(given["brokers"]); err != nil {
		return err
	}
	if err := s.loadOperators(); err != nil {
		return err
	}
	return s.check(databaseOptional)
}

func (s *settings) check(databaseOptional bool) error {
	config := s.engine
	if databaseOptional {
		config.DatabaseURL = cmp.Or(config.DatabaseURL, "postgres://")
	}
	if err := config.Validate(); err != nil {
		return err
	}
	if _, err := worker.PlanTopics(config, s.spec); err != nil {
		return err
	}
	pool, err := store.Open(context.Background(), config.DatabaseURL, 1, nil)
	if err != nil {
		return fmt.Errorf("ONCEWARD_DATABASE_URL: %w", err)
	}
	pool.Close()
	return checkProperties(config.Kafka, config.Group)
}
