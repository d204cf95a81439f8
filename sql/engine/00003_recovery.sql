-- +goose Up

-- Each of these indexes is partial, so an event that passes, or merely waits for a partner, writes to none.
-- The first also holds all that the summary reads, in a tenth of the table's size.
CREATE INDEX onceward_inbox_dead_cause ON onceward_inbox (cause, id) INCLUDE (parked_at, failed_at, amount, group_id, currency)
    WHERE state = 'dead';
CREATE INDEX onceward_inbox_dead_class ON onceward_inbox (error_class, id) WHERE state = 'dead';
CREATE INDEX onceward_inbox_dead_type ON onceward_inbox (event_type, id) WHERE state = 'dead';
CREATE INDEX onceward_inbox_dead_time ON onceward_inbox (failed_at) WHERE state = 'dead';
CREATE INDEX onceward_inbox_edit_pending ON onceward_inbox (group_id, id) WHERE edit_pending;
-- Rows in line are found by key through onceward_inbox_line, and claimed ones by id through processed_events.
CREATE INDEX onceward_inbox_loose_key ON onceward_inbox (key_hash) WHERE NOT in_line AND key_hash IS NOT NULL;
CREATE INDEX onceward_inbox_unclaimed ON onceward_inbox (event_id) WHERE NOT claimed;
-- A held row is always in line. Saying so keeps the engine's updates by id from being planned on this index.
CREATE INDEX onceward_inbox_held ON onceward_inbox (partition_id, key_hash) WHERE state = 'held' AND in_line;

-- The one definition of what a filter matches. Postgres inlines it and drops the fields that f lacks.
-- +goose StatementBegin
CREATE FUNCTION onceward_matches(i onceward_inbox, partitions integer[], f jsonb) RETURNS boolean
LANGUAGE sql STABLE PARALLEL SAFE AS $$
SELECT i.group_id = (f->>'group')::smallint
   AND CASE f->>'scope' WHEN 'retrying' THEN i.state = 'retrying' WHEN 'closed' THEN i.closed_at IS NOT NULL ELSE i.state = 'dead' END
   AND (f->>'by_partition' IS NULL OR i.partition_id = ANY(partitions))
   AND (f->>'class' IS NULL OR i.error_class = f->>'class')
   AND (f->>'cause' IS NULL OR i.cause = (f->>'cause')::bigint)
   AND (f->>'error' IS NULL OR strpos(lower(i.error_message), lower(f->>'error')) > 0)
   AND (f->>'type' IS NULL OR i.event_type = f->>'type')
   AND (f->>'generation' IS NULL OR i.generation = (f->>'generation')::int)
   AND (f->>'first_offset' IS NULL OR i.source_offset BETWEEN (f->>'first_offset')::bigint AND (f->>'last_offset')::bigint)
   AND (f->>'key' IS NULL OR (i.key = decode(f->>'key', 'base64') AND (
        (i.in_line AND i.partition_id = ANY(partitions) AND i.key_hash = (f->>'key_hash')::bigint)
        OR (NOT i.in_line AND i.key_hash = (f->>'key_hash')::bigint))))
   AND (f->>'since' IS NULL OR i.failed_at >= to_timestamp((f->>'since')::float8))
   AND (f->>'until' IS NULL OR i.failed_at < to_timestamp((f->>'until')::float8))
   AND CASE f->>'edit' WHEN 'pending' THEN i.edit_pending WHEN 'any' THEN i.edit_pending OR i.edited_value IS NOT NULL ELSE true END
$$;
-- +goose StatementEnd

-- Every edit that was proposed. The one in force is copied to its letter's edited_value.
-- A foreign key would make the engine pay for a check on every inbox row that it deletes.
CREATE TABLE onceward_edits (
    id          uuid PRIMARY KEY,
    letter_id   uuid NOT NULL,
    state       text NOT NULL CHECK (state IN ('pending', 'active', 'rejected', 'superseded')),
    -- NULL once the letter is erased.
    value       bytea,
    operator    text NOT NULL,
    reason      text NOT NULL,
    at          timestamptz NOT NULL DEFAULT now(),
    reviewer    text NOT NULL DEFAULT '',
    reviewed_at timestamptz
);

CREATE INDEX onceward_edits_letter ON onceward_edits (letter_id, at);

-- A replay. The row is also the run's lock, and is taken before a partition's.
CREATE TABLE onceward_runs (
    id         uuid PRIMARY KEY,
    group_id   smallint NOT NULL REFERENCES onceward_groups,
    state      text NOT NULL DEFAULT 'running' CHECK (state IN ('running', 'finished', 'cancelled', 'stopped')),
    operator   text NOT NULL,
    reason     text NOT NULL,
    selection  text NOT NULL,
    -- Letters a second, or 0 for no limit, and when the rate allows the next part.
    rate       float8 NOT NULL,
    next_at    timestamptz NOT NULL DEFAULT now(),
    keep_going boolean NOT NULL,
    started_at timestamptz NOT NULL DEFAULT now(),
    ended_at   timestamptz
);

CREATE INDEX onceward_runs_open ON onceward_runs (group_id, id) WHERE ended_at IS NULL;

-- Up to a thousand of a run's letters, of one partition, that are queued in one transaction.
-- A row for each letter would cost as much as replaying it.
CREATE TABLE onceward_run_parts (
    run_id       uuid NOT NULL REFERENCES onceward_runs ON DELETE CASCADE,
    number       integer NOT NULL,
    partition_id integer NOT NULL,
    state        text NOT NULL CHECK (state IN ('planned', 'queued', 'settled', 'dropped')),
    -- The last letter that was queued. Until it has run, the part is hardly worth a look.
    last_letter  uuid,
    size         integer NOT NULL,
    applied      integer NOT NULL DEFAULT 0,
    duplicate    integer NOT NULL DEFAULT 0,
    ignored      integer NOT NULL DEFAULT 0,
    failed       integer NOT NULL DEFAULT 0,
    excluded     integer NOT NULL DEFAULT 0,
    retrying     integer NOT NULL DEFAULT 0,
    blocked      integer NOT NULL DEFAULT 0,
    -- Letters, and events that they released, that are on their way through a worker.
    running      integer NOT NULL DEFAULT 0,
    released     bigint NOT NULL DEFAULT 0,
    moved             json NOT NULL DEFAULT '[]',
    moved_by_released json NOT NULL DEFAULT '[]',
    -- Each letter's id and, once it is known, its outcome.
    entries      json NOT NULL,
    PRIMARY KEY (run_id, number)
);

ALTER TABLE onceward_run_parts ALTER entries SET STORAGE EXTERNAL;
CREATE INDEX onceward_run_parts_open ON onceward_run_parts (run_id, state, number) WHERE state IN ('planned', 'queued');

-- The events that were held behind a part's letters when it was queued, kept until the part is settled.
-- The inbox forgets them as they are applied.
CREATE TABLE onceward_run_followers (
    run_id    uuid NOT NULL,
    part      integer NOT NULL,
    letter_id uuid NOT NULL,
    inbox_id  uuid NOT NULL,
    event_id  text COLLATE "C" NOT NULL,
    amount    bigint NOT NULL,
    currency  text NOT NULL
);

CREATE INDEX onceward_run_followers_part ON onceward_run_followers (run_id, part);
