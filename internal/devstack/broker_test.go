package devstack_test

import (
	"slices"
	"testing"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"example.com/onceward/internal/testenv"
)

// These tests hold the in-process broker to what the worker's client needs.
// With ONCEWARD_TEST_BROKERS set they show that Apache Kafka answers alike.

// A topic is a new topic with one partition, and clients for it.
type topic struct {
	t        *testing.T
	brokers  string
	name     string
	producer *kafka.Producer
	admin    *kafka.AdminClient
}

func newTopic(t *testing.T, brokers string) topic {
	t.Helper()
	producer, err := kafka.NewProducer(&kafka.ConfigMap{
		"bootstrap.servers": brokers, "enable.idempotence": true, "log_level": 2,
		"go.events.channel.size": 1000, "go.produce.channel.size": 1,
	})
	must(t, err)
	t.Cleanup(producer.Close)
	admin, err := kafka.NewAdminClientFromProducer(producer)
	must(t, err)
	created := topic{t: t, brokers: brokers, name: testenv.Name(t), producer: producer, admin: admin}
	created.create()
	return created
}

func (c topic) create() {
	c.t.Helper()
	results, err := c.admin.CreateTopics(c.t.Context(), []kafka.TopicSpecification{
		{Topic: c.name, NumPartitions: 1, Config: map[string]string{"retention.ms": "2592000000"}},
	})
	must(c.t, err)
	succeeded(c.t, results[0].Error)
	c.awaitPartitions(1)
}

func (c topic) describe() kafka.TopicDescription {
	c.t.Helper()
	result, err := c.admin.DescribeTopics(c.t.Context(), kafka.NewTopicCollectionOfTopicNames([]string{c.name}))
	must(c.t, err)
	return result.TopicDescriptions[0]
}

func (c topic) awaitPartitions(count int) {
	c.t.Helper()
	testenv.Eventually(c.t, "the partitions show", func() bool { return len(c.describe().Partitions) == count })
}

func (c topic) at(offset kafka.Offset) kafka.TopicPartition {
	return kafka.TopicPartition{Topic: &c.name, Offset: offset}
}

func (c topic) produce(values ...string) {
	c.t.Helper()
	reports := make(chan kafka.Event, 1)
	for _, value := range values {
		must(c.t, c.producer.Produce(&kafka.Message{TopicPartition: c.at(0), Value: []byte(value)}, reports))
		must(c.t, (<-reports).(*kafka.Message).TopicPartition.Error)
	}
}

// consume joins the group named as the topic and expects exactly these values.
func (c topic) consume(protocol string, want ...string) *kafka.Consumer {
	c.t.Helper()
	consumer, err := kafka.NewConsumer(&kafka.ConfigMap{
		"bootstrap.servers": c.brokers, "group.id": c.name, "group.protocol": protocol,
		"auto.offset.reset": "earliest", "enable.auto.commit": false, "check.crcs": true, "log_level": 2,
	})
	must(c.t, err)
	c.t.Cleanup(func() { must(c.t, consumer.Close()) })
	must(c.t, consumer.Subscribe(c.name, nil))
	var got []string
	testenv.Eventually(c.t, "the records arrive", func() bool {
		if message, ok := consumer.Poll(50).(*kafka.Message); ok {
			got = append(got, string(message.Value))
		}
		return len(got) == len(want)
	})
	if !slices.Equal(got, want) {
		c.t.Fatalf("consumed %q, want %q", got, want)
	}
	return consumer
}

func (c topic) expectOffset(spec kafka.OffsetSpec, want kafka.Offset) {
	c.t.Helper()
	result, err := c.admin.ListOffsets(c.t.Context(), map[kafka.TopicPartition]kafka.OffsetSpec{c.at(0): spec})
	must(c.t, err)
	if len(result.ResultInfos) != 1 {
		c.t.Fatalf("offset for %d: got %v, want one answer", spec, result.ResultInfos)
	}
	for _, info := range result.ResultInfos {
		succeeded(c.t, info.Error)
		if info.Offset != want {
			c.t.Errorf("offset for %d: got %d, want %d", spec, info.Offset, want)
		}
	}
}

