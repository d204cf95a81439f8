package devstack

import (
	"context"
	"net"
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
	if err == nil {
		context.AfterFunc(l.open, func() { conn.Close() })
	}
	return conn, err
}

func (l hangUpListener) Close() error {
	defer l.hangUp()
	return l.Listener.Close()
}
