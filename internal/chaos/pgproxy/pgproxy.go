// Package pgproxy passes one client's Postgres connections through on loopback, and can cut them
// at an exact statement. It reads the wire protocol, so the client must not ask for TLS.
package pgproxy

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgproto3"
)

// Statement is one that the client has sent and the server has not yet seen.
// Its arguments are valid only during the call that it is passed to.
type Statement struct {
	SQL       string
	Arguments [][]byte
}

// Verdict is what becomes of a statement.
type Verdict int

// The verdicts.
const (
	Pass      Verdict = iota
	CutBefore         // the connection ends, and the server never sees the statement
	CutAfter          // the server runs the statement, and the connection ends in place of its reply
)

// Judge is asked about each statement of one connection, in order.
type Judge func(Statement) Verdict

// Proxy listens on a free loopback port.
type Proxy struct {
	listener net.Listener
	server   string
	newJudge func() Judge
}

// Start forwards to the server at host:port, with a new judge for each connection.
func Start(server string, newJudge func() Judge) (*Proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &Proxy{listener: listener, server: server, newJudge: newJudge}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(client)
		}
	}()
	return p, nil
}

// Addr returns the proxy's host:port.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// Close stops listening. Open connections end with their client or server.
func (p *Proxy) Close() error { return p.listener.Close() }

func (p *Proxy) serve(client net.Conn) {
	server, err := net.Dial("tcp", p.server)
	if err != nil {
		client.Close()
		return
	}
	l := &link{client: client, server: server, judge: p.newJudge(), prepared: map[string]string{}}
	cut := sync.OnceFunc(func() {
		client.Close()
		server.Close()
	})
	defer cut()
	go func() {
		defer cut()
		l.passReplies()
	}()
	_ = l.passRequests() // However it ends, both sides see a closed connection.
}

type link struct {
	client, server net.Conn
	judge          Judge
	// prepared maps statement names to their SQL.
	prepared  map[string]string
	dropReply atomic.Bool
}

const bufferSize = 64 << 10

func (l *link) passReplies() {
	buffer := make([]byte, bufferSize)
	for {
		n, err := l.server.Read(buffer)
		if err != nil || l.dropReply.Load() {
			return
		}
		if _, err := l.client.Write(buffer[:n]); err != nil {
			return
		}
	}
}

func (l *link) passRequests() error {
	in, out := bufio.NewReaderSize(l.client, bufferSize), bufio.NewWriterSize(l.server, bufferSize)
	var message []byte
	// Every message but the first starts with a byte for its type.
	for typeBytes := 0; ; typeBytes = 1 {
		header, err := in.Peek(typeBytes + 4)
		if err != nil {
			return err
		}
		size := typeBytes + int(binary.BigEndian.Uint32(header[typeBytes:]))
		if size < len(header) || size > 64<<20 {
			return errors.New("not a Postgres message")
		}
		message = append(message[:0], make([]byte, size)...)
		if _, err := io.ReadFull(in, message); err != nil {
			return err
		}
		if typeBytes > 0 {
			switch l.verdictOn(message[0], message[5:]) {
			case CutBefore:
				return nil
			case CutAfter:
				l.dropReply.Store(true)
			case Pass:
			}
		}
		if _, err = out.Write(message); err == nil && in.Buffered() == 0 {
			err = out.Flush()
		}
		if err != nil {
			return err
		}
	}
}

// verdictOn passes what it cannot read, for the server to refuse.
func (l *link) verdictOn(kind byte, body []byte) Verdict {
	switch kind {
	case 'Q':
		if query := new(pgproto3.Query); query.Decode(body) == nil {
			return l.judge(Statement{SQL: query.String})
		}
	case 'P':
		if parse := new(pgproto3.Parse); parse.Decode(body) == nil {
			l.prepared[parse.Name] = parse.Query
		}
	case 'B':
		if bind := new(pgproto3.Bind); bind.Decode(body) == nil {
			return l.judge(Statement{SQL: l.prepared[bind.PreparedStatement], Arguments: bind.Parameters})
		}
	}
	return Pass
}
