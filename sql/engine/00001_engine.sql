-- +goose Up

-- A domain's tables belong to one consumer group: any other would apply history again.
CREATE TABLE onceward_groups (
    id            smallint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name          text NOT NULL UNIQUE,
    domain        text NOT NULL UNIQUE,
    paused        boolean NOT NULL DEFAULT false,
    -- Why partner calls wait for an operator, or NULL.
    calls_paused  text,
    -- Ids of events older than this may have been pruned, so such events cannot be told from duplicates.
    pruned_before timestamptz
);

-- Where the group stands in each partition. The row is also the partition's lock: whoever changes
-- its inbox rows locks it first, in id order when there are several.
CREATE TABLE onceward_partitions (
    id          integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    group_id    smallint NOT NULL REFERENCES onceward_groups,
    topic       text NOT NULL,
    partition   integer NOT NULL,
    -- Kafka's id for the topic. A topic that is created again has a new id and starts a new generation.
    topic_id    text NOT NULL,
    generation  integer NOT NULL DEFAULT 0,
    is_retry    boolean NOT NULL DEFAULT false,
    next_offset bigint NOT NULL,
    -- Reading has been unbroken since run_start; counted holds what earlier runs read.
    -- Together they keep a position from being counted again after an operator moves the offset back.
    run_start   bigint NOT NULL,
    counted     int8multirange NOT NULL DEFAULT '{}',
    -- The worker that reads the partition, and the count of commits that moved it: the fence.
    owner       uuid,
    turn        bigint NOT NULL DEFAULT 0,
    -- Why reading has stopped until an operator moves the offset, or NULL.
    stalled     text,
    moved_at    timestamptz NOT NULL DEFAULT now(),

    read        bigint NOT NULL DEFAULT 0,
    applied     bigint NOT NULL DEFAULT 0,
    duplicate   bigint NOT NULL DEFAULT 0,
    ignored     bigint NOT NULL DEFAULT 0,
    -- Kept by triggers on the inbox, so that gauges need no scan. Waiting includes held.
    waiting     bigint NOT NULL DEFAULT 0,
    held        bigint NOT NULL DEFAULT 0,
    dead        bigint NOT NULL DEFAULT 0,
    discarded   bigint NOT NULL DEFAULT 0,
    -- Rows that retention has removed.
    pruned_applied   bigint NOT NULL DEFAULT 0,
    pruned_discarded bigint NOT NULL DEFAULT 0,

    UNIQUE (group_id, topic, partition)
) WITH (fillfactor = 30);

-- One row per event id, written by the first copy that decodes. The primary key decides who is first.
CREATE TABLE processed_events (
    -- NULL for an id imported from another consumer.
    source_offset   bigint,
    -- Set in the transaction that holds the event's business writes; NULL while it is in the inbox.
    processed_at    timestamptz,
    -- The domain's own time for the event. Retention goes by it.
    event_time      timestamptz,
    partition_id    integer,
    group_id        smallint NOT NULL,
    content_version smallint NOT NULL DEFAULT 0,
    -- A digest of what makes two events the same. NULL matches everything.
    content         bytea,
    event_id        text COLLATE "C" NOT NULL,
    aggregate_id    text COLLATE "C" NOT NULL DEFAULT '',
    event_type      text COLLATE "C" NOT NULL DEFAULT '',
    PRIMARY KEY (event_id, group_id)
);

-- Further contents seen under an id: conflicts and edits. Later copies of these are duplicates.
CREATE TABLE onceward_variants (
    group_id smallint NOT NULL,
    event_id text COLLATE "C" NOT NULL,
    content  bytea NOT NULL,
    inbox_id uuid NOT NULL,
    PRIMARY KEY (event_id, group_id, content)
);

CREATE TYPE onceward_state AS ENUM (
    'held',      -- behind an earlier event of its key
    'ready',     -- runs in the partition's next turn
    'calling',   -- needs a partner's answer
    'retrying',  -- waits for the retry record that carries its token
    'dead',
    -- Closed. Only a row that was once dead is kept after it closes.
    'discarded', 'applied', 'duplicate', 'ignored'
);

