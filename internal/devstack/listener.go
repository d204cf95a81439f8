package devstack

import (
	"context"
	"net"
	"time"
)

// hangUpListener ends its connections when it is closed, as the death of a broker would. A node that kfake
// has removed goes on answering those that it has, and tells them for ever that it leads nothing.
type hangUpListener struct {
	net.Listener
	open   context.Context
	hangUp context.CancelFunc
}

func listenAndHangUp(network, address string) (net.Listener, error) {
	listener, err := net.Listen(network, address)
	if err != nil {
		return nil, err
	}
	open, hangUp := context.WithCancel(context.Background())
	return hangUpListener{listener, open, hangUp}, nil
}

func (l hangUpListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	context.AfterFunc(l.open, func() { conn.Close() })
	return lingeringConn{conn}, nil
}

func (l hangUpListener) Close() error {
	defer l.hangUp()
	return l.Listener.Close()
}

// lingeringConn keeps the news of a hang-up from kfake until any rebalance is over. kfake starts a joining member's
// session only once it has handed over the reply, so one that hung up meanwhile would never expire, and its group
// would wait for it. Apache Kafka starts the session either way.
type lingeringConn struct{ net.Conn }

func (c lingeringConn) Read(into []byte) (int, error) {
	const linger = 30 * time.Second
	n, err := c.Conn.Read(into)
	if err != nil {
		c.Close()
		time.Sleep(linger)
	}
	return n, err
}

// Write never fails, or kfake would stop taking this connection's replies and wait for room. Read reports the fault.
func (c lingeringConn) Write(data []byte) (int, error) {
	_, _ = c.Conn.Write(data)
	return len(data), nil
}
