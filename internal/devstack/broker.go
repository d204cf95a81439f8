package devstack

import (
	"fmt"
	"maps"
	"strings"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// groupSettings lets groups form quickly and clients ask for short sessions,
// alike on the in-process broker and on Apache Kafka.
func groupSettings() map[string]string {
	return map[string]string{
		"group.min.session.timeout.ms":         "500",
		"group.consumer.heartbeat.interval.ms": "200",
		// Under the consumer protocol only the broker can set this.
		"group.consumer.session.timeout.ms": "10000",
	}
}

// BrokerOptions configures StartBroker. The zero value gives one node on a
// free port.
type BrokerOptions struct {
	// Port is the first node's loopback port, and further nodes take the next
	// ones; 0 picks free ports.
	Port int
	// Brokers is the number of nodes; 0 means 1.
	Brokers int
	// Properties are further broker settings, and win over ours.
	Properties map[string]string
}

// Broker is an in-process cluster that speaks Kafka's protocol and keeps its
// records in memory. It creates no topic by itself.
type Broker struct{ cluster *kfake.Cluster }

// StartBroker starts an in-process broker on loopback.
func StartBroker(options BrokerOptions) (*Broker, error) {
	ports, err := choosePorts(options.Port, options.Brokers)
	if err != nil {
		return nil, fmt.Errorf("start the broker: %w", err)
	}
	properties := groupSettings()
	maps.Copy(properties, options.Properties)
	cluster, err := kfake.NewCluster(kfake.Ports(ports...), kfake.DefaultNumPartitions(1), kfake.BrokerConfigs(properties),
		kfake.ListenFn(listenAndHangUp))
	if err != nil {
		return nil, fmt.Errorf("start the broker: %w", err)
	}
	broker := &Broker{cluster: cluster}
	cluster.ControlKey(kmsg.OffsetFetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		response := broker.offsetsOfUnknownGroup(request)
		return response, nil, response != nil
	})
	return broker, nil
}

// offsetsOfUnknownGroup answers "nothing committed" for a group that does not
// exist yet, as Apache Kafka does; kfake alone answers with an error. It returns
// nil for any other request.
func (b *Broker) offsetsOfUnknownGroup(request kmsg.Request) kmsg.Response {
	fetch, ok := request.(*kmsg.OffsetFetchRequest)
	if !ok || len(fetch.Groups) != 1 || b.cluster.GroupInfo(fetch.Groups[0].Group) != nil {
		return nil
	}
	group := kmsg.NewOffsetFetchResponseGroup()
	group.Group = fetch.Groups[0].Group
	for _, asked := range fetch.Groups[0].Topics {
		topic := kmsg.NewOffsetFetchResponseGroupTopic()
		topic.Topic, topic.TopicID = asked.Topic, asked.TopicID
		for _, number := range asked.Partitions {
			partition := kmsg.NewOffsetFetchResponseGroupTopicPartition()
			partition.Partition, partition.Offset = number, -1
			topic.Partitions = append(topic.Partitions, partition)
		}
		group.Topics = append(group.Topics, topic)
	}
	response := kmsg.NewPtrOffsetFetchResponse()
	response.Version = fetch.Version
	response.Groups = append(response.Groups, group)
	return response
}

// Addr returns the value for bootstrap.servers.
func (b *Broker) Addr() string { return strings.Join(b.cluster.ListenAddrs(), ",") }

// Cluster returns the underlying cluster, for injecting faults.
func (b *Broker) Cluster() *kfake.Cluster { return b.cluster }

// Close stops the broker and drops its records. It may be repeated.
func (b *Broker) Close() { b.cluster.Close() }
