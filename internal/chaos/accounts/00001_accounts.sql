-- +goose Up

-- No index is unique, so an event that is applied twice shows as two rows.
CREATE TABLE chaos_entries (
    entry   bigint GENERATED ALWAYS AS IDENTITY,
    -- From the partner, or 0.
    receipt bigint NOT NULL,
    event   integer NOT NULL,
    account integer NOT NULL,
    amount  integer NOT NULL
);

CREATE TABLE chaos_balances (
    account integer PRIMARY KEY,
    balance bigint NOT NULL
) WITH (fillfactor = 50);

-- An event listed here no longer fails.
CREATE TABLE chaos_mended (event integer PRIMARY KEY);
