package devstack

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/magiconair/properties"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// KafkaOptions configures StartKafka. The zero value gives one broker on a
// free port.
type KafkaOptions struct {
	// Port is the first broker's loopback port, and further brokers take the
	// next ones; 0 picks free ports.
	Port int
	// Brokers is the number of nodes; 0 means 1. From 3 up, topics default to
	// three replicas, two of which must be in sync.
	Brokers int
	// Properties are further broker settings, and win over ours.
	Properties map[string]string
	// Certificates, if set, add a SASL_SSL and an SSL listener; see SecureAddrs.
	Certificates *Certificates
	// Configure, if set, edits each node's final settings: to add a
	// listener, say. The PLAINTEXT listener must stay.
	Configure func(node int, properties map[string]string)
}

// Kafka is a cluster of real Apache Kafka in KRaft mode, with its files in a
// temporary directory. Nodes are numbered from 0, and the number is the broker
// id. It creates no topic by itself. Its methods may be called concurrently.
type Kafka struct {
	workspace       *workspace
	java            string
	jars            string
	ports           []int
	controllerPorts []int
	// securePorts holds two ports for each node, or none.
	securePorts []int

	mu    sync.Mutex // guards nodes
	nodes []*process
}

// StartKafka starts a cluster and waits until it can host consumer groups. It
// needs Java 17 or later, and the first time Maven, to fetch Kafka's jars.
func StartKafka(ctx context.Context, options KafkaOptions) (*Kafka, error) {
	java, err := exec.LookPath("java")
	if err != nil {
		return nil, fmt.Errorf("start Kafka: install Java 17 or later: %w", err)
	}
	w, err := newWorkspace("kafka", "KILL", nil)
	if err != nil {
		return nil, fmt.Errorf("start Kafka: %w", err)
	}
	k := &Kafka{workspace: w, java: java}
	if err := k.create(ctx, options); err != nil {
		return nil, fmt.Errorf("start Kafka: %w", errors.Join(err, k.Close()))
	}
	return k, nil
}

func (k *Kafka) create(ctx context.Context, options KafkaOptions) (err error) {
	if k.ports, err = choosePorts(options.Port, options.Brokers); err != nil {
		return err
	}
	if k.controllerPorts, err = choosePorts(0, options.Brokers); err != nil {
		return err
	}
	if options.Certificates != nil {
		if k.securePorts, err = choosePorts(0, 2*len(k.ports)); err != nil {
			return err
		}
	}
	if k.jars, err = kafkaJars(ctx, k.workspace); err != nil {
		return err
	}

	clusterID := rand.Text()[:21] + "A" // 16 bytes in unpadded base64
	k.nodes = make([]*process, len(k.ports))
	all := make([]int, len(k.ports))
	for node := range all {
		all[node] = node
		if err := k.format(ctx, node, clusterID, options); err != nil {
			return err
		}
	}
	if err := k.Restart(ctx, all...); err != nil {
		return err
	}
	// The first search for a coordinator creates the offsets topic. Doing it
	// here spares the first consumer the wait.
	return k.awaitAnswer(ctx, 0, hasCoordinator)
}

func (k *Kafka) format(ctx context.Context, node int, clusterID string, options KafkaOptions) error {
	settings := k.nodeProperties(node)
	if options.Certificates != nil {
		k.secure(node, settings, options.Certificates)
	}
	maps.Copy(settings, options.Properties)
	if options.Configure != nil {
		options.Configure(node, settings)
	}
	file := properties.NewProperties()
	file.DisableExpansion = true
	for name, value := range settings {
		if _, _, err := file.Set(name, value); err != nil {
			return err
		}
	}
	var text strings.Builder
	if _, err := file.Write(&text, properties.ISO_8859_1); err != nil {
		return err
	}
	config := nodeFile(node, "properties")
	if err := k.workspace.writeFile(config, text.String()); err != nil {
		return err
	}
	return k.workspace.run(ctx, k.java, "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", k.Classpath(),
		"kafka.tools.StorageTool", "format", "--cluster-id", clusterID, "--config", config)
}

