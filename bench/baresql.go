package main

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"
)

// bareSQL writes the same rows with one transaction of prepared statements per event, with no Kafka and no decoding.
type bareSQL struct {
	connections int
	// sample is the most events it drains. Its tables stay small, which is in its favour.
	sample int
}

func (b bareSQL) String() string {
	return fmt.Sprintf("bare SQL, tx per event, %d connections", b.connections)
}

func (b bareSQL) drain(ctx context.Context, t *trial) (result, error) {
	s := t.stream.first(b.sample)
	// A payment's events go through one connection, which keeps them in order.
	shares := make([][]event, b.connections)
	for n, st := range s.steps {
		share := &shares[int(st.payment)%b.connections]
		*share = append(*share, s.event(n))
	}
	conns := make([]*pgx.Conn, b.connections)
	for i := range conns {
		var err error
		if conns[i], err = pgx.Connect(ctx, t.databaseURL); err != nil {
			return result{}, err
		}
		defer conns[i].Close(ctx)
	}

	started := time.Now()
	var group errgroup.Group
	for i, conn := range conns {
		group.Go(func() error {
			for n, e := range shares[i] {
				if err := settleAlone(ctx, conn, n, e); err != nil {
					return err
				}
			}
			return nil
		})
	}
	err := group.Wait()
	return result{events: s.len(), score: float64(s.len()) / time.Since(started).Seconds()}, err
}

func (bareSQL) trickle(ctx context.Context, t *trial) (result, error) {
	return timeEach(t.stream, func(n int, e event) error { return settleAlone(ctx, t.db, n, e) })
}

func settleAlone(ctx context.Context, conn *pgx.Conn, offset int, e event) error {
	return pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		digest := xxh3.HashString128(e.id).Bytes()
		claimed, err := tx.Exec(ctx, `INSERT INTO processed_events
			(source_offset, processed_at, partition_id, group_id, content, event_id, aggregate_id, event_type)
			VALUES ($1, now(), 1, 1, $2, $3, $4, $5) ON CONFLICT DO NOTHING`, offset, digest[:], e.id, e.orderID, e.eventType())
		if err != nil || claimed.RowsAffected() == 0 {
			return err
		}
		if e.amount > 0 {
			_, err = tx.Exec(ctx, `INSERT INTO payments (payment_id, order_id, merchant_id, currency, amount)
				VALUES ($1, $2, $3, $4, $5)`, e.paymentID, e.orderID, e.merchantID, currency, e.amount)
		} else {
			_, err = tx.Exec(ctx, "UPDATE payments SET refunded = refunded - $2 WHERE payment_id = $1", e.paymentID, e.amount)
		}
		if err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, `INSERT INTO ledger_entries (event_id, order_id, merchant_id, currency, amount, payment_id)
			VALUES ($1, $2, $3, $4, $5, $6)`, e.id, e.orderID, e.merchantID, currency, e.amount, e.paymentID); err != nil {
			return err
		}
		_, err = tx.Exec(ctx, `INSERT INTO merchant_balances AS b (merchant_id, currency, balance) VALUES ($1, $2, $3::bigint)
			ON CONFLICT (merchant_id, currency) DO UPDATE SET balance = b.balance + excluded.balance`, e.merchantID, currency, e.amount)
		return err
	})
}
