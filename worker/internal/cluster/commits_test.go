package cluster_test

import (
	"log/slog"
	"testing"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/onceward/internal/devstack"
	"example.com/onceward/worker/internal/cluster"
	"example.com/onceward/worker/kafkaconf"
)

func TestCommitsAreReadThoughTheCoordinatorMoves(t *testing.T) {
	broker, err := devstack.StartBroker(devstack.BrokerOptions{})
	if err != nil {
		t.Fatal(err)
	}
	defer broker.Close()
	client, err := cluster.Connect(kafkaconf.Settings{Brokers: broker.Addr()}, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	if _, err := client.CreateTopics(t.Context(), []kafka.TopicSpecification{{Topic: "t", NumPartitions: 2}}); err != nil {
		t.Fatal(err)
	}
	partitions := []cluster.Partition{{Topic: "t", Number: 0}, {Topic: "t", Number: 1}}
	committed := partitions[0].At(7)
	committed.Metadata = new("note")
	group := []kafka.ConsumerGroupTopicPartitions{{Group: "g", Partitions: []kafka.TopicPartition{committed}}}
	if _, err := client.AlterConsumerGroupOffsets(t.Context(), group); err != nil {
		t.Fatal(err)
	}

	refused := make(chan struct{})
	broker.Cluster().ControlKey(kmsg.OffsetFetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		close(refused)
		response := kmsg.NewPtrOffsetFetchResponse()
		response.Version, response.ErrorCode = request.GetVersion(), kerr.NotCoordinator.Code
		response.Groups = []kmsg.OffsetFetchResponseGroup{{Group: "g", ErrorCode: kerr.NotCoordinator.Code}}
		return response, nil, true
	})
	commits, err := client.Committed(t.Context(), "g", partitions)
	if err != nil { // Its callers try again.
		commits, err = client.Committed(t.Context(), "g", partitions)
	}
	if want := (cluster.Commit{Offset: 7, Metadata: "note"}); err != nil || len(commits) != 1 || commits[partitions[0]] != want {
		t.Errorf("got %v (%v), want only %v for %s", commits, err, want, partitions[0])
	}
	select {
	case <-refused:
	default:
		t.Error("the broker never got to refuse")
	}
}
