package devstack_test

import (
	"errors"
	"io"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/onceward/internal/devstack"
)

func TestRemovedNodeEndsItsIdleConnections(t *testing.T) {
	broker, err := devstack.StartBroker(devstack.BrokerOptions{Brokers: 2})
	if err != nil {
		t.Fatal(err)
	}
	defer broker.Close()
	first, _, _ := strings.Cut(broker.Addr(), ",")
	conn, err := net.Dial("tcp", first)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if err := errors.Join(broker.Cluster().RemoveNode(0), conn.SetDeadline(time.Now().Add(time.Minute))); err != nil {
		t.Fatal(err)
	}
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, io.EOF) && !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("got %v, want the connection to end", err)
	}
}
