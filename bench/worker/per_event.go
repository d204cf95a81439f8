package main

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"example.com/onceward/worker"
)

// applyOne keeps the settlement rules with the statements of peer A.
func applyOne(ctx context.Context, tx *worker.Tx, e *event) error {
	m, amount := e.Payload, e.Payload.Amount
	statement := `INSERT INTO payments (payment_id, merchant_id, currency, amount, order_id) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING`
	arguments := []any{m.PaymentID, m.MerchantID, m.Currency, m.Amount, m.OrderID}
	if isRefund(e) {
		statement = `UPDATE payments SET refunded = refunded + $4
			WHERE payment_id = $1 AND merchant_id = $2 AND currency = $3 AND amount - refunded >= $4`
		arguments, amount = arguments[:4], -amount
	}
	changed, err := tx.Exec(ctx, statement, arguments...)
	if err != nil {
		return err
	}
	if changed.RowsAffected() == 0 {
		return whyUnchanged(ctx, tx, e)
	}
	if _, err := tx.Exec(ctx, `INSERT INTO ledger_entries (event_id, order_id, merchant_id, currency, amount, payment_id)
		VALUES ($1, $2, $3, $4, $5, $6)`, e.ID, m.OrderID, m.MerchantID, m.Currency, amount, m.PaymentID); err != nil {
		return err
	}
	_, err = tx.Exec(ctx, `INSERT INTO merchant_balances AS b (merchant_id, currency, balance) VALUES ($1, $2, $3::bigint)
		ON CONFLICT (merchant_id, currency) DO UPDATE SET balance = b.balance + excluded.balance`, m.MerchantID, m.Currency, amount)
	return err
}

func isRefund(e *event) bool { return e.Type == "order.refunded" }

// whyUnchanged returns nil for a payment that is already recorded with the same facts.
func whyUnchanged(ctx context.Context, tx *worker.Tx, e *event) error {
	known := movement{PaymentID: e.Payload.PaymentID}
	err := tx.QueryRow(ctx, "SELECT order_id, merchant_id, currency, amount FROM payments WHERE payment_id = $1", known.PaymentID).
		Scan(&known.OrderID, &known.MerchantID, &known.Currency, &known.Amount)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return worker.NotYet(errors.New("the payment has not arrived"))
	case err != nil:
		return err
	case isRefund(e) || known != e.Payload:
		return worker.Permanent(errors.New("the event does not fit its payment"))
	}
	return nil
}