-- Every record that could not be finished when it was read.
CREATE TABLE onceward_inbox (
    -- A UUIDv7: unlike a sequence, it is not handed out again after a restore.
    id            uuid PRIMARY KEY,
    place         bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
    group_id      smallint NOT NULL,
    partition_id  integer NOT NULL,
    generation    integer NOT NULL,
    source_offset bigint NOT NULL,
    state         onceward_state NOT NULL,

    -- The rows of one partition and key that are in_line form a queue, ordered by place.
    -- The first of a line is never 'held'.
    key_hash      bigint,
    in_line       boolean NOT NULL,

    timestamp_ms  bigint NOT NULL,
    key           bytea,
    value         bytea,
    header_keys   bytea[] NOT NULL,
    header_values bytea[] NOT NULL,
    -- What runs in place of value, once an operator's edit is in force.
    edited_value  bytea,

    -- As far as the record decoded. claimed: this row holds the id in processed_events.
    event_id      text COLLATE "C" NOT NULL,
    claimed       boolean NOT NULL,
    event_type    text NOT NULL,
    aggregate_id  text NOT NULL,
    amount        bigint NOT NULL,
    currency      text NOT NULL,

    -- Failures since the record was read or last replayed.
    attempts      integer NOT NULL,
    token         uuid,
    due_at        timestamptz,
    error_class   text NOT NULL,
    error_type    text NOT NULL,
    error_message text NOT NULL,
    error_stack   text NOT NULL,
    -- A hash of the class and of the message without its ids and numbers.
    cause         bigint NOT NULL DEFAULT 0,
    failed_at     timestamptz,
    earlier_failures jsonb NOT NULL DEFAULT '[]',

    -- The partner that a 'calling' row waits for, how many calls were begun, how many of those in a row
    -- were never reported on, and whether any may have had an effect that was not recorded.
    partner          text NOT NULL DEFAULT '',
    calls            integer NOT NULL DEFAULT 0,
    calls_unanswered integer NOT NULL DEFAULT 0,
    call_in_doubt    boolean NOT NULL DEFAULT false,

    parked_at      timestamptz NOT NULL DEFAULT now(),
    first_dead_at  timestamptz,
    replayed_at    timestamptz,
    original_error text NOT NULL DEFAULT '',
    closed_at      timestamptz,

    -- Raised by each operator's action, so that the next can tell that it saw an older state.
    version      integer NOT NULL DEFAULT 0,
    -- The stored run that replayed the row last.
    run_id       uuid,
    edit_pending boolean NOT NULL DEFAULT false,
    erased       boolean NOT NULL DEFAULT false,

    UNIQUE (partition_id, generation, source_offset)
) WITH (autovacuum_vacuum_scale_factor = 0.02, autovacuum_analyze_scale_factor = 0.02);

CREATE INDEX onceward_inbox_line ON onceward_inbox (partition_id, key_hash, place) WHERE in_line;
CREATE INDEX onceward_inbox_ready ON onceward_inbox (partition_id, place) WHERE state = 'ready';
CREATE INDEX onceward_inbox_calling ON onceward_inbox (partition_id, partner, due_at, place) WHERE state = 'calling';
CREATE INDEX onceward_inbox_token ON onceward_inbox (token) WHERE state = 'retrying';
-- A retrying row always has a due time. Saying so keeps a look-up by token from walking this index instead.
CREATE INDEX onceward_inbox_due ON onceward_inbox (group_id, due_at) WHERE state = 'retrying' AND due_at IS NOT NULL;
CREATE INDEX onceward_inbox_closed ON onceward_inbox (partition_id, closed_at) WHERE closed_at IS NOT NULL;
CREATE INDEX onceward_inbox_dead ON onceward_inbox (group_id, id) WHERE state = 'dead';

-- +goose StatementBegin
CREATE FUNCTION onceward_count_inbox() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    partitions integer[];
    states     onceward_state[];
    changes    bigint[];
