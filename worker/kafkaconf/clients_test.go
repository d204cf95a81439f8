package kafkaconf_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"example.com/onceward/worker/kafkaconf"
)

// clients configures each kind of client, with no broker to dial.
func clients(given properties) map[string]*kafka.ConfigMap {
	s := kafkaconf.Settings{Properties: given}
	return map[string]*kafka.ConfigMap{
		"member": s.Member("g"), "fetcher": s.Fetcher("g"), "producer": s.Producer(), "solo producer": s.SoloProducer(), "admin": s.Admin(),
	}
}

func TestEveryClientTakesWhatIsMeantForOne(t *testing.T) {
	for _, given := range []properties{
		{"max.poll.interval.ms": "6000", "session.timeout.ms": "6000"},
		{"max.poll.interval.ms": "6000"},
		{"max.poll.interval.ms": "6000", "group.protocol": "consumer"},
		{"group.protocol": "consumer", "group.remote.assignor": "range", "group.instance.id": "a"},
		{"message.max.bytes": "10485760"},
		{"fetch.max.bytes": "1048576"},
	} {
		for name, config := range clients(given) {
			var err error
			if _, consumes := (*config)["group.id"]; consumes {
				var consumer *kafka.Consumer
				if consumer, err = kafka.NewConsumer(config); err == nil {
					err = consumer.Close()
				}
			} else {
				var producer *kafka.Producer
				if producer, err = kafka.NewProducer(config); err == nil {
					producer.Close()
				}
			}
			if err != nil {
				t.Errorf("%s with %v: %v", name, given, err)
			}
		}
	}
}

func TestMembershipPropertiesReachOnlyTheMember(t *testing.T) {
	given := properties{"max.poll.interval.ms": "60000", "session.timeout.ms": "7000", "group.instance.id": "a"}
	for name, config := range clients(given) {
		for property, value := range given {
			if got := (*config)[property]; (name == "member") != (got == value) {
				t.Errorf("the %s has %s=%v", name, property, got)
			}
		}
	}
}

func TestUnsafeDefaultsOfTheLibraryAreReplaced(t *testing.T) {
	const consumer = "enable.auto.commit=false enable.auto.offset.store=false auto.offset.reset=error check.crcs=true "
	const producer = "enable.idempotence=true acks=all partitioner=murmur2_random message.max.bytes=104857600 "
	const channels = "go.events.channel.size=1024 go.produce.channel.size=1"
	wanted := map[string]string{
		"member":   consumer + "group.protocol=classic partition.assignment.strategy=cooperative-sticky",
		"fetcher":  consumer + "isolation.level=read_committed fetch.queue.backoff.ms=10",
		"producer": producer + channels, "solo producer": producer + channels, "admin": channels,
	}
	for name, config := range clients(nil) {
		for pair := range strings.FieldsSeq(wanted[name] + " allow.auto.create.topics=false") {
			if property, value, _ := strings.Cut(pair, "="); fmt.Sprint((*config)[property]) != value {
				t.Errorf("the %s has %s=%v, want %s", name, property, (*config)[property], value)
			}
		}
	}
}

func TestLibrdkafkaLogsOnlyWhenAsked(t *testing.T) {
	for _, given := range []properties{{}, {"debug": "broker"}, {"log_level": "4"}} {
		producer, err := kafka.NewProducer(clients(given)["producer"])
		if err != nil {
			t.Fatal(err)
		}
		if logs := producer.Logs() != nil; logs != (len(given) > 0) {
			t.Errorf("with %v, the client has a log: %t", given, logs)
		}
		producer.Close()
	}
}
