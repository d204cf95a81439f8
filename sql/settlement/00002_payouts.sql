-- +goose Up

-- A payout's ledger entries have its id as their order_id, and no payment_id.
CREATE TABLE payouts (
    payout_id    text COLLATE "C" PRIMARY KEY,
    merchant_id  text COLLATE "C" NOT NULL,
    currency     text COLLATE "C" NOT NULL,
    amount       bigint NOT NULL CONSTRAINT amount_is_positive CHECK (amount > 0),
    status       text NOT NULL CONSTRAINT status_is_known CHECK (status IN ('pending', 'paid', 'failed')),
    requested_at timestamptz NOT NULL DEFAULT now(),
    closed_at    timestamptz
);
