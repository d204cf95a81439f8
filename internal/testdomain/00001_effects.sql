-- +goose Up

-- No index is unique, so an event that is applied twice shows as two rows.
CREATE TABLE effects (
    n        bigint GENERATED ALWAYS AS IDENTITY,
    event_id text NOT NULL,
    key      text NOT NULL,
    seq      bigint NOT NULL,
    amount   bigint NOT NULL
);

-- An event listed here no longer fails.
CREATE TABLE healed (event_id text PRIMARY KEY);

-- 'sql' is refused at once, and 'deferred' at COMMIT.
CREATE TABLE traps (
    kind     text NOT NULL CHECK (kind <> 'sql'),
    event_id text NOT NULL REFERENCES healed DEFERRABLE INITIALLY DEFERRED
);
