package main

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// serve runs an HTTP server on loopback until the trial ends, and returns its URL.
func (t *trial) serve(handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.onClose(func() error { server.Close(); return nil })
	return server.URL
}

// partner answers each call after a delay. It fails the trial if a key's calls overlap or come out of order.
func (t *trial) partner() http.HandlerFunc {
	var mu sync.Mutex
	answered := t.keyOrder()
	return func(w http.ResponseWriter, r *http.Request) {
		n, known := t.stepOf(strings.TrimPrefix(r.URL.Path, "/"))
		if !known {
			http.NotFound(w, r)
			return
		}
		mu.Lock()
		err := answered.admits(n)
		mu.Unlock()
		if err != nil {
			t.fail(err)
		}
		time.Sleep(t.workload.call)
		mu.Lock()
		defer mu.Unlock()
		answered.seen[n] = true
	}
}

// spanReceiver takes OTLP over HTTP. An empty body is the protocol's answer for success.
func spanReceiver(received *atomic.Bool) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if size, _ := io.Copy(io.Discard, r.Body); size > 0 && r.URL.Path == "/v1/traces" {
			received.Store(true)
		}
		w.Header().Set("Content-Type", "application/x-protobuf")
	}
}

// startDelayProxy forwards connections to a server, and holds back what the server sends.
func startDelayProxy(server string, delay time.Duration) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go forward(client, server, delay)
		}
	}()
	return listener, nil
}

// forward ends when either side does. A client that is cut off reports that itself.
func forward(client net.Conn, address string, delay time.Duration) {
	defer client.Close()
	server, err := new(net.Dialer).DialContext(context.Background(), "tcp", address)
	if err != nil {
		return
	}
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, client)
	}()

	// Replies queue, so that the delay does not also limit the bandwidth.
	type reply struct {
		data []byte
		due  time.Time
	}
	replies := make(chan reply, 4096)
	go func() {
		defer close(replies)
		for buffer := make([]byte, 256<<10); ; {
			n, err := server.Read(buffer)
			if err != nil {
				return
			}
			replies <- reply{bytes.Clone(buffer[:n]), time.Now().Add(delay)}
		}
	}()
	for r := range replies {
		// Go's own timers round up to a whole millisecond.
		for wait := time.Until(r.due); wait > 0; wait = time.Until(r.due) {
			_ = syscall.Nanosleep(new(syscall.NsecToTimespec(wait.Nanoseconds())), nil)
		}
		_, _ = client.Write(r.data)
	}
}
