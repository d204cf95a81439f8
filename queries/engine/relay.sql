-- name: OutboxHeads :many
-- The first row of each topic, at one index probe per topic.
WITH RECURSIVE heads AS (
    (SELECT o.topic, o.due_at, o.created_at FROM onceward_outbox o ORDER BY o.topic, o.due_at, o.id LIMIT 1)
    UNION ALL
    SELECT n.topic, n.due_at, n.created_at FROM heads h, LATERAL (
        SELECT o.topic, o.due_at, o.created_at FROM onceward_outbox o
        WHERE o.topic > h.topic ORDER BY o.topic, o.due_at, o.id LIMIT 1
    ) n
)
SELECT topic::text AS topic, due_at::timestamptz AS due_at, created_at::timestamptz AS created_at, now()::timestamptz AS now
FROM heads;

-- name: OldestRefusedSeconds :one
SELECT coalesce(extract(epoch FROM now() - min(created_at)), 0)::float8
FROM onceward_outbox WHERE refusals > 0 AND inbox_id IS NULL;

-- name: TryLockOutboxTopic :one
-- The table's oid keeps outboxes in different schemas apart.
-- The outbox swings between empty and huge, so its statistics mislead: with sorts off, a round reads only its own rows.
-- The memory lets the planner hash the refused keys even when there are a million.
SELECT pg_try_advisory_xact_lock(hashtextextended(@topic::text, 'onceward_outbox'::regclass::oid::bigint))::boolean
FROM set_config('enable_sort', 'off', true) AS no_sort, set_config('enable_bitmapscan', 'off', true) AS no_bitmap,
     set_config('work_mem', '64MB', true) AS room;

-- name: DueOutboxRows :many
-- Stops at max_rows, or with the row that passes max_bytes.
SELECT place, id, refusals, is_notice, key, value, header_keys, header_values, size
FROM (
    SELECT due.*, sum(size) OVER (ROWS UNBOUNDED PRECEDING) - size AS bytes_before
    FROM (
        SELECT o.ctid::tid AS place, o.id, o.refusals, (o.inbox_id IS NOT NULL)::boolean AS is_notice,
               o.key, o.value, o.header_keys, o.header_values,
               (coalesce(octet_length(o.key), 0)::bigint + coalesce(octet_length(o.value), 0)
                   + pg_column_size(o.header_keys) + pg_column_size(o.header_values))::bigint AS size
        FROM onceward_outbox o
        WHERE o.topic = @topic AND o.due_at <= now() AND (
            o.inbox_id IS NOT NULL OR o.key IS NULL OR o.refusals > 0
            -- A refused row holds all others of its key, so a key has at most one.
            OR o.key NOT IN (
                SELECT r.key FROM onceward_outbox r
                WHERE r.refusals > 0 AND r.inbox_id IS NULL AND r.key IS NOT NULL
                  -- A plain = would let the planner walk the whole topic through the primary key.
                  AND r.topic IS NOT DISTINCT FROM @topic))
        ORDER BY o.due_at, o.id
        LIMIT @max_rows
    ) due
) measured
WHERE bytes_before < @max_bytes::bigint;

-- name: DeleteOutboxRows :exec
-- The places find the rows. The ids spare a new row that took the place of one deleted by hand.
-- Adding 0 rules out the primary key: on an outbox last seen empty, the planner would walk all of it for each id.
DELETE FROM onceward_outbox WHERE ctid = ANY(@places::tid[]) AND id + 0 = ANY(@ids::bigint[]);

-- name: RefuseOutboxRow :exec
UPDATE onceward_outbox
SET refusals = refusals + 1, last_error = @reason::text, due_at = clock_timestamp() + make_interval(secs => @delay_seconds::float8)
WHERE ctid = @place::tid AND id = @id;