// Addr returns the value for bootstrap.servers.
func (k *Kafka) Addr() string {
	addresses := make([]string, len(k.ports))
	for node, port := range k.ports {
		addresses[node] = address(port)
	}
	return strings.Join(addresses, ",")
}

// Classpath returns the value for java -cp that runs Kafka's own tools, such
// as org.apache.kafka.tools.consumer.group.ConsumerGroupCommand.
func (k *Kafka) Classpath() string { return filepath.Join(k.jars, "*") }

// LogPath returns the file that holds a node's warnings and errors until Close.
func (k *Kafka) LogPath(node int) string { return k.workspace.path(nodeFile(node, "log")) }

// Kill ends a node with SIGKILL. Killing a dead node does nothing.
func (k *Kafka) Kill(node int) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if err := k.checkNodes(node); err != nil {
		return err
	}
	k.nodes[node].kill()
	return nil
}

// Restart starts nodes again on their ports and data, killing them first if
// they run, and waits until they have rejoined. That takes a majority of the
// nodes, so after killing most of them restart them in one call.
func (k *Kafka) Restart(ctx context.Context, nodes ...int) error {
	if err := k.launch(nodes); err != nil {
		return err
	}
	for _, node := range nodes {
		err := k.awaitAnswer(ctx, node, func(ctx context.Context, broker *kgo.Broker) error {
			return listsNodes(ctx, broker, nodes)
		})
		if err != nil {
			return fmt.Errorf("node %d: %w", node, err)
		}
	}
	return nil
}

func (k *Kafka) launch(nodes []int) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if err := k.checkNodes(nodes...); err != nil {
		return err
	}
	for _, node := range nodes {
		k.nodes[node].kill()
		server, err := k.workspace.start(nodeFile(node, "log"), k.java,
			"-Xms256m", "-Xmx768m", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-XX:+ExitOnOutOfMemoryError",
			"-Djava.io.tmpdir="+k.workspace.dir, "-Dlog4j2.level=WARN",
			"-cp", k.Classpath(), "kafka.Kafka", nodeFile(node, "properties"))
		if err != nil {
			return err
		}
		k.nodes[node] = server
	}
	return nil
}

// Close kills every node and removes its files. It may be repeated.
func (k *Kafka) Close() error {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, node := range k.nodes {
		node.kill()
	}
	return k.workspace.remove()
}

func (k *Kafka) checkNodes(nodes ...int) error {
	for _, node := range nodes {
		if node < 0 || node >= len(k.nodes) {
			return fmt.Errorf("there is no node %d: they run from 0 to %d", node, len(k.nodes)-1)
		}
	}
	return nil
}

func nodeFile(node int, extension string) string { return fmt.Sprintf("node-%d.%s", node, extension) }

// awaitAnswer repeats ask on one node until it passes.
func (k *Kafka) awaitAnswer(ctx context.Context, node int, ask func(context.Context, *kgo.Broker) error) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(address(k.ports[node])))
	if err != nil {
		return err
	}
	defer client.Close()
	k.mu.Lock()
	server := k.nodes[node]
	k.mu.Unlock()
	return server.await(ctx, func(ctx context.Context) error { return ask(ctx, client.SeedBrokers()[0]) })
}

func listsNodes(ctx context.Context, broker *kgo.Broker, nodes []int) error {
	metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, broker)
	if err != nil {
		return err
	}
	for _, node := range nodes {
		isNode := func(listed kmsg.MetadataResponseBroker) bool { return int(listed.NodeID) == node }
		if !slices.ContainsFunc(metadata.Brokers, isNode) {
			return fmt.Errorf("node %d has not joined", node)
		}
	}
	return nil
}

func hasCoordinator(ctx context.Context, broker *kgo.Broker) error {
	request := kmsg.NewPtrFindCoordinatorRequest()
	request.CoordinatorKeys = []string{"devstack"}
	response, err := request.RequestWith(ctx, broker)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(response.Coordinators[0].ErrorCode)
}
