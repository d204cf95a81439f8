package settlement

import (
	"fmt"

	"github.com/jackc/pgx/v5/pgtype"

	"example.com/onceward/worker"
)

// paymentState says how a payment in memory stands to its row.
type paymentState uint8

const (
	absent  paymentState = iota // neither stored nor paid in this batch
	created                     // paid in this batch, and to be inserted
	stored                      // as its row
	changed                     // refunded in this batch, and to be updated
)

// payment is a payment as the events decided so far leave it.
type payment struct {
	Movement
	refunded int64
	// place is where its row is stored.
	place pgtype.TID
	state paymentState
	// toRefund is set if the batch has a refund for it.
	toRefund bool
}

// settle applies one event to its payment and returns the signed amount of its ledger entry.
// Zero means no entry. An error leaves the payment as it was.
func (p *payment) settle(e *event) (int64, error) {
	if e.Type == typePaid {
		return p.pay(e.Payload)
	}
	return p.refund(e.Payload)
}

func (p *payment) pay(m Movement) (int64, error) {
	if p.state == absent {
		p.Movement, p.state = m, created
		return m.Amount, nil
	}
	switch {
	case m.OrderID != p.OrderID:
		return 0, p.differsIn(fieldOrderID)
	case m.Amount != p.Amount:
		return 0, p.differsIn(fieldAmount)
	}
	return 0, p.checkAccount(m)
}

func (p *payment) refund(m Movement) (int64, error) {
	if p.state == absent {
		return 0, worker.NotYet(fmt.Errorf("payment %q has not arrived", m.PaymentID))
	}
	if err := p.checkAccount(m); err != nil {
		return 0, err
	}
	if m.Amount > p.Amount-p.refunded {
		return 0, worker.Permanent(fmt.Errorf("the refund's amount is more than what is left of payment %q", m.PaymentID))
	}
	p.refunded += m.Amount
	if p.state == stored {
		p.state = changed
	}
	return -m.Amount, nil
}

func (p *payment) checkAccount(m Movement) error {
	switch {
	case m.MerchantID != p.MerchantID:
		return p.differsIn(fieldMerchantID)
	case m.Currency != p.Currency:
		return p.differsIn(fieldCurrency)
	}
	return nil
}

func (p *payment) differsIn(f field) error {
	return worker.Permanent(fmt.Errorf("payment %q was recorded with another %s", p.PaymentID, f))
}
