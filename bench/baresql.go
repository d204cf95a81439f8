package main

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"
)

// transaction writes some events. Whatever it can work out beforehand, it has.
type transaction func(ctx context.Context, conn *pgx.Conn) error

// bareSQL writes the same rows with no Kafka and no decoding. plan turns one connection's events into transactions.
func bareSQL(name string, connections int, plan func(s *stream, steps []int32) []transaction) contestant {
	return contestant{name: name, start: func(ctx context.Context, t *trial) (running, error) {
		// A key's events go through one connection, which keeps them in order.
		shares := make([][]int32, connections)
		for _, n := range t.sent {
			share := &shares[int(t.steps[n].order)%connections]
			*share = append(*share, n)
		}
		plans := map[*pgx.Conn][]transaction{}
		for _, share := range shares {
			conn, err := pgx.Connect(ctx, t.databaseURL+"&enable_seqscan=off&jit=off")
			if err != nil {
				return running{}, err
			}
			t.onClose(func() error { return conn.Close(context.WithoutCancel(ctx)) })
			plans[conn] = plan(t.stream, share)
		}

		wanted, stop := context.WithCancel(ctx)
		var group errgroup.Group
		for conn, transactions := range plans {
			group.Go(func() error {
				for i := 0; i < len(transactions) && wanted.Err() == nil; i++ {
					if err := transactions[i](ctx, conn); err != nil {
						t.fail(err)
						return err
					}
				}
				return nil
			})
		}
		return running{stop: func() error { stop(); return group.Wait() }}, nil
	}}
}

func (e event) content() []byte {
	digest := xxh3.HashString128(e.id).Bytes()
	return digest[:]
}

// transactionPerEvent is BEGIN, four prepared statements and COMMIT.
func transactionPerEvent(s *stream, steps []int32) []transaction {
	transactions := make([]transaction, len(steps))
	for i, n := range steps {
		transactions[i] = func(ctx context.Context, conn *pgx.Conn) error {
			return pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error { return settleAlone(ctx, tx, i, s.event(n)) })
		}
	}
	return transactions
}

func settleAlone(ctx context.Context, tx pgx.Tx, offset int, e event) error {
	claimed, err := tx.Exec(ctx, `INSERT INTO processed_events
		(source_offset, processed_at, partition_id, group_id, content, event_id, aggregate_id, event_type)
		VALUES ($1, now(), 1, 1, $2, $3, $4, $5) ON CONFLICT DO NOTHING`, offset, e.content(), e.id, e.orderID, e.eventType())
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
}
