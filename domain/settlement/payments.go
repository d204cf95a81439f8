package settlement

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgconn"

	"example.com/onceward/domain/settlement/books"
	"example.com/onceward/worker"
)

// paymentSet holds every payment that a batch names, whether or not it exists.
type paymentSet struct {
	byID   map[string]*payment
	sorted []*payment
	// newInARow counts the payments, across batches, since an order.paid met a stored one.
	newInARow *atomic.Int64
}

// A large batch in a stream long free of repeated payments does not look for the ones that it creates.
// The primary key catches a repeat, and the batch runs again.
const largeBatch, longRun = 256, 20_000

// loadPayments reads the batch's payments in one statement, and locks those that it may refund.
func (s *service) loadPayments(ctx context.Context, queries *books.Queries, batch *worker.Batch[Movement]) (paymentSet, error) {
	set := paymentSet{byID: make(map[string]*payment, batch.Len()), sorted: make([]*payment, 0, batch.Len()), newInARow: &s.newInARow}
	room := make([]payment, batch.Len())
	for e := range batch.All() {
		if isPayout(e.Type) {
			continue
		}
		p := set.byID[e.Payload.PaymentID]
		if p == nil {
			p = &room[len(set.sorted)]
			p.PaymentID = e.Payload.PaymentID
			set.byID[p.PaymentID], set.sorted = p, append(set.sorted, p)
		}
		p.toRefund = p.toRefund || e.Type == typeRefunded
	}
	worker.SortByID(set.sorted, func(p *payment) string { return p.PaymentID })

	likelyNew := s.newInARow.Add(int64(len(set.sorted))) > longRun && len(set.sorted) >= largeBatch
	var wanted books.FindPaymentsParams
	for _, p := range set.sorted {
		if p.toRefund {
			wanted.ToLock = append(wanted.ToLock, p.PaymentID)
		} else if !likelyNew {
			wanted.ToRead = append(wanted.ToRead, p.PaymentID)
		}
	}
	rows, err := queries.FindPayments(ctx, wanted)
	if err != nil {
		return paymentSet{}, fmt.Errorf("reading payments: %w", err)
	}
	for _, row := range rows {
		p := set.byID[row.PaymentID]
		p.OrderID, p.MerchantID, p.Currency, p.Amount = row.OrderID, row.MerchantID, row.Currency, row.Amount
		p.refunded, p.place, p.state = row.Refunded, row.Place, stored
		if !p.toRefund {
			s.newInARow.Store(0)
		}
	}
	return set, nil
}

// save writes each new or refunded payment once, however many events touched it.
func (set paymentSet) save(ctx context.Context, queries *books.Queries) error {
	inserts := make([]books.InsertPaymentsParams, 0, len(set.sorted))
	var updates books.SetRefundedParams
	for _, p := range set.sorted {
		switch p.state {
		case created:
			inserts = append(inserts, books.InsertPaymentsParams{
				PaymentID: p.PaymentID, OrderID: p.OrderID, MerchantID: p.MerchantID, Currency: p.Currency,
				Amount: p.Amount, Refunded: p.refunded,
			})
		case changed:
			updates.Places, updates.PaymentIds = append(updates.Places, p.place), append(updates.PaymentIds, p.PaymentID)
			updates.Refunded = append(updates.Refunded, p.refunded)
		case absent, stored:
		}
	}
	if len(updates.Places) > 0 {
		if err := queries.SetRefunded(ctx, updates); err != nil {
			return fmt.Errorf("recording refunds: %w", err)
		}
	}
	if len(inserts) == 0 {
		return nil
	}
	if _, err := queries.InsertPayments(ctx, inserts); err != nil {
		set.newInARow.Store(0)
		return contendedOn("payments_pkey", fmt.Errorf("recording payments: %w", err))
	}
	return nil
}

// contendedOn marks the error of a row that was stored already, unknown to the batch.
// The next run finds and compares it.
func contendedOn(primaryKey string, err error) error {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok && failure.ConstraintName == primaryKey {
		return worker.Contended(err)
	}
	return err
}
