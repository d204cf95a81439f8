package settlement

import (
	"context"
	"fmt"

	"github.com/go-json-experiment/json"

	"example.com/onceward/domain/settlement/books"
	"example.com/onceward/worker"
)

// post appends entries to the ledger, in order, and moves the balances by them. Each entry has its cause.
func post(ctx context.Context, queries *books.Queries, entries []books.InsertEntriesParams, causes []*event) error {
	if len(entries) == 0 {
		return nil
	}
	if _, err := queries.InsertEntries(ctx, entries); err != nil {
		if row, known := worker.RefusedRow(err); known {
			err = causes[row].Blame(err)
		}
		return fmt.Errorf("writing ledger entries: %w", err)
	}
	if err := queries.AddToBalances(ctx, sumByAccount(entries)); err != nil {
		return fmt.Errorf("moving balances: %w", err)
	}
	return nil
}

// sumByAccount gives one sum per merchant and currency. Where a sum would not fit 64 bits it starts
// another, and leaves it to Postgres to add the two.
func sumByAccount(entries []books.InsertEntriesParams) books.AddToBalancesParams {
	var sums books.AddToBalancesParams
	open := map[account]int{}
	for _, entry := range entries {
		owner := account{entry.MerchantID, entry.Currency}
		if i, ok := open[owner]; ok {
			sum := sums.Amounts[i] + entry.Amount
			if wrapped := (sum > sums.Amounts[i]) != (entry.Amount > 0); !wrapped {
				sums.Amounts[i] = sum
				continue
			}
		}
		open[owner] = len(sums.Amounts)
		sums.MerchantIds = append(sums.MerchantIds, entry.MerchantID)
		sums.Currencies = append(sums.Currencies, entry.Currency)
		sums.Amounts = append(sums.Amounts, entry.Amount)
	}
	return sums
}

// recorded is the value of a settlement.recorded record: the ledger entry, less what a restore could change.
type recorded struct {
	Type       string `json:"type"`
	EventID    string `json:"event_id"`
	OrderID    string `json:"order_id"`
	PaymentID  string `json:"payment_id,omitempty"`
	MerchantID string `json:"merchant_id"`
	Amount     int64  `json:"amount"`
	Currency   string `json:"currency"`
}

// announce publishes an entry to the settlement topic, if there is one.
func (s *service) announce(tx *worker.Tx, cause worker.Cause, entry books.InsertEntriesParams) error {
	if s.topic == "" {
		return nil
	}
	value, err := json.Marshal(recorded{
		Type: "settlement.recorded", EventID: entry.EventID, OrderID: entry.OrderID, PaymentID: entry.PaymentID.String,
		MerchantID: entry.MerchantID, Amount: entry.Amount, Currency: entry.Currency,
	})
	if err != nil {
		return fmt.Errorf("encoding settlement.recorded: %w", err)
	}
	tx.Emit(cause, worker.Message{Topic: s.topic, Key: []byte(entry.OrderID), Value: value})
	return nil
}
