package main

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"

	"github.com/google/uuid"
)

const (
	merchants   = 1000
	refundShare = 0.2
	currency    = "EUR"
)

// stream is a seeded list of valid events. Ids are derived on demand, so a long one stays small.
type stream struct {
	seed  uint64
	steps []step
}

// step is a payment if its amount is positive, and a refund if it is negative.
type step struct{ payment, merchant, amount int32 }

// event is a step with its ids. Its amount is signed, as in the ledger.
type event struct {
	id, orderID, paymentID, merchantID string
	amount                             int64
}

// generate makes payments, each for an order of its own, and refunds that pick evenly among all earlier payments.
func generate(seed uint64, events int) stream {
	random := rand.New(rand.NewPCG(seed, 0))
	s := stream{seed: seed, steps: make([]step, 0, events)}
	var unrefunded []step
	for len(s.steps) < events {
		if len(unrefunded) > 0 && random.Float64() < refundShare {
			if p := &unrefunded[random.IntN(len(unrefunded))]; p.amount > 0 {
				refund := 1 + random.Int32N(p.amount)
				p.amount -= refund
				s.steps = append(s.steps, step{p.payment, p.merchant, -refund})
			}
			continue
		}
		p := step{int32(len(unrefunded)), random.Int32N(merchants), 100 + random.Int32N(50_000)}
		unrefunded, s.steps = append(unrefunded, p), append(s.steps, p)
	}
	return s
}

func (s stream) len() int { return len(s.steps) }

func (s stream) first(events int) stream { return stream{s.seed, s.steps[:min(events, s.len())]} }

func (s stream) event(n int) event {
	st := s.steps[n]
	return event{
		id: s.id('e', n), orderID: s.id('o', int(st.payment)), paymentID: s.id('p', int(st.payment)),
		merchantID: merchantID(st.merchant), amount: int64(st.amount),
	}
}

// id is a UUID with no order to it, the worst case for an index.
func (s stream) id(kind byte, n int) string {
	name := binary.AppendVarint(binary.AppendUvarint([]byte{kind}, s.seed), int64(n))
	return uuid.NewSHA1(uuid.Nil, name).String()
}

func merchantID(n int32) string { return fmt.Sprintf("merchant-%04d", n) }

func (e event) eventType() string {
	if e.amount < 0 {
		return "order.refunded"
	}
	return "order.paid"
}

func (e event) json() []byte {
	return fmt.Appendf(nil, `{"event_id":%q,"type":%q,"order_id":%q,"payment_id":%q,"merchant_id":%q,"amount":%d,"currency":%q}`,
		e.id, e.eventType(), e.orderID, e.paymentID, e.merchantID, max(e.amount, -e.amount), currency)
}
