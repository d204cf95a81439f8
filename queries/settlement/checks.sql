-- Like the queries below, this counts what breaks one rule and names an example.
-- name: WrongBalances :one
SELECT count(*) AS faults, coalesce(min(merchant_id), '')::text AS example
FROM (
    SELECT merchant_id FROM (
        SELECT merchant_id, currency, balance AS amount FROM merchant_balances
        UNION ALL
        SELECT merchant_id, currency, -amount::numeric FROM ledger_entries
    ) sides
    GROUP BY merchant_id, currency HAVING sum(amount) <> 0
) wrong;

-- name: RepeatedEvents :one
SELECT count(*) AS faults, coalesce(min(event_id), '')::text AS example
FROM (SELECT event_id FROM ledger_entries GROUP BY event_id HAVING count(*) > 1) repeated;

-- A payment's credits must add up to its amount, and its debits to refunded, which cannot be more.
-- name: WrongPayments :one
SELECT count(*) AS faults, coalesce(min(payment_id), '')::text AS example
FROM (
    SELECT payment_id FROM (
        SELECT payment_id, amount AS paid, refunded, refunded > amount AS excessive FROM payments
        UNION ALL
        SELECT payment_id, -greatest(amount, 0), least(amount, 0), false FROM ledger_entries WHERE payment_id IS NOT NULL
    ) sides
    GROUP BY payment_id HAVING sum(paid) <> 0 OR sum(refunded) <> 0 OR bool_or(excessive)
) wrong;
