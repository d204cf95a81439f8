-- +goose Up

CREATE TABLE wallet_balances (
    wallet_id text PRIMARY KEY,
    balance   bigint NOT NULL
);
