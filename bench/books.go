package main

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/jackc/pgx/v5"
)

// totals sum up the books.
type totals struct{ Processed, Entries, Net, Payments, Paid, Refunded int64 }

// expected works out the books from the generator's steps alone.
func (s stream) expected() (totals, map[string]int64) {
	sums := totals{Processed: int64(s.len()), Entries: int64(s.len())}
	balances := map[string]int64{}
	for _, st := range s.steps {
		amount := int64(st.amount)
		balances[merchantID(st.merchant)] += amount
		sums.Net += amount
		if amount > 0 {
			sums.Payments++
			sums.Paid += amount
		} else {
			sums.Refunded -= amount
		}
	}
	return sums, balances
}

// checkBooks fails unless the tables hold exactly the stream.
func checkBooks(ctx context.Context, db *pgx.Conn, s stream) error {
	want, wantBalances := s.expected()
	rows, _ := db.Query(ctx, `SELECT * FROM
		(SELECT count(processed_at) FROM processed_events) processed,
		(SELECT count(*), coalesce(sum(amount), 0) FROM ledger_entries) ledger,
		(SELECT count(*), coalesce(sum(amount), 0), coalesce(sum(refunded), 0) FROM payments) payments`)
	got, err := pgx.CollectExactlyOneRow(rows, pgx.RowToStructByPos[totals])
	if err != nil {
		return err
	}
	if got != want {
		return fmt.Errorf("the books hold %+v, and the stream %+v", got, want)
	}

	var (
		merchant string
		balance  int64
	)
	balances := map[string]int64{}
	rows, _ = db.Query(ctx, "SELECT merchant_id, balance FROM merchant_balances")
	if _, err := pgx.ForEachRow(rows, []any{&merchant, &balance}, func() error {
		balances[merchant] += balance
		return nil
	}); err != nil {
		return err
	}
	if !maps.Equal(balances, wantBalances) {
		return fmt.Errorf("the %d balances differ from the stream's %d", len(balances), len(wantBalances))
	}
	return nil
}

// patience is how long the ledger may stand still before a trial is given up.
const patience = time.Minute

// awaitEntries returns the moment at which the ledger was first seen to hold that many committed entries.
func awaitEntries(ctx context.Context, db *pgx.Conn, entries int, interval time.Duration) (time.Time, error) {
	// Counting is slow, so it waits until the highest id shows that the end may have come.
	const query = `SELECT last, CASE WHEN last >= $1 THEN (SELECT count(*) FROM ledger_entries) ELSE 0 END
		FROM (SELECT coalesce(max(entry_id), 0) AS last FROM ledger_entries) ledger`
	for before, moved := 0, time.Now(); ; time.Sleep(interval) {
		asked := time.Now()
		var last, count int
		if err := db.QueryRow(ctx, query, entries).Scan(&last, &count); err != nil {
			return asked, err
		}
		switch {
		case count >= entries:
			return asked, nil
		case last != before:
			before, moved = last, asked
		case asked.Sub(moved) > patience:
			return asked, fmt.Errorf("the ledger stood at entry %d of %d for %s", last, entries, patience)
		}
	}
}
