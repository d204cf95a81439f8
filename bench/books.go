package main

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/jackc/pgx/v5"
)

// entry is a row of the ledger, with the times of its transaction as Postgres recorded them.
type entry struct {
	step             int32
	begun, committed time.Time
}

// totals sum up the tables beside the ledger.
type totals struct{ Processed, Payments, Paid, Refunded int64 }

// checkBooks returns the ledger if each entry is an event of the stream, once and in its key's order, and
// the other tables agree with it. Unless the trial was cut short, no event may be missing.
func (t *trial) checkBooks(ctx context.Context, whole bool) ([]entry, error) {
	var (
		ledger       []entry
		row          event
		times        entry
		want         totals
		wantBalances = map[string]int64{}
		order        = t.keyOrder()
	)
	rows, _ := t.db.Query(ctx, `SELECT event_id, order_id, payment_id, merchant_id, amount, recorded_at, pg_xact_commit_timestamp(xmin)
		FROM ledger_entries WHERE currency = $1 ORDER BY entry_id`, currency)
	if _, err := pgx.ForEachRow(rows, []any{&row.id, &row.orderID, &row.paymentID, &row.merchantID, &row.amount, &times.begun, &times.committed}, func() error {
		n, known := t.stepOf(row.id)
		if !known || !t.steps[n].applies() || row != t.event(n) {
			return fmt.Errorf("the ledger holds %+v, which it should not", row)
		}
		ledger = append(ledger, entry{n, times.begun, times.committed})
		wantBalances[row.merchantID] += row.amount
		want.Processed++
		if row.amount > 0 {
			want.Payments, want.Paid = want.Payments+1, want.Paid+row.amount
		} else {
			want.Refunded -= row.amount
		}
		return order.arrive(n)
	}); err != nil {
		return nil, err
	}
	if entries, _ := t.outcomes(len(t.sent)); len(ledger) == 0 || (whole && len(ledger) != entries) {
		return nil, fmt.Errorf("the ledger holds %d of %d entries", len(ledger), entries)
	}

	// The ids of a workload's history have no partition.
	rows, _ = t.db.Query(ctx, `SELECT * FROM
		(SELECT count(processed_at) FROM processed_events WHERE partition_id IS NOT NULL) processed,
		(SELECT count(*), coalesce(sum(amount), 0), coalesce(sum(refunded), 0) FROM payments) payments`)
	got, err := pgx.CollectExactlyOneRow(rows, pgx.RowToStructByPos[totals])
	if err != nil {
		return nil, err
	}
	if got != want {
		return nil, fmt.Errorf("the books hold %+v, and the stream %+v", got, want)
	}

	balances := map[string]int64{}
	rows, _ = t.db.Query(ctx, "SELECT merchant_id, balance FROM merchant_balances")
	if _, err := pgx.ForEachRow(rows, []any{&row.merchantID, &row.amount}, func() error {
		balances[row.merchantID] += row.amount
		return nil
	}); err != nil {
		return nil, err
	}
	if !maps.Equal(balances, wantBalances) {
		return nil, fmt.Errorf("the %d balances differ from the stream's %d", len(balances), len(wantBalances))
	}
	return ledger, nil
}

// awaitEntries waits until the ledger holds that many entries. If the limit runs out first, counted from
// the first entry, it returns the moment of that.
func (t *trial) awaitEntries(ctx context.Context, entries int, limit time.Duration) (cutAt time.Time, err error) {
	var (
		before    int
		firstSeen time.Time
	)
	err = await(ctx, "the ledger", func() (last int, done bool, err error) {
		var connections, count int
		// Counting would take CPU from the contestant, so it waits until the highest id is high enough and still.
		err = t.db.QueryRow(ctx, `SELECT last, CASE WHEN last >= $1 AND last = $2 THEN (SELECT count(*) FROM ledger_entries) ELSE 0 END,
				(SELECT count(*) - 1 FROM pg_stat_activity WHERE datname = current_database() AND backend_type = 'client backend')
			FROM (SELECT coalesce(max(entry_id), 0) AS last FROM ledger_entries) ledger`, entries, before).Scan(&last, &count, &connections)
		before, t.connections = last, max(t.connections, connections)
		switch {
		case count >= entries:
			return last, true, err
		case last > 0 && firstSeen.IsZero():
			firstSeen = time.Now()
		case last > 0 && limit > 0 && time.Since(firstSeen) > limit:
			cutAt = time.Now()
			// A contestant that has just finished must not be charged for the time since.
			if err = t.db.QueryRow(ctx, "SELECT count(*) FROM ledger_entries").Scan(&count); count >= entries {
				cutAt = time.Time{}
			}
			return last, true, err
		}
		return last, false, err
	})
	return cutAt, err
}
