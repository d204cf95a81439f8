-- name: CountInboxRows :many
SELECT partition_id, state, count(*) AS n FROM onceward_inbox WHERE group_id = $1 GROUP BY 1, 2;

-- Ids imported from another consumer have no partition and were never read.
-- name: CountProcessed :many
SELECT partition_id::int AS partition_id, count(*) AS n FROM processed_events
WHERE group_id = $1 AND partition_id IS NOT NULL AND processed_at IS NOT NULL GROUP BY 1;

-- How many offsets each partition has passed. Those of an earlier generation are not kept.
-- name: CountPassedOffsets :many
SELECT p.id, (
    SELECT coalesce(sum(upper(r) - lower(r)), 0) FROM unnest(p.counted + int8multirange(int8range(p.run_start, p.next_offset))) AS r
)::bigint AS n
FROM onceward_partitions p WHERE p.group_id = $1 AND p.generation = 0 AND p.run_start <= p.next_offset;

-- Ids that are neither applied nor held by an inbox row.
-- name: CountLooseClaims :one
SELECT count(*) FROM processed_events c
WHERE c.group_id = $1 AND c.partition_id IS NOT NULL AND c.processed_at IS NULL AND NOT EXISTS (
    SELECT FROM onceward_inbox i WHERE i.group_id = c.group_id AND i.event_id = c.event_id AND i.claimed AND i.state <= 'discarded'
);

-- Ids that an open inbox row holds, although they are unclaimed, applied, or held by another row as well.
-- name: CountFalseClaims :one
SELECT count(*) AS n, coalesce(min(held.event_id), '')::text AS example
FROM (
    SELECT i.event_id, count(*) AS holders FROM onceward_inbox i
    WHERE i.group_id = @group_id AND i.claimed AND i.state <= 'dead' GROUP BY 1
) held
WHERE held.holders > 1 OR NOT EXISTS (
    SELECT FROM processed_events c WHERE c.group_id = @group_id AND c.event_id = held.event_id AND c.processed_at IS NULL
);

-- Rows that would wait for ever, or make others do so.
-- name: CountBrokenLines :one
SELECT count(*) AS n, coalesce(min(broken.id::text), '')::text AS example
FROM (
    SELECT front.id FROM (
        SELECT DISTINCT ON (f.partition_id, f.key_hash) f.id, f.state FROM onceward_inbox f
        WHERE f.group_id = @group_id AND f.in_line ORDER BY f.partition_id, f.key_hash, f.place
    ) front WHERE front.state = 'held'
    UNION ALL
    SELECT i.id FROM onceward_inbox i
    WHERE i.group_id = @group_id AND ((i.state = 'held' AND NOT i.in_line) OR (i.state > 'dead' AND i.in_line))
) broken;
