package settlement

import (
	"context"
	"fmt"

	"example.com/onceward/domain/settlement/books"
	"example.com/onceward/worker"
)

func checks(ctx context.Context, db worker.DB) ([]worker.Check, error) {
	queries := books.New(db)
	balances, err := queries.WrongBalances(ctx)
	if err != nil {
		return nil, fmt.Errorf("checking balances: %w", err)
	}
	events, err := queries.RepeatedEvents(ctx)
	if err != nil {
		return nil, fmt.Errorf("checking ledger entries: %w", err)
	}
	payments, err := queries.WrongPayments(ctx)
	if err != nil {
		return nil, fmt.Errorf("checking payments: %w", err)
	}
	payouts, err := queries.WrongPayouts(ctx)
	if err != nil {
		return nil, fmt.Errorf("checking payouts: %w", err)
	}
	return []worker.Check{
		check("balances equal their entries", "merchant", balances.Faults, balances.Example),
		check("no event has two entries", "event", events.Faults, events.Example),
		check("refunds are within payments, and both equal their entries", "payment", payments.Faults, payments.Example),
		check("payouts equal their entries", "payout", payouts.Faults, payouts.Example),
	}, nil
}

func check(name, subject string, faults int64, example string) worker.Check {
	if faults == 0 {
		return worker.Check{Name: name}
	}
	return worker.Check{Name: name, Fault: fmt.Sprintf("%d wrong, such as %s %q", faults, subject, example)}
}
