-- +goose Up

-- Ids are opaque, so they compare as bytes: that is fast, and it is the order Go sorts them in.
-- Amounts are in minor units.

CREATE TABLE payments (
    payment_id  text COLLATE "C" PRIMARY KEY,
    order_id    text COLLATE "C" NOT NULL,
    merchant_id text COLLATE "C" NOT NULL,
    currency    text COLLATE "C" NOT NULL,
    amount      bigint NOT NULL CONSTRAINT amount_is_positive CHECK (amount > 0),
    refunded    bigint NOT NULL DEFAULT 0,
    CONSTRAINT refunds_within_payment CHECK (refunded BETWEEN 0 AND amount)
) WITH (fillfactor = 90); -- Room on the page lets a refund leave the index alone.

-- event_id has no unique index: an event applied twice must show in the books, not be hidden by them.
CREATE TABLE ledger_entries (
    -- Caching the sequence would let a key's later entry take a lower id on another connection.
    entry_id    bigint GENERATED ALWAYS AS IDENTITY (CACHE 1) PRIMARY KEY,
    event_id    text COLLATE "C" NOT NULL,
    order_id    text COLLATE "C" NOT NULL,
    merchant_id text COLLATE "C" NOT NULL,
    currency    text COLLATE "C" NOT NULL,
    amount      bigint NOT NULL CONSTRAINT entry_moves_money CHECK (amount <> 0),
    payment_id  text COLLATE "C",
    recorded_at timestamptz NOT NULL DEFAULT now()
);

-- +goose StatementBegin
CREATE FUNCTION refuse_ledger_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION 'ledger_entries is append-only'
        USING ERRCODE = 'restrict_violation', HINT = 'Correct an entry by adding another.';
END $$;
-- +goose StatementEnd

CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON ledger_entries
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_ledger_change();

CREATE TABLE merchant_balances (
    merchant_id text COLLATE "C" NOT NULL,
    currency    text COLLATE "C" NOT NULL,
    -- Wide enough for any sum of entries, so that one huge payment cannot fail the merchant's others.
    balance     numeric(38) NOT NULL,
    PRIMARY KEY (merchant_id, currency)
) WITH (fillfactor = 25); -- A batch may rewrite every row; the new versions must fit on their pages.
