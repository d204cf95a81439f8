package settlement

import (
	"context"
	"fmt"
	"math/big"
	"slices"

	"example.com/onceward/domain/settlement/books"
	"example.com/onceward/worker"
)

// payoutStatus is the column payouts.status.
type payoutStatus string

const (
	payoutPending payoutStatus = "pending"
	payoutPaid    payoutStatus = "paid"
	payoutFailed  payoutStatus = "failed"
)

type payout struct {
	Movement
	status payoutStatus
}

// payoutBook holds a batch's payouts, and its balances, as the events decided so far leave them.
type payoutBook struct {
	byID     map[string]*payout
	balances map[account]*big.Int
	created  []string
	closed   books.ClosePayoutsParams
}

// loadPayouts returns nil for a batch without payouts. A payout depends on its balance, so a batch that
// has one locks its balances now: all of them, or it would take the rest out of order.
func loadPayouts(ctx context.Context, queries *books.Queries, batch *worker.Batch[Movement]) (*payoutBook, error) {
	var ids []string
	for e := range batch.All() {
		if isPayout(e.Type) {
			ids = append(ids, e.Payload.OrderID)
		}
	}
	if len(ids) == 0 {
		return nil, nil
	}
	book := &payoutBook{byID: map[string]*payout{}, balances: map[account]*big.Int{}}
	rows, err := queries.LockPayouts(ctx, ids)
	if err != nil {
		return nil, fmt.Errorf("reading payouts: %w", err)
	}
	for _, row := range rows {
		facts := Movement{OrderID: row.PayoutID, MerchantID: row.MerchantID, Currency: row.Currency, Amount: row.Amount}
		book.byID[row.PayoutID] = &payout{facts, payoutStatus(row.Status)}
	}

	for e := range batch.All() {
		book.balances[e.Payload.account()] = new(big.Int)
	}
	var accounts books.LockBalancesParams
	for owner := range book.balances {
		accounts.MerchantIds, accounts.Currencies = append(accounts.MerchantIds, owner.merchantID), append(accounts.Currencies, owner.currency)
	}
	balances, err := queries.LockBalances(ctx, accounts)
	if err != nil {
		return nil, fmt.Errorf("reading balances: %w", err)
	}
	for _, row := range balances {
		if err := book.balances[account{row.MerchantID, row.Currency}].UnmarshalText([]byte(row.Balance)); err != nil {
			return nil, err
		}
	}
	return book, nil
}

// follow moves a balance by a ledger entry of the batch.
func (b *payoutBook) follow(m Movement, amount int64) {
	if b != nil {
		balance := b.balances[m.account()]
		balance.Add(balance, big.NewInt(amount))
	}
}

// reserve decides a request, and returns the signed amount of its ledger entry. Zero means no entry.
func (b *payoutBook) reserve(m Movement) (int64, error) {
	if known := b.byID[m.OrderID]; known != nil {
		return 0, known.check(m)
	}
	if b.balances[m.account()].Cmp(big.NewInt(m.Amount)) < 0 {
		return 0, worker.NotYet(fmt.Errorf("merchant %q has too little balance for payout %q", m.MerchantID, m.OrderID))
	}
	b.byID[m.OrderID], b.created = &payout{m, payoutPending}, append(b.created, m.OrderID)
	return -m.Amount, nil
}

// conclude books the partner's answer to an instruction, and returns the amount that comes back.
func (b *payoutBook) conclude(m Movement, answer payoutStatus) (int64, error) {
	p := b.byID[m.OrderID]
	if err := p.checkPending(m); err != nil {
		return 0, err
	}
	p.status = answer
	b.closed.PayoutIds, b.closed.Statuses = append(b.closed.PayoutIds, m.OrderID), append(b.closed.Statuses, string(answer))
	if answer == payoutFailed {
		return m.Amount, nil
	}
	return 0, nil
}

func (p *payout) check(m Movement) error {
	if p.Movement != m {
		return worker.Permanent(fmt.Errorf("payout %q was recorded with another merchant_id, amount or currency", m.OrderID))
	}
	return nil
}

// checkPending passes an instruction only if its payout, which may be nil, waits for it.
func (p *payout) checkPending(m Movement) error {
	if p == nil {
		// After a restore, the instruction can be read before its request.
		return worker.NotYet(fmt.Errorf("payout %q has not been requested", m.OrderID))
	}
	if err := p.check(m); err != nil || p.status == payoutPending {
		return err
	}
	return worker.Ignore
}

func (b *payoutBook) save(ctx context.Context, queries *books.Queries) error {
	if b == nil {
		return nil
	}
	var inserts []books.InsertPayoutsParams
	for _, id := range slices.Sorted(slices.Values(b.created)) {
		p := b.byID[id]
		inserts = append(inserts, books.InsertPayoutsParams{
			PayoutID: id, MerchantID: p.MerchantID, Currency: p.Currency, Amount: p.Amount, Status: string(p.status),
		})
	}
	if len(inserts) > 0 {
		if _, err := queries.InsertPayouts(ctx, inserts); err != nil {
			return contendedOn("payouts_pkey", fmt.Errorf("recording payouts: %w", err))
		}
	}
	if len(b.closed.PayoutIds) > 0 {
		if err := queries.ClosePayouts(ctx, b.closed); err != nil {
			return fmt.Errorf("closing payouts: %w", err)
		}
	}
	return nil
}
