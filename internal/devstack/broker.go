package devstack

import (
	"fmt"
	"maps"
	"strings"

	"github.com/twmb/franz-go/pkg/kfake"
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
	cluster, err := kfake.NewCluster(kfake.Ports(ports...), kfake.BrokerConfigs(properties))
	if err != nil {
		return nil, fmt.Errorf("start the broker: %w", err)
	}
	return &Broker{cluster: cluster}, nil
}

// Addr returns the value for bootstrap.servers.
func (b *Broker) Addr() string { return strings.Join(b.cluster.ListenAddrs(), ",") }

// Cluster returns the underlying cluster, for injecting faults.
func (b *Broker) Cluster() *kfake.Cluster { return b.cluster }

// Close stops the broker and drops its records. It may be repeated.
func (b *Broker) Close() { b.cluster.Close() }
