-- name: InsertRun :exec
INSERT INTO onceward_runs (id, group_id, operator, reason, selection, rate, keep_going) VALUES ($1, $2, $3, $4, $5, $6, $7);

-- name: InsertRunParts :copyfrom
INSERT INTO onceward_run_parts (run_id, number, partition_id, state, size, excluded, entries) VALUES ($1, $2, $3, $4, $5, $6, $7);

-- name: FindRun :one
SELECT * FROM onceward_runs WHERE id = @id AND group_id = @group_id;

-- name: LockRun :one
SELECT * FROM onceward_runs WHERE id = @id AND group_id = @group_id FOR NO KEY UPDATE;

-- Several processes drive a run. One that finds another at work has nothing to add.
-- name: TryLockRun :one
SELECT * FROM onceward_runs WHERE id = @id AND group_id = @group_id AND ended_at IS NULL FOR NO KEY UPDATE SKIP LOCKED;

-- name: OpenRuns :many
SELECT r.id FROM onceward_runs r JOIN onceward_groups g ON g.id = r.group_id WHERE g.name = $1 AND r.ended_at IS NULL ORDER BY r.id;

-- name: ListRuns :many
SELECT * FROM onceward_runs WHERE group_id = @group_id AND id < @before ORDER BY id DESC LIMIT @max_rows;

-- name: SumRun :one
SELECT coalesce(sum(size), 0)::bigint AS selected, coalesce(sum(size) FILTER (WHERE state = 'planned'), 0)::bigint AS planned,
       coalesce(sum(applied), 0)::bigint AS applied, coalesce(sum(duplicate), 0)::bigint AS duplicate,
       coalesce(sum(ignored), 0)::bigint AS ignored, coalesce(sum(failed), 0)::bigint AS failed,
       coalesce(sum(excluded), 0)::bigint AS excluded, coalesce(sum(retrying), 0)::bigint AS retrying,
       coalesce(sum(blocked), 0)::bigint AS blocked, coalesce(sum(running), 0)::bigint AS running,
       coalesce(sum(released), 0)::bigint AS released
FROM onceward_run_parts WHERE run_id = $1;

-- name: SumRunMoney :many
SELECT m.by_released::boolean AS by_released, (m.amount->>'currency')::text AS currency, sum((m.amount->>'amount')::numeric)::text AS amount
FROM onceward_run_parts p, LATERAL (
    SELECT false AS by_released, json_array_elements(p.moved) AS amount
    UNION ALL SELECT true, json_array_elements(p.moved_by_released)
) m
WHERE p.run_id = $1 GROUP BY 1, 2;

-- name: NextRunPart :one
SELECT p.number, p.size FROM onceward_run_parts p JOIN onceward_runs r ON r.id = p.run_id
WHERE p.run_id = $1 AND p.state = 'planned' AND r.next_at <= now() ORDER BY p.number LIMIT 1;

-- name: LoadRunPart :one
SELECT * FROM onceward_run_parts WHERE run_id = $1 AND number = $2;

-- name: ListRunParts :many
SELECT * FROM onceward_run_parts
WHERE run_id = @run_id AND number > @after AND (NOT @left_out_only::boolean OR failed + excluded + blocked > 0)
ORDER BY number LIMIT @max_rows;

-- name: QueuedRunParts :many
SELECT p.number FROM onceward_run_parts p
WHERE p.run_id = @run_id AND p.state = 'queued' AND (@every::boolean OR NOT coalesce((
    SELECT i.state = 'ready' AND i.failed_at < i.replayed_at AND i.run_id = p.run_id
    FROM onceward_inbox i WHERE i.id = p.last_letter
), false))
ORDER BY p.number;

-- NULL entries stay as they are.
-- name: UpdateRunPart :exec
UPDATE onceward_run_parts
SET state = @state, last_letter = @last_letter, applied = @applied, duplicate = @duplicate, ignored = @ignored, failed = @failed,
    excluded = @excluded, retrying = @retrying, blocked = @blocked, running = @running, released = @released,
    moved = (@moved::text)::json, moved_by_released = (@moved_by_released::text)::json,
    entries = coalesce((sqlc.narg(entries)::text)::json, entries)
WHERE run_id = @run_id AND number = @number;

-- A run that was held up makes good a quarter of a second at most.
-- name: PaceRun :exec
UPDATE onceward_runs SET next_at = greatest(next_at, now() - interval '0.25 seconds') + make_interval(secs => sqlc.arg(letters)::float8 / rate)
WHERE id = @id AND rate > 0;

-- name: HaltRun :exec
WITH unqueued AS (
    UPDATE onceward_run_parts p SET state = 'dropped', excluded = p.size WHERE p.run_id = @id AND p.state = 'planned'
)
UPDATE onceward_runs SET state = @state WHERE id = @id;

-- name: EndRun :one
UPDATE onceward_runs SET ended_at = now(), state = CASE state WHEN 'running' THEN 'finished' ELSE state END WHERE id = $1 RETURNING *;

-- name: ReplayedLetters :many
SELECT i.id, i.state, i.run_id, i.attempts, i.event_id, i.amount, i.currency,
       (CASE WHEN i.state = 'held' THEN (
           SELECT f.state = 'dead' OR (f.state = 'retrying' AND f.attempts > 0) FROM onceward_inbox f
           WHERE f.partition_id = i.partition_id AND f.key_hash = i.key_hash AND f.in_line ORDER BY f.place LIMIT 1
       ) END IS TRUE)::boolean AS blocked
FROM onceward_inbox i WHERE i.id = ANY(@ids::uuid[]);

-- A held event follows the nearest letter ahead of it.
-- name: InsertRunFollowers :exec
INSERT INTO onceward_run_followers (run_id, part, letter_id, inbox_id, event_id, amount, currency)
SELECT @run_id, @part, l.id, h.id, h.event_id, h.amount, h.currency FROM onceward_inbox l, LATERAL (
    SELECT b.id, b.event_id, b.amount, b.currency FROM onceward_inbox b
    WHERE b.partition_id = l.partition_id AND b.key_hash = l.key_hash AND b.in_line AND b.state = 'held' AND b.place > l.place
      AND b.place < coalesce((
          SELECT n.place FROM onceward_inbox n
          WHERE n.partition_id = l.partition_id AND n.key_hash = l.key_hash AND n.in_line AND n.place > l.place AND n.first_dead_at IS NOT NULL
          ORDER BY n.place LIMIT 1
      ), 9223372036854775807)
    ORDER BY b.place
) h
WHERE l.id = ANY(@ids::uuid[]) AND l.in_line AND (SELECT p.held > 0 FROM onceward_partitions p WHERE p.id = @partition_id);

-- What became of the followers of those letters that have passed.
-- name: SumRunFollowers :many
SELECT f.currency, count(*) FILTER (WHERE f.state IS DISTINCT FROM 'held') AS released,
       count(*) FILTER (WHERE f.state IN ('ready', 'calling')) AS running,
       coalesce(sum(f.amount) FILTER (WHERE f.applied), 0)::text AS amount
FROM (
    SELECT r.currency, r.amount, (SELECT i.state FROM onceward_inbox i WHERE i.id = r.inbox_id) AS state,
           (SELECT c.processed_at IS NOT NULL FROM processed_events c WHERE c.event_id = r.event_id AND c.group_id = @group_id) AS applied
    FROM onceward_run_followers r WHERE r.run_id = @run_id AND r.part = @part AND r.letter_id = ANY(@passed::uuid[])
) f GROUP BY f.currency;

-- name: DeleteRunFollowers :exec
DELETE FROM onceward_run_followers WHERE run_id = $1 AND part = $2;
