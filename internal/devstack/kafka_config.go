package devstack

import (
	"fmt"
	"maps"
	"strconv"
	"strings"
)

// nodeProperties returns the settings of a node that is both broker and controller.
func (k *Kafka) nodeProperties(node int) map[string]string {
	voters := make([]string, len(k.controllerPorts))
	for id, port := range k.controllerPorts {
		voters[id] = fmt.Sprintf("%d@%s", id, address(port))
	}
	listener := "PLAINTEXT://" + address(k.ports[node])
	replicas, inSync := "1", "1"
	if len(k.ports) >= 3 {
		replicas, inSync = "3", "2"
	}

	properties := map[string]string{
		"process.roles":                  "broker,controller",
		"node.id":                        strconv.Itoa(node),
		"log.dirs":                       k.workspace.path(nodeFile(node, "data")),
		"controller.quorum.voters":       strings.Join(voters, ","),
		"controller.listener.names":      "CONTROLLER",
		"listeners":                      listener + ",CONTROLLER://" + address(k.controllerPorts[node]),
		"advertised.listeners":           listener,
		"listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT",
		"auto.create.topics.enable":      "false",

		"default.replication.factor":               replicas,
		"offsets.topic.replication.factor":         replicas,
		"transaction.state.log.replication.factor": replicas,
		"min.insync.replicas":                      inSync,
		"transaction.state.log.min.isr":            inSync,

		// Sized for a laptop.
		"offsets.topic.num.partitions":         "3",
		"transaction.state.log.num.partitions": "3",
		"log.cleaner.dedupe.buffer.size":       strconv.Itoa(8 << 20),

		// A killed broker is noticed, and may register again, after this session.
		"broker.session.timeout.ms":    "6000",
		"broker.heartbeat.interval.ms": "500",

		"group.initial.rebalance.delay.ms":         "0",
		"group.consumer.min.heartbeat.interval.ms": "100",
		"group.consumer.min.session.timeout.ms":    "500",
	}
	maps.Copy(properties, groupSettings())
	return properties
}
