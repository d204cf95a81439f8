package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

const limitBatch = 10_000

// copyBatches is the limit: sorted rows, encoded before the clock starts, copied in large batches. It reads
// nothing. The primary keys check for duplicates, and the constraints check the refunds.
func copyBatches(s *stream, steps []int32) []transaction {
	var transactions []transaction
	for batch := range slices.Chunk(steps, limitBatch) {
		events := make([]event, len(batch))
		for i, n := range batch {
			events[i] = s.event(n)
		}
		transactions = append(transactions, copyBatch(events))
	}
	return transactions
}

func copyBatch(events []event) transaction {
	claims, payments, entries := newCopyData(), newCopyData(), newCopyData()
	refunds, balances := map[string]int64{}, map[string]int64{}
	for _, e := range events {
		entries.row([]byte(e.id), []byte(e.orderID), []byte(e.merchantID), []byte(currency), bigint(e.amount), []byte(e.paymentID))
		balances[e.merchantID] += e.amount
		if e.amount < 0 {
			refunds[e.paymentID] -= e.amount
		}
	}
	now := bigint(time.Since(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)).Microseconds())
	slices.SortFunc(events, func(a, b event) int { return strings.Compare(a.id, b.id) })
	for i, e := range events {
		claims.row(bigint(int64(i)), now, []byte{0, 0, 0, 1}, []byte{0, 1}, e.content(), []byte(e.id), []byte(e.orderID), []byte(e.eventType()))
	}
	slices.SortFunc(events, func(a, b event) int { return strings.Compare(a.paymentID, b.paymentID) })
	for _, e := range events {
		if e.amount > 0 {
			payments.row([]byte(e.paymentID), []byte(e.orderID), []byte(e.merchantID), []byte(currency), bigint(e.amount), bigint(refunds[e.paymentID]))
			delete(refunds, e.paymentID)
		}
	}

	var rest pgx.Batch
	rest.Queue(`UPDATE payments p SET refunded = p.refunded + u.amount
		FROM unnest($1::text[], $2::bigint[]) u (id, amount) WHERE p.payment_id = u.id`, sortedColumns(refunds)...)
	rest.Queue(`INSERT INTO merchant_balances AS b (merchant_id, currency, balance)
		SELECT id, '`+currency+`', amount FROM unnest($1::text[], $2::bigint[]) u (id, amount)
		ON CONFLICT (merchant_id, currency) DO UPDATE SET balance = b.balance + excluded.balance`, sortedColumns(balances)...)
	rest.Queue("COMMIT")

	return func(ctx context.Context, conn *pgx.Conn) error {
		if _, err := conn.Exec(ctx, "BEGIN"); err != nil {
			return err
		}
		for _, table := range []struct {
			columns string
			data    copyData
		}{
			{"processed_events (source_offset, processed_at, partition_id, group_id, content, event_id, aggregate_id, event_type)", claims},
			{"payments (payment_id, order_id, merchant_id, currency, amount, refunded)", payments},
			{"ledger_entries (event_id, order_id, merchant_id, currency, amount, payment_id)", entries},
		} {
			if _, err := conn.PgConn().CopyFrom(ctx, bytes.NewReader(table.data), "COPY "+table.columns+" FROM STDIN (FORMAT binary)"); err != nil {
				return err
			}
		}
		return conn.SendBatch(ctx, &rest).Close()
	}
}

func sortedColumns(sums map[string]int64) []any {
	ids := slices.Sorted(maps.Keys(sums))
	amounts := make([]int64, len(ids))
	for i, id := range ids {
		amounts[i] = sums[id]
	}
	return []any{ids, amounts}
}

// copyData is COPY's binary format. pgx only encodes it while it sends.
type copyData []byte

func newCopyData() copyData { return copyData("PGCOPY\n\xff\r\n\x00\x00\x00\x00\x00\x00\x00\x00\x00") }

func (d *copyData) row(fields ...[]byte) {
	*d = binary.BigEndian.AppendUint16(*d, uint16(len(fields)))
	for _, field := range fields {
		*d = append(binary.BigEndian.AppendUint32(*d, uint32(len(field))), field...)
	}
}

func bigint(n int64) []byte { return binary.BigEndian.AppendUint64(nil, uint64(n)) }
