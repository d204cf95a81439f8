-- name: Pay :execrows
INSERT INTO payments (payment_id, merchant_id, currency, amount, order_id) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING;

-- name: Refund :execrows
UPDATE payments SET refunded = refunded + @amount
WHERE payment_id = @payment_id AND merchant_id = @merchant_id AND currency = @currency AND amount - refunded >= @amount;

-- name: Payment :one
SELECT order_id, merchant_id, currency, amount FROM payments WHERE payment_id = $1;

-- name: Enter :exec
INSERT INTO ledger_entries (event_id, order_id, merchant_id, currency, amount, payment_id) VALUES ($1, $2, $3, $4, $5, @payment_id::text);

-- name: Credit :exec
INSERT INTO merchant_balances AS b (merchant_id, currency, balance) VALUES ($1, $2, @amount::bigint)
ON CONFLICT (merchant_id, currency) DO UPDATE SET balance = b.balance + excluded.balance;
