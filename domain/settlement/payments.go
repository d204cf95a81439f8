package settlement

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"example.com/onceward/domain/settlement/books"
	"example.com/onceward/worker"
)

// paymentSet holds every payment that a batch names, whether or not it exists.
type paymentSet struct {
	byID   map[string]*payment
	sorted []*payment
}

// loadPayments reads the batch's payments in one statement, and locks those that it may refund.
func loadPayments(ctx context.Context, queries *books.Queries, batch *worker.Batch[Movement]) (paymentSet, error) {
	set := paymentSet{byID: make(map[string]*payment, batch.Len()), sorted: make([]*payment, 0, batch.Len())}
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
	slices.SortFunc(set.sorted, func(a, b *payment) int { return strings.Compare(a.PaymentID, b.PaymentID) })

	wanted := books.FindPaymentsParams{ToRead: make([]string, 0, len(set.sorted))}
	for _, p := range set.sorted {
		if p.toRefund {
			wanted.ToLock = append(wanted.ToLock, p.PaymentID)
		} else {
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
		p.refunded, p.state = row.Refunded, stored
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
			updates.PaymentIds, updates.Refunded = append(updates.PaymentIds, p.PaymentID), append(updates.Refunded, p.refunded)
		case absent, stored:
		}
	}
	if len(updates.PaymentIds) > 0 {
		if err := queries.SetRefunded(ctx, updates); err != nil {
			return fmt.Errorf("recording refunds: %w", err)
		}
	}
	if len(inserts) == 0 {
		return nil
	}
	if _, err := queries.InsertPayments(ctx, inserts); err != nil {
		return contendedOn("payments_pkey", fmt.Errorf("recording payments: %w", err))
	}
	return nil
}

// contendedOn marks the error of a row that another partition has stored since it was looked for.
// The next run finds and compares it.
func contendedOn(primaryKey string, err error) error {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok && failure.ConstraintName == primaryKey {
		return worker.Contended(err)
	}
	return err
}
