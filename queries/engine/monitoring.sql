-- name: OldestLetterSeconds :one
SELECT greatest(extract(epoch FROM now() - min(first_dead_at)), 0)::float8
FROM onceward_inbox WHERE group_id = $1 AND state = 'dead';

-- name: RecentLettersByClass :many
SELECT error_class, count(*) AS letters FROM (
    SELECT i.error_class FROM onceward_inbox i
    WHERE i.group_id = @group_id AND i.state = 'dead' AND i.first_dead_at > now() - sqlc.arg(within_ms)::bigint * interval '1 millisecond'
    ORDER BY i.first_dead_at DESC LIMIT @max_rows
) newest GROUP BY error_class;

-- What the group's running batches are doing. Each holds or awaits the group's gate.
-- Postgres shows no state for another role's session, and those are left out.
-- name: SampleBatches :one
SELECT count(*) AS running,
       count(*) FILTER (WHERE state = 'active' AND wait_event_type IS DISTINCT FROM 'Client') AS in_postgres,
       count(*) FILTER (WHERE wait_event_type = 'Lock') AS locked
FROM pg_catalog.pg_stat_activity
WHERE datname = current_database() AND state IS NOT NULL AND pid IN (
    SELECT l.pid FROM pg_catalog.pg_locks l
    WHERE l.locktype = 'advisory' AND l.mode = 'ShareLock' AND l.classid::bigint = @kind::bigint AND l.objid::bigint = @group_id::bigint
);

-- A call that is made again with no attempt spent has met a partner that is down.
-- name: CallBacklog :many
SELECT partner, count(*) AS events, count(*) FILTER (WHERE calls > attempts + 1) AS repeated FROM (
    SELECT i.partner, i.calls, i.attempts FROM onceward_inbox i
    WHERE i.partition_id = ANY(@partition_ids::int[]) AND i.state = 'calling' LIMIT @max_rows
) calling GROUP BY partner ORDER BY events DESC, partner;

-- name: LongestLines :many
SELECT head.key, head.state, line.events FROM (
    SELECT i.key_hash, count(*) AS events FROM onceward_inbox i WHERE i.partition_id = @partition_id AND i.in_line
    GROUP BY i.key_hash HAVING count(*) >= @min_events::bigint ORDER BY events DESC LIMIT @max_rows
) line, LATERAL (
    SELECT h.key, h.state FROM onceward_inbox h
    WHERE h.partition_id = @partition_id AND h.in_line AND h.key_hash = line.key_hash ORDER BY h.place LIMIT 1
) head ORDER BY line.events DESC;
