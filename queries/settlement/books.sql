-- Only refunded ever changes, so a payment needs a lock only if it is to be refunded.
-- name: FindPayments :many
WITH locked AS (
    SELECT ctid::tid AS place, payment_id, order_id, merchant_id, currency, amount, refunded FROM payments
    WHERE payment_id = ANY(@to_lock::text[]) ORDER BY payment_id FOR NO KEY UPDATE
)
SELECT place, payment_id, order_id, merchant_id, currency, amount, refunded FROM locked
UNION ALL
SELECT ctid::tid, payment_id, order_id, merchant_id, currency, amount, refunded FROM payments
WHERE payment_id = ANY(@to_read::text[]);

-- name: InsertPayments :copyfrom
INSERT INTO payments (payment_id, order_id, merchant_id, currency, amount, refunded) VALUES ($1, $2, $3, $4, $5, $6);

-- A locked row stays in its place, which saves a second look-up.
-- name: SetRefunded :exec
UPDATE payments p SET refunded = u.refunded
FROM (SELECT unnest(@places::tid[]) AS place, unnest(@payment_ids::text[]) AS payment_id, unnest(@refunded::bigint[]) AS refunded) u
WHERE p.ctid = u.place AND p.payment_id = u.payment_id;

-- name: InsertEntries :copyfrom
INSERT INTO ledger_entries (event_id, order_id, merchant_id, currency, amount, payment_id) VALUES ($1, $2, $3, $4, $5, $6);

-- Locks the balances in sorted order, so that two batches cannot deadlock.
-- name: AddToBalances :exec
INSERT INTO merchant_balances AS b (merchant_id, currency, balance)
SELECT u.merchant_id, u.currency, sum(u.amount)
FROM (
    SELECT unnest(@merchant_ids::text[]) COLLATE "C" AS merchant_id, unnest(@currencies::text[]) COLLATE "C" AS currency,
           unnest(@amounts::bigint[]) AS amount
) u
GROUP BY u.merchant_id, u.currency
ORDER BY u.merchant_id, u.currency
ON CONFLICT (merchant_id, currency) DO UPDATE SET balance = b.balance + excluded.balance;
