package chaos

import (
	"context"
	"errors"
	"net/netip"

	"example.com/onceward/internal/devstack"
)

const brokerCount = 3

// stack is the servers of a run, all on loopback.
type stack struct {
	postgres    *devstack.Postgres
	databaseURL string
	brokers     cluster
	partner     *partner
}

// cluster is brokers that can be lost one at a time.
type cluster interface {
	Addr() string
	Kill(node int) error
	Restart(ctx context.Context, nodes ...int) error
	Close() error
}

func startStack(ctx context.Context, realKafka bool) (*stack, error) {
	// A crash here ends the processes and not the machine, so commits are as safe without fsync.
	// Frequent checkpoints keep recovery short.
	postgres, err := devstack.StartPostgres(ctx, devstack.PostgresOptions{NonDurable: true, Settings: map[string]string{
		"max_connections": "400", "shared_buffers": "256MB", "checkpoint_timeout": "30s",
	}})
	if err != nil {
		return nil, err
	}
	s := &stack{postgres: postgres, databaseURL: postgres.URL("postgres")}
	if realKafka {
		s.brokers, err = devstack.StartKafka(ctx, devstack.KafkaOptions{Brokers: brokerCount})
	} else {
		s.brokers, err = startInProcess()
	}
	if err != nil {
		return nil, errors.Join(err, postgres.Close())
	}
	s.partner = startPartner()
	return s, nil
}

func (s *stack) close() error {
	s.partner.server.Close()
	return errors.Join(s.brokers.Close(), s.postgres.Close())
}

// inProcess is a cluster whose nodes share one log. Losing a node ends its connections and moves
// leaders and coordinators, but there is no replication to go wrong.
type inProcess struct {
	*devstack.Broker
	addr  string
	ports []int
}

func startInProcess() (*inProcess, error) {
	broker, err := devstack.StartBroker(devstack.BrokerOptions{Brokers: brokerCount})
	if err != nil {
		return nil, err
	}
	c, fake := &inProcess{Broker: broker, addr: broker.Addr()}, broker.Cluster()
	for _, address := range fake.ListenAddrs() {
		c.ports = append(c.ports, int(netip.MustParseAddrPort(address).Port()))
	}
	return c, nil
}

func (c *inProcess) Addr() string { return c.addr }

func (c *inProcess) Kill(node int) error {
	return c.Cluster().RemoveNode(int32(node))
}

func (c *inProcess) Restart(_ context.Context, nodes ...int) error {
	for _, node := range nodes {
		if _, _, err := c.Cluster().AddNode(int32(node), c.ports[node]); err != nil {
			return err
		}
	}
	return nil
}

func (c *inProcess) Close() error {
	c.Broker.Close()
	return nil
}
