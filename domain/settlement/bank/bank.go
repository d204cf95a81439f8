// Package bank is a payout partner for the demo and for tests. It honours idempotency keys, and moves no money.
package bank

import (
	"net/http"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
)

// Request is one call that the bank received.
type Request struct {
	PayoutID   string `json:"payout_id"`
	MerchantID string `json:"merchant_id"`
	Amount     int64  `json:"amount"`
	Currency   string `json:"currency"`

	Header http.Header `json:"-"`
	// Attempt counts the calls with this idempotency key, from 1.
	Attempt int `json:"-"`
}

// LoseReply is a status that pays and then hangs up.
const LoseReply = -1

// Bank is an http.Handler.
type Bank struct {
	// Decide gives a call's HTTP status, and may set headers of the reply.
	Decide func(request Request, reply http.Header) int

	mu       sync.Mutex
	requests []Request
	attempts map[string]int
	paid     map[string]int64
}

func (b *Bank) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	request, key := Request{Header: r.Header}, r.Header.Get("Idempotency-Key")
	if err := json.UnmarshalRead(r.Body, &request); err != nil || key == "" || r.Method != http.MethodPost {
		http.Error(w, "expected a POST of JSON with an Idempotency-Key", http.StatusBadRequest)
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.attempts == nil {
		b.attempts, b.paid = map[string]int{}, map[string]int64{}
	}
	b.attempts[key]++
	request.Attempt = b.attempts[key]
	b.requests = append(b.requests, request)

	status := b.Decide(request, w.Header())
	if status == LoseReply || status/100 == 2 {
		b.paid[key] = request.Amount
	}
	if status == LoseReply {
		panic(http.ErrAbortHandler)
	}
	w.WriteHeader(status)
}

// Requests lists the calls so far.
func (b *Bank) Requests() []Request {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.requests)
}

// Paid sums what the bank has paid: once for each idempotency key.
func (b *Bank) Paid() (total int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, amount := range b.paid {
		total += amount
	}
	return total
}
