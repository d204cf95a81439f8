// Package kafkaconf sets up librdkafka for each of the engine's clients.
// Every option that a promise rests on is set here, and a user's attempt to change one is refused.
package kafkaconf

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"
)

// Settings say how to reach Kafka.
type Settings struct {
	Brokers string
	// Properties are librdkafka's own, such as security.protocol.
	Properties map[string]string
}

type properties = map[string]string

// fixed maps each property that users may not change to the reason.
var fixed = properties{
	"group.id":                              "the group is set with ONCEWARD_GROUP",
	"enable.auto.commit":                    "offsets move only with a Postgres commit",
	"auto.commit.enable":                    "offsets move only with a Postgres commit",
	"enable.auto.offset.store":              "offsets move only with a Postgres commit",
	"auto.offset.reset":                     "it would skip or repeat records silently; choose the start with `setup --from`",
	"isolation.level":                       "records of aborted transactions would be applied",
	"enable.partition.eof":                  "the stored offset could not pass transaction markers",
	"check.crcs":                            "corrupt records would be applied",
	"allow.auto.create.topics":              "a misspelt topic would be created with the wrong settings; use `setup`",
	"enable.idempotence":                    "published records could be doubled or reordered",
	"enable.gapless.guarantee":              "a record could pass a refused one of its key",
	"max.in.flight":                         "a record could pass a refused one of its key",
	"max.in.flight.requests.per.connection": "a record could pass a refused one of its key",
	"message.timeout.ms":                    "a record could pass a timed-out one of its key",
	"delivery.timeout.ms":                   "a record could pass a timed-out one of its key",
	"retries":                               "a record could pass a failed one of its key",
	"message.send.max.retries":              "a record could pass a failed one of its key",
	"acks":                                  "published records could be lost",
	"request.required.acks":                 "published records could be lost",
	"transactional.id":                      "the outbox does not use Kafka transactions",
	"delivery.report.only.error":            "an outbox row is deleted only on its delivery report",
	"partitioner":                           "a key must land where a Java producer would put it",
}

var consumerFixed = properties{
	"enable.auto.commit": "false", "enable.auto.offset.store": "false", "auto.offset.reset": "error",
	"isolation.level": "read_committed", "enable.partition.eof": "true", "check.crcs": "true",
	"allow.auto.create.topics": "false",
}

// With no timeout and the gapless guarantee, what a partition has received is a prefix of what it was sent,
// from the producer's first confirmed record there. Before that the broker takes any sequence number,
// so a batch that is already queued can pass a refused one.
var producerFixed = properties{
	"enable.idempotence": "true", "enable.gapless.guarantee": "true", "max.in.flight": "1", "message.timeout.ms": "0",
	"acks": "all", "partitioner": "murmur2_random", "allow.auto.create.topics": "false",
}

// membershipOnly lists the properties that no client but the member gets.
var membershipOnly = []string{
	"group.instance.id", "group.protocol", "group.remote.assignor", "partition.assignment.strategy",
	"session.timeout.ms", "heartbeat.interval.ms", "max.poll.interval.ms",
}

// Validate refuses a property that would break a promise, unless it has the value that the engine gives it.
func (s Settings) Validate() error {
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		value := s.Properties[name]
		if strings.HasPrefix(name, "go.") || strings.HasPrefix(name, "{topic}.") || name == "default.topic.config" {
			return fmt.Errorf("the Kafka property %s cannot be set: it belongs to the Go client", name)
		}
		// librdkafka also takes a topic-level property under this prefix.
		plain := strings.TrimPrefix(name, "topic.")
		reason, isFixed := fixed[plain]
		if plain == "acks" || plain == "request.required.acks" {
			plain, value = "acks", strings.Replace(value, "-1", "all", 1)
		}
		same := value != "" && (strings.EqualFold(value, consumerFixed[plain]) || strings.EqualFold(value, producerFixed[plain]))
		if isFixed && !same {
			return fmt.Errorf("the Kafka property %s cannot be set: %s", name, reason)
		}
	}
	return nil
}

// Member configures the client that holds the group membership. It fetches nothing.
func (s Settings) Member(group string) *kafka.ConfigMap {
	const sessionMs = 10_000
	membership := properties{"group.id": group, "group.protocol": "classic"}
	// Under the consumer protocol the broker decides these, and librdkafka refuses them.
	if !strings.EqualFold(s.Properties["group.protocol"], "consumer") {
		// librdkafka refuses a session that is longer than the poll interval.
		pollMs, _ := strconv.Atoi(s.Properties["max.poll.interval.ms"])
		membership["session.timeout.ms"] = strconv.Itoa(min(sessionMs, cmp.Or(max(pollMs, 0), sessionMs)))
		membership["partition.assignment.strategy"] = "cooperative-sticky"
		membership["heartbeat.interval.ms"] = "500"
	}
	for _, name := range membershipOnly {
		if value, given := s.Properties[name]; given {
			membership[name] = value
		}
	}
	return s.build(properties{}, consumerFixed, membership)
}

// Fetcher configures the client that reads records from offsets that it is given. It joins no group.
func (s Settings) Fetcher(group string) *kafka.ConfigMap {
	config := s.build(properties{
		"fetch.queue.backoff.ms": "10", "fetch.wait.max.ms": "250", "fetch.error.backoff.ms": "250",
		"queued.min.messages": "10000", "queued.max.messages.kbytes": "8192", "fetch.max.bytes": "2097152",
	}, consumerFixed, properties{"group.id": group})
	// It limits what is published, and librdkafka would refuse one above the fetch size.
	delete(*config, "message.max.bytes")
	return config
}

// Producer configures a producer. Size is left for the broker to judge, as each topic has its own limit.
func (s Settings) Producer() *kafka.ConfigMap {
	config := s.build(properties{
		"message.max.bytes": "104857600", "batch.size": "524288", "linger.ms": "2",
		"topic.metadata.propagation.max.ms": "1000",
	}, producerFixed)
	(*config)["go.events.channel.size"] = 1024
	(*config)["go.produce.channel.size"] = 1
	(*config)["go.delivery.report.fields"] = "none"
	return config
}

// SoloProducer configures a producer for one record at a time. With no order to keep, it outlives a refusal.
func (s Settings) SoloProducer() *kafka.ConfigMap {
	config := s.Producer()
	(*config)["enable.gapless.guarantee"] = "false"
	return config
}

// Admin configures a client for topics, offsets and groups. Make it with kafka.NewProducer and
// kafka.NewAdminClientFromProducer: a plain admin client cannot hand over its errors.
func (s Settings) Admin() *kafka.ConfigMap {
	config := s.build(properties{}, properties{"allow.auto.create.topics": "false"})
	(*config)["go.events.channel.size"] = 1024
	(*config)["go.produce.channel.size"] = 1
	return config
}

func (s Settings) build(defaults properties, overrides ...properties) *kafka.ConfigMap {
	merged := properties{
		"bootstrap.servers": s.Brokers, "client.id": "onceward", "socket.keepalive.enable": "true",
		"socket.nagle.disable": "true", "reconnect.backoff.max.ms": "2000", "topic.metadata.refresh.interval.ms": "10000",
	}
	maps.Copy(merged, defaults)
	for name, value := range s.Properties {
		if !slices.Contains(membershipOnly, name) {
			merged[name] = value
		}
	}
	for _, layer := range overrides {
		maps.Copy(merged, layer)
	}
	config := s.logging()
	for name, value := range merged {
		config[name] = value
	}
	return &config
}
