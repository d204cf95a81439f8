package chaos

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"

	"example.com/onceward/internal/chaos/check"
)

// partner issues one receipt for each idempotency key, and notes every request for the checker.
type partner struct {
	server *httptest.Server

	mu       sync.Mutex
	receipts map[string]int64
	requests []check.Call
	mood     mood
	// spoiled counts the requests that a mood has affected.
	spoiled int
}

type mood int

const (
	healthy       mood = iota
	down               // turns requests away
	losingReplies      // acts on requests, then drops the connection
)

func startPartner() *partner {
	p := &partner{receipts: map[string]int64{}}
	p.server = httptest.NewServer(p)
	return p
}

func (p *partner) url() string { return p.server.URL }

func (p *partner) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, request.Body, 1024))
	if err != nil {
		http.Error(w, "unreadable request", http.StatusBadRequest)
		return
	}
	switch receipt, mood := p.take(request.Header.Get("Idempotency-Key"), body); mood {
	case down:
		http.Error(w, "down", http.StatusServiceUnavailable)
	case losingReplies:
		panic(http.ErrAbortHandler)
	case healthy:
		fmt.Fprint(w, receipt)
	}
}

func (p *partner) take(key string, body []byte) (receipt int64, _ mood) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.mood != healthy {
		p.spoiled++
	}
	if p.mood != down {
		if p.receipts[key] == 0 {
			p.receipts[key] = int64(len(p.receipts) + 1)
		}
		receipt = p.receipts[key]
	}
	p.requests = append(p.requests, check.Call{Key: key, Body: body, Receipt: receipt})
	return receipt, p.mood
}

// setMood returns how many requests the last mood affected.
func (p *partner) setMood(next mood) (spoiled int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	spoiled, p.spoiled, p.mood = p.spoiled, 0, next
	return spoiled
}

func (p *partner) calls() []check.Call {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.requests)
}
