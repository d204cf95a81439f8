//go:build realkafka

package devstack_test

import (
	"os/exec"
	"strings"
	"testing"

	"example.com/onceward/internal/devstack"
	"example.com/onceward/internal/testenv"
)

func TestKafkaDiesWithItsParent(t *testing.T) {
	checkDiesWithItsParent(t, "kafka")
}

func TestThreeKafkaBrokersSurviveTheLeadersDeath(t *testing.T) {
	cluster, err := devstack.StartKafka(t.Context(), devstack.KafkaOptions{
		Brokers:    3,
		Properties: map[string]string{"message.max.bytes": "2000000"},
	})
	must(t, err)
	defer func() { must(t, cluster.Close()) }()

	topic := newTopic(t, cluster.Addr())
	topic.produce("before")
	leader := topic.describe().Partitions[0].Leader.ID
	must(t, cluster.Kill(leader))
	if listening(strings.Split(cluster.Addr(), ",")[leader]) {
		t.Fatal("the killed broker still listens")
	}
	topic.produce("during")
	must(t, cluster.Restart(t.Context(), leader))
	testenv.Eventually(t, "all replicas are in sync", func() bool { return len(topic.describe().Partitions[0].Isr) == 3 })

	output, err := exec.Command("java", "-cp", cluster.Classpath(), "org.apache.kafka.tools.TopicCommand",
		"--bootstrap-server", cluster.Addr(), "--describe", "--topic", topic.name).CombinedOutput()
	for _, want := range []string{"ReplicationFactor: 3", "min.insync.replicas=2", "max.message.bytes=2000000"} {
		if err != nil || !strings.Contains(string(output), want) {
			t.Errorf("Kafka's topic tool did not print %q: %v\n%s", want, err, output)
		}
	}
	t.Run("no record is lost", func(t *testing.T) { // leaves the group before the cluster stops
		topic.t = t
		topic.consume("classic", "before", "during")
	})
}
