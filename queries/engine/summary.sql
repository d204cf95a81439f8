-- name: SumCauses :many
SELECT i.cause, i.currency, count(*) AS letters, sum(i.amount)::text AS amount,
       min(i.id::text COLLATE "C")::uuid AS example,
       min(i.parked_at)::timestamptz AS first_seen, max(coalesce(i.failed_at, i.parked_at))::timestamptz AS last_seen
FROM onceward_inbox i WHERE onceward_matches(i, @partition_ids::int[], (@filter::text)::jsonb)
GROUP BY i.cause, i.currency;

-- A held event counts once, for the first of its line.
-- name: SumHeldByCause :many
SELECT front.cause, line.currency, sum(line.events)::bigint AS events, sum(line.amount)::text AS amount
FROM (
    SELECT h.partition_id, h.key_hash, h.currency, count(*) AS events, sum(h.amount) AS amount FROM onceward_inbox h
    WHERE h.partition_id = ANY(@partition_ids::int[]) AND h.state = 'held' AND h.in_line GROUP BY 1, 2, 3
) line, LATERAL (
    SELECT f.cause, onceward_matches(f, @partition_ids::int[], (@filter::text)::jsonb) AS matches FROM onceward_inbox f
    WHERE f.partition_id = line.partition_id AND f.key_hash = line.key_hash AND f.in_line ORDER BY f.place LIMIT 1
) front
WHERE front.matches GROUP BY front.cause, line.currency;

-- name: SurveyWaiting :one
SELECT (
    SELECT count(*) FROM (
        SELECT DISTINCT h.partition_id, h.key_hash FROM onceward_inbox h
        WHERE h.partition_id = ANY(@partition_ids::int[]) AND h.state = 'held' AND h.in_line
    ) keys
) AS held_keys,
(SELECT count(*) FROM onceward_inbox r WHERE r.group_id = @group_id AND r.state = 'retrying') AS retrying,
(SELECT count(*) FROM onceward_inbox c WHERE c.partition_id = ANY(@partition_ids::int[]) AND c.state = 'calling') AS calling,
(SELECT count(*) FROM onceward_inbox e WHERE e.group_id = @group_id AND e.edit_pending) AS pending_edits;

-- name: NextRetry :many
SELECT due_at FROM onceward_inbox WHERE group_id = $1 AND state = 'retrying' AND due_at IS NOT NULL ORDER BY due_at LIMIT 1;

-- name: OldestDeath :many
SELECT first_dead_at FROM onceward_inbox WHERE group_id = $1 AND state = 'dead' ORDER BY first_dead_at LIMIT 1;

-- name: CountFailuresOverTime :many
SELECT date_bin(sqlc.arg(width_ms)::bigint * interval '1 millisecond', failed_at, @since::timestamptz)::timestamptz AS start,
       count(*) FILTER (WHERE state = 'dead') AS dead, count(*) FILTER (WHERE state < 'dead') AS retrying,
       count(*) FILTER (WHERE state > 'dead') AS closed
FROM onceward_inbox WHERE group_id = @group_id AND failed_at >= @since::timestamptz GROUP BY 1;
