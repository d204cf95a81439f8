-- name: FindPayout :one
SELECT merchant_id, currency, amount, status FROM payouts WHERE payout_id = $1;

-- name: LockPayouts :many
SELECT payout_id, merchant_id, currency, amount, status FROM payouts
WHERE payout_id = ANY(@payout_ids::text[]) ORDER BY payout_id FOR NO KEY UPDATE;

-- name: LockBalances :many
SELECT merchant_id, currency, balance::text FROM merchant_balances
WHERE (merchant_id, currency) IN (SELECT unnest(@merchant_ids::text[]), unnest(@currencies::text[]))
ORDER BY merchant_id, currency FOR NO KEY UPDATE;

-- name: InsertPayouts :copyfrom
INSERT INTO payouts (payout_id, merchant_id, currency, amount, status) VALUES ($1, $2, $3, $4, $5);

-- name: ClosePayouts :exec
UPDATE payouts p SET status = u.status, closed_at = now()
FROM (SELECT unnest(@payout_ids::text[]) AS payout_id, unnest(@statuses::text[]) AS status) u
WHERE p.payout_id = u.payout_id;

-- A payout's entries must take its amount, unless it failed and the money came back.
-- name: WrongPayouts :one
SELECT count(*) AS faults, coalesce(min(payout_id), '')::text AS example
FROM (
    SELECT p.payout_id FROM payouts p LEFT JOIN ledger_entries e ON e.order_id = p.payout_id AND e.payment_id IS NULL
    GROUP BY p.payout_id HAVING coalesce(sum(e.amount), 0) <> CASE WHEN p.status = 'failed' THEN 0 ELSE -p.amount END
) wrong;
