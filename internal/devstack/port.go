package devstack

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"sync/atomic"
	"syscall"
)

const (
	loopback = "127.0.0.1"

	// Ports come from below the range that the kernel gives to outgoing
	// connections, so no client takes a stopped server's port before it is back.
	firstPort = 15000
	portCount = 17000
)

var (
	// portOrigin keeps processes apart; portsTried keeps one's servers apart.
	portOrigin = rand.Int64N(portCount)
	portsTried atomic.Int64
)

func address(port int) string { return net.JoinHostPort(loopback, strconv.Itoa(port)) }

// choosePort returns wanted if it is free, or any free port if wanted is 0.
func choosePort(wanted int) (int, error) {
	if wanted != 0 {
		return wanted, checkFree(wanted)
	}
	var err error
	for range 100 {
		port := int(firstPort + (portOrigin+portsTried.Add(1))%portCount)
		if err = checkFree(port); err == nil {
			return port, nil
		}
	}
	return 0, fmt.Errorf("found no free port: %w", err)
}

func checkFree(port int) error {
	// A child forked just now would keep the listener, and so the port, until it has started.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	listener, err := net.Listen("tcp", address(port))
	if err != nil {
		return fmt.Errorf("port %d is not available: %w", port, err)
	}
	return listener.Close()
}

// choosePorts returns a port for each broker, of which there is at least one:
// consecutive ports from first, or any free ones if first is 0.
func choosePorts(first, brokers int) ([]int, error) {
	if brokers < 0 {
		return nil, fmt.Errorf("cannot start %d brokers", brokers)
	}
	ports := make([]int, max(brokers, 1))
	for i := range ports {
		wanted := 0
		if first != 0 {
			wanted = first + i
		}
		var err error
		if ports[i], err = choosePort(wanted); err != nil {
			return nil, err
		}
	}
	return ports, nil
}
