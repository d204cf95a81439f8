package main

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"example.com/onceward/bench/worker/rows"
	"example.com/onceward/worker"
)

// applyOne keeps the settlement rules with the statements of peer A.
func applyOne(ctx context.Context, tx *worker.Tx, e *event) (err error) {
	q, m, amount := rows.New(tx), e.Payload, e.Payload.Amount
	var changed int64
	if isRefund(e) {
		changed, err = q.Refund(ctx, rows.RefundParams{PaymentID: m.PaymentID, MerchantID: m.MerchantID, Currency: m.Currency, Amount: amount})
		amount = -amount
	} else {
		changed, err = q.Pay(ctx, rows.PayParams{PaymentID: m.PaymentID, MerchantID: m.MerchantID, Currency: m.Currency, Amount: amount, OrderID: m.OrderID})
	}
	if err != nil {
		return err
	}
	if changed == 0 {
		return whyUnchanged(ctx, q, e)
	}
	err = q.Enter(ctx, rows.EnterParams{
		EventID: e.ID, OrderID: m.OrderID, MerchantID: m.MerchantID, Currency: m.Currency, Amount: amount, PaymentID: m.PaymentID,
	})
	if err != nil {
		return err
	}
	return q.Credit(ctx, rows.CreditParams{MerchantID: m.MerchantID, Currency: m.Currency, Amount: amount})
}

func isRefund(e *event) bool { return e.Type == "order.refunded" }

// whyUnchanged returns nil for a payment that is already recorded with the same facts.
func whyUnchanged(ctx context.Context, q *rows.Queries, e *event) error {
	m := e.Payload
	known, err := q.Payment(ctx, m.PaymentID)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return worker.NotYet(errors.New("the payment has not arrived"))
	case err != nil:
		return err
	case isRefund(e) || known != rows.PaymentRow{OrderID: m.OrderID, MerchantID: m.MerchantID, Currency: m.Currency, Amount: m.Amount}:
		return worker.Permanent(errors.New("the event does not fit its payment"))
	}
	return nil
}
