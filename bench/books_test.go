package main

import (
	"context"
	"strings"
	"testing"

	"example.com/onceward/internal/devstack"
	"example.com/onceward/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestWrongBooksFailATrial(t *testing.T) {
	postgres, err := devstack.StartPostgres(t.Context(), devstack.PostgresOptions{
		NonDurable: true, Settings: map[string]string{"track_commit_timestamp": "on"},
	})
	if err != nil {
		t.Fatal(err)
	}
	a := &arena{binary: testenv.Build(t, "./cmd/onceward")}
	a.onClose(postgres.Close)
	defer a.close()
	if err := a.connect(t.Context(), postgres, testenv.Brokers(t)); err != nil {
		t.Fatal(err)
	}

	const entry = "INSERT INTO ledger_entries (event_id, order_id, payment_id, merchant_id, currency, amount) " +
		"SELECT event_id, order_id, payment_id, merchant_id, currency, "
	for cheat, want := range map[string]string{
		"DELETE FROM payments WHERE refunded > 0":            "the books hold",
		"UPDATE merchant_balances SET balance = balance + 1": "balances differ",
		entry + "amount + 1 FROM ledger_entries LIMIT 1":     "which it should not",
		entry + "amount FROM ledger_entries LIMIT 1":         "came twice",
	} {
		w := workload{name: "cheated", shape: plain(100), measure: func(tr *trial, ctx context.Context) (result, error) {
			if _, err := tr.drain(ctx); err != nil {
				t.Fatalf("the honest trial failed: %v", err)
			}
			if _, err := tr.db.Exec(ctx, cheat); err != nil {
				t.Fatal(err)
			}
			_, err := tr.checkBooks(ctx, true)
			return result{}, err
		}}
		if _, err := a.try(t.Context(), w, bareSQL("limit", 2, copyBatches), 0); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("after %s: got %v, want %q", cheat, err, want)
		}
	}
}