BEGIN
    IF TG_OP <> 'DELETE' THEN
        SELECT array_agg(partition_id), array_agg(state), array_agg(n) INTO partitions, states, changes
        FROM (SELECT partition_id, state, count(*) AS n FROM new_rows GROUP BY 1, 2) added;
    END IF;
    IF TG_OP <> 'INSERT' THEN
        SELECT partitions || array_agg(partition_id), states || array_agg(state), changes || array_agg(-n)
        INTO partitions, states, changes
        FROM (SELECT partition_id, state, count(*) AS n FROM old_rows GROUP BY 1, 2) removed;
    END IF;
    UPDATE onceward_partitions p
    SET waiting = p.waiting + d.waiting, held = p.held + d.held,
        dead = p.dead + d.dead, discarded = p.discarded + d.discarded
    FROM (
        SELECT id,
               coalesce(sum(n) FILTER (WHERE state < 'dead'), 0) AS waiting,
               coalesce(sum(n) FILTER (WHERE state = 'held'), 0) AS held,
               coalesce(sum(n) FILTER (WHERE state = 'dead'), 0) AS dead,
               coalesce(sum(n) FILTER (WHERE state = 'discarded'), 0) AS discarded
        FROM unnest(partitions, states, changes) AS c (id, state, n) GROUP BY id
    ) d
    -- A change that moves no count, such as retrying to ready, must not need the partition's lock.
    WHERE p.id = d.id AND (d.waiting, d.held, d.dead, d.discarded) <> (0, 0, 0, 0);
    RETURN NULL;
END $$;
-- +goose StatementEnd

CREATE TRIGGER count_inserts AFTER INSERT ON onceward_inbox
    REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION onceward_count_inbox();
CREATE TRIGGER count_updates AFTER UPDATE ON onceward_inbox
    REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION onceward_count_inbox();
CREATE TRIGGER count_deletes AFTER DELETE ON onceward_inbox
    REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION onceward_count_inbox();

-- What was running when a worker died. Written ahead of the work, and only after an unclean takeover.
CREATE TABLE onceward_suspects (
    partition_id  integer NOT NULL,
    generation    integer NOT NULL,
    -- -1 stands for some batch of the partition.
    source_offset bigint NOT NULL,
    -- 'decoder' or 'code' while the domain's code runs, 'sql' while it waits for Postgres, '' otherwise.
    running       text NOT NULL,
    deaths        integer NOT NULL DEFAULT 0,
    deaths_in_code integer NOT NULL DEFAULT 0,
    died_decoding boolean NOT NULL DEFAULT false,
    PRIMARY KEY (partition_id, generation, source_offset)
);

-- Records on their way to Kafka. Only the relay updates or deletes them.
CREATE TABLE onceward_outbox (
    id            bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
    -- The epoch means "at once", which leaves such rows in id order.
    due_at        timestamptz NOT NULL DEFAULT 'epoch',
    created_at    timestamptz NOT NULL DEFAULT now(),
    -- How often Kafka has refused the row. Until a refused row is out, later rows of its key wait.
    refusals      integer NOT NULL DEFAULT 0,
    -- Set on retry and dead-letter records. They keep no order, and may go out without their value.
    inbox_id      uuid,
    topic         text COLLATE "C" NOT NULL,
    key           bytea,
    value         bytea,
    header_keys   bytea[] NOT NULL DEFAULT '{}',
    header_values bytea[] NOT NULL DEFAULT '{}',
    last_error    text,
    PRIMARY KEY (topic, due_at, id)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000, autovacuum_vacuum_cost_delay = 0,
        vacuum_truncate = false);

CREATE INDEX onceward_outbox_notice ON onceward_outbox (inbox_id) WHERE inbox_id IS NOT NULL;
CREATE INDEX onceward_outbox_refused ON onceward_outbox (created_at) WHERE refusals > 0 AND inbox_id IS NULL;

-- Uncompressed, so that the relay can tell a row's size without reading it.
ALTER TABLE onceward_outbox ALTER header_keys SET STORAGE EXTERNAL, ALTER header_values SET STORAGE EXTERNAL;
