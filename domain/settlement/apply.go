package settlement

import (
	"context"

	"github.com/jackc/pgx/v5/pgtype"

	"example.com/onceward/domain/settlement/books"
	"example.com/onceward/worker"
)

// apply decides a batch in memory, event by event, and then writes the outcome in a few statements.
//
// Batches take their locks in one order, so that they do not deadlock: stored payments, new
// payments, balances, each sorted. Balances are the busiest rows, so they are held for the shortest time.
func (s *service) apply(ctx context.Context, tx *worker.Tx, batch *worker.Batch[Movement]) error {
	queries := books.New(tx)
	payments, err := s.loadPayments(ctx, queries, batch)
	if err != nil {
		return err
	}
	payouts, err := loadPayouts(ctx, queries, batch)
	if err != nil {
		return err
	}

	entries := make([]books.InsertEntriesParams, 0, batch.Len())
	causes := make([]*event, 0, batch.Len())
	for e := range batch.All() {
		m := &e.Payload
		var amount int64
		if isPayout(e.Type) {
			amount, err = s.payouts.settle(tx, payouts, e)
		} else {
			amount, err = payments.byID[m.PaymentID].settle(e)
		}
		if err != nil {
			e.Reject(err)
			continue
		}
		if amount == 0 {
			continue
		}
		payouts.follow(*m, amount)
		entry := books.InsertEntriesParams{
			EventID: e.ID, OrderID: m.OrderID, MerchantID: m.MerchantID, Currency: m.Currency, Amount: amount,
			PaymentID: pgtype.Text{String: m.PaymentID, Valid: m.PaymentID != ""},
		}
		entries, causes = append(entries, entry), append(causes, e)
		if err := s.announce(tx, e, entry); err != nil {
			return err
		}
	}

	if err := payments.save(ctx, queries); err != nil {
		return err
	}
	if err := payouts.save(ctx, queries); err != nil {
		return err
	}
	return post(ctx, queries, entries, causes)
}
