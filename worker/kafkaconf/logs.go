package kafkaconf

import (
	"log/slog"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"
)

// logging turns librdkafka's own log on only for a user who asks for it: the Go client polls each log ten times
// a second, which would be most of an idle worker's CPU. Errors also come as events; see LogEvent.
func (s Settings) logging() kafka.ConfigMap {
	if s.Properties["debug"] != "" || s.Properties["log_level"] != "" {
		return kafka.ConfigMap{"go.logs.channel.enable": true}
	}
	// The queue keeps the one line that no level silences, a fatal error's, off standard error.
	return kafka.ConfigMap{"log_level": "0", "log.queue": "true"}
}

// ForwardLogs passes a client's log lines, if it has any, to log. It returns once the client is closed.
func ForwardLogs(lines <-chan kafka.LogEvent, log *slog.Logger) {
	const syslogWarning = 4
	if lines == nil {
		return
	}
	for line := range lines {
		// One set of properties serves consumers and producers, and each warns about the other's.
		if line.Level <= syslogWarning && line.Tag != "CONFWARN" {
			log.Warn("librdkafka", "client", line.Name, "tag", line.Tag, "detail", line.Message)
		} else {
			log.Debug("librdkafka", "client", line.Name, "tag", line.Tag, "detail", line.Message)
		}
	}
}

// LogEvent logs an event that its client need not act on. An error says why a broker cannot be reached.
func LogEvent(event kafka.Event, log *slog.Logger) {
	// That all brokers are down only sums up the errors before it, and is repeated for as long as they are.
	if failure, ok := event.(kafka.Error); ok && failure.Code() != kafka.ErrAllBrokersDown {
		log.Warn("librdkafka", "detail", failure.Error())
	} else {
		log.Debug("librdkafka", "detail", event.String())
	}
}

// LogEvents is LogEvent for each of a producer's events. It returns once the producer is closed.
func LogEvents(events <-chan kafka.Event, log *slog.Logger) {
	for event := range events {
		LogEvent(event, log)
	}
}