func succeeded(t *testing.T, err kafka.Error) {
	t.Helper()
	if err.Code() != kafka.ErrNoError {
		t.Fatal(err)
	}
}

func TestBrokerAdministersTopics(t *testing.T) {
	t.Parallel()
	topic := newTopic(t, testenv.Brokers(t))

	configs, err := topic.admin.DescribeConfigs(t.Context(), []kafka.ConfigResource{{Type: kafka.ResourceTopic, Name: topic.name}})
	must(t, err)
	for name, want := range map[string]string{"retention.ms": "2592000000", "cleanup.policy": "delete", "max.message.bytes": "1048588"} {
		if got := configs[0].Config[name].Value; got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}

	topic.produce("a", "b", "c")
	topic.expectOffset(kafka.LatestOffsetSpec, 3)
	topic.expectOffset(kafka.NewOffsetSpecForTimestamp(1), 0)
	topic.expectOffset(kafka.NewOffsetSpecForTimestamp(1<<50), kafka.OffsetEnd)
	_, err = topic.admin.DeleteRecords(t.Context(), []kafka.TopicPartition{topic.at(2)})
	must(t, err)
	topic.expectOffset(kafka.EarliestOffsetSpec, 2)

	_, err = topic.admin.CreatePartitions(t.Context(), []kafka.PartitionsSpecification{{Topic: topic.name, IncreaseTo: 3}})
	must(t, err)
	topic.awaitPartitions(3)

	oldID := topic.describe().TopicID.String()
	_, err = topic.admin.DeleteTopics(t.Context(), []string{topic.name})
	must(t, err)
	topic.create()
	if newID := topic.describe().TopicID.String(); newID == oldID {
		t.Errorf("the topic kept its id %s when created again", oldID)
	}
}

func TestBrokerCreatesNoTopicByItself(t *testing.T) {
	t.Parallel()
	topic := newTopic(t, testenv.Brokers(t))
	missing := testenv.Name(t)
	for range 2 { // a producer's first request would create it
		metadata, err := topic.producer.GetMetadata(&missing, false, 60_000)
		must(t, err)
		if got := metadata.Topics[missing].Error; got.Code() != kafka.ErrUnknownTopicOrPart {
			t.Fatalf("got %v, want an unknown topic", got)
		}
	}
}

func TestBrokerHostsGroups(t *testing.T) {
	t.Parallel()
	for _, protocol := range []string{"classic", "consumer"} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			topic := newTopic(t, testenv.Brokers(t))
			topic.produce("a", "b", "c")
			group := []kafka.ConsumerGroupTopicPartitions{{Group: topic.name, Partitions: []kafka.TopicPartition{topic.at(1)}}}
			expectCommitted := func(want kafka.Offset) {
				t.Helper()
				listed, err := topic.admin.ListConsumerGroupOffsets(t.Context(), group)
				must(t, err)
				if got := listed.ConsumerGroupsTopicPartitions[0].Partitions[0].Offset; got != want {
					t.Errorf("committed offset: got %d, want %d", got, want)
				}
			}
			expectCommitted(kafka.OffsetInvalid) // the group does not exist yet
			altered, err := topic.admin.AlterConsumerGroupOffsets(t.Context(), group)
			must(t, err)
			must(t, altered.ConsumerGroupsTopicPartitions[0].Partitions[0].Error)

			_, err = topic.consume(protocol, "b", "c").Commit()
			must(t, err)
			expectCommitted(3)

			described, err := topic.admin.DescribeConsumerGroups(t.Context(), []string{topic.name})
			must(t, err)
			description := described.ConsumerGroupDescriptions[0]
			succeeded(t, description.Error)
			if members := description.Members; len(members) != 1 || len(members[0].Assignment.TopicPartitions) != 1 {
				t.Errorf("got members %+v, want one with one partition", members)
			}
		})
	}
}
