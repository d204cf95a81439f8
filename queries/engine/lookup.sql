-- name: ClaimOfEvent :many
SELECT event_id, event_type, partition_id, source_offset, processed_at FROM processed_events
WHERE event_id = @event_id AND group_id = @group_id;

-- A scan, unless the table was given an index on aggregate_id: every event would pay for one.
-- name: AppliedOfAggregate :many
SELECT event_id, event_type, partition_id, source_offset, processed_at FROM processed_events
WHERE aggregate_id = @aggregate_id AND group_id = @group_id AND processed_at IS NOT NULL
ORDER BY processed_at DESC, source_offset DESC LIMIT @max_rows;

-- The row that claimed the id is at the claim's position, in one of its partition's generations.
-- name: RowsOfEvent :many
SELECT i.id FROM processed_events c
JOIN onceward_partitions p ON p.id = c.partition_id
CROSS JOIN LATERAL generate_series(0, p.generation) AS g
JOIN onceward_inbox i ON i.partition_id = c.partition_id AND i.generation = g AND i.source_offset = c.source_offset
WHERE c.event_id = @event_id AND c.group_id = @group_id AND i.claimed AND i.event_id = c.event_id
UNION ALL
(SELECT u.id FROM onceward_inbox u WHERE u.event_id = @event_id AND NOT u.claimed AND u.group_id = @group_id LIMIT @max_rows);

-- name: RowsOfKey :many
SELECT i.id FROM onceward_inbox i
WHERE i.group_id = @group_id AND i.key = @key AND (
    (i.in_line AND i.partition_id = ANY(@partition_ids::int[]) AND i.key_hash = @key_hash::bigint)
    OR (NOT i.in_line AND i.key_hash = @key_hash::bigint))
ORDER BY i.closed_at IS NOT NULL, i.place LIMIT @max_rows;

-- For each of the rows that is held, the first of its line.
-- name: HoldersOf :many
SELECT h.id, front.id AS holder FROM onceward_inbox h, LATERAL (
    SELECT f.id FROM onceward_inbox f
    WHERE f.partition_id = h.partition_id AND f.key_hash = h.key_hash AND f.in_line ORDER BY f.place LIMIT 1
) front
WHERE h.id = ANY(@ids::uuid[]) AND h.state = 'held';

-- name: HeldBehind :many
SELECT id, count(*) OVER () AS total FROM onceward_inbox
WHERE partition_id = @partition_id AND key_hash = @key_hash AND in_line AND place > @place AND state = 'held'
ORDER BY place LIMIT @max_rows;
