-- name: DatabaseEncoding :one
SELECT current_setting('server_encoding')::text;

-- name: ListGroups :many
SELECT * FROM onceward_groups ORDER BY id;

-- name: InsertGroup :one
INSERT INTO onceward_groups (name, domain) VALUES ($1, $2) RETURNING *;

-- name: SetPaused :execrows
UPDATE onceward_groups SET paused = @paused WHERE id = @id AND paused <> @paused;

-- name: ListPartitions :many
SELECT * FROM onceward_partitions WHERE group_id = $1 ORDER BY is_retry, topic, partition;

-- Raising turn makes the owner reload. In a new generation the offsets name other records than before,
-- so none of them has been counted.
-- name: MovePartition :exec
UPDATE onceward_partitions
SET counted = CASE WHEN @new_generation::boolean THEN '{}' ELSE counted + int8multirange(int8range(run_start, next_offset)) END,
    generation = generation + (@new_generation::boolean)::int, topic_id = @topic_id,
    run_start = @target, next_offset = @target, stalled = NULL, turn = turn + 1, moved_at = now()
WHERE id = @id;

-- name: SurveyOutbox :one
SELECT count(*) AS records, count(*) FILTER (WHERE due_at <= now()) AS due, count(*) FILTER (WHERE refusals > 0) AS refused,
       coalesce(extract(epoch FROM now() - min(greatest(due_at, created_at)) FILTER (WHERE due_at <= now())), 0)::float8 AS oldest_due_seconds,
       coalesce(max(topic || ': ' || last_error) FILTER (WHERE refusals > 0), '')::text AS refusal
FROM onceward_outbox;

-- name: LatestAudit :many
SELECT at, operator, reason FROM onceward_audit WHERE group_name = $1 AND action = $2 ORDER BY at DESC LIMIT 1;
