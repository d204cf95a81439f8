package settlement

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"example.com/onceward/worker"
)

// model is the rules at their plainest: one event at a time, in memory.
type model struct {
	holdsKeys      bool
	seen, held     map[string]bool
	paid           map[string]Movement
	refunded       map[string]int64
	balances       map[string]*big.Int
	ledger, parked []string
}

type modelEvent struct {
	id, eventType string
	Movement
}

func (m *model) take(e modelEvent) {
	if m.seen[e.id] {
		return
	}
	m.seen[e.id] = true
	payment, known := m.paid[e.PaymentID]
	isPayment := e.eventType == typePaid
	switch {
	case m.held[e.OrderID]:
		m.parked = append(m.parked, e.id+" held")
	case isPayment && !known:
		m.paid[e.PaymentID] = e.Movement
		m.enter(e, e.Amount)
	case isPayment && payment == e.Movement:
	case !known:
		m.parked = append(m.parked, e.id+" retrying")
	case !isPayment && e.MerchantID == payment.MerchantID && e.Currency == payment.Currency && e.Amount <= payment.Amount-m.refunded[e.PaymentID]:
		m.refunded[e.PaymentID] += e.Amount
		m.enter(e, -e.Amount)
	default:
		m.parked = append(m.parked, e.id+" dead")
		m.held[e.OrderID] = m.holdsKeys
	}
}

func (m *model) enter(e modelEvent, amount int64) {
	account := e.MerchantID + " " + e.Currency
	m.ledger = append(m.ledger, fmt.Sprint(e.id, " ", e.OrderID, " ", account, " ", amount))
	if m.balances[account] == nil {
		m.balances[account] = new(big.Int)
	}
	m.balances[account].Add(m.balances[account], big.NewInt(amount))
}

// randomEvents crowd onto few payments, with copies, contradictions and the largest amounts among them.
func randomEvents(random *rand.Rand, count int) []modelEvent {
	var events []modelEvent
	for i := range count {
		if i > 0 && random.IntN(8) == 0 {
			events = append(events, events[random.IntN(i)])
			continue
		}
		n := i/10 + random.IntN(6)
		e := modelEvent{fmt.Sprint("e", i), typePaid, order(n, []int64{100, 100, math.MaxInt64}[n%3])}
		e.MerchantID = fmt.Sprint("m", n%4)
		if random.IntN(5) < 3 {
			e.eventType, e.Amount = typeRefunded, e.Amount/4*random.Int64N(3)+random.Int64N(2)*24+1
		}
		switch random.IntN(40) {
		case 0:
			e.OrderID = fmt.Sprint("o", n+1)
		case 1:
			e.MerchantID = "stranger"
		case 2:
			e.Currency = "USD"
		case 3:
			e.Amount = 99
		}
		events = append(events, e)
	}
	return events
}

func TestBooksMatchTheModelAtAnyBatchSize(t *testing.T) {
	for seed := range uint64(4) {
		for _, batchSize := range []int{1, 7, 5000} {
			ordering := []worker.Ordering{worker.OrderStrict, worker.OrderNone}[seed%2]
			t.Run(fmt.Sprintf("seed %d batch %d", seed, batchSize), func(t *testing.T) {
				s := openShop(t, func(s *shop) { s.config.BatchSize, s.config.Ordering = batchSize, ordering })
				m := model{
					holdsKeys: ordering == worker.OrderStrict, seen: map[string]bool{}, held: map[string]bool{},
					paid: map[string]Movement{}, refunded: map[string]int64{}, balances: map[string]*big.Int{},
				}
				var values []string
				for _, e := range randomEvents(rand.New(rand.NewPCG(seed, 0)), 400) {
					m.take(e)
					values = append(values, line(e.id, e.eventType, e.Movement))
				}
				s.settle(values...)

				var wantPayments, wantBalances []string
				for id, p := range m.paid {
					wantPayments = append(wantPayments, fmt.Sprintf("%s %s %s %s %d %d", id, p.OrderID, p.MerchantID, p.Currency, p.Amount, m.refunded[id]))
				}
				for account, balance := range m.balances {
					wantBalances = append(wantBalances, account+" "+balance.String())
				}
				s.expect(ledger, m.ledger...)
				s.expect(parked, m.parked...)
				s.expect(payments, slices.Sorted(slices.Values(wantPayments))...)
				s.expect(balances, slices.Sorted(slices.Values(wantBalances))...)
				if faults := s.faults(s.db); faults != nil {
					t.Error(faults)
				}
			})
		}
	}
}
