-- name: BoundTopics :many
SELECT DISTINCT topic FROM onceward_partitions WHERE group_id = $1;

-- A partition that was added after setup is read from its first offset.
-- name: EnsurePartition :exec
INSERT INTO onceward_partitions (group_id, topic, partition, topic_id, is_retry, next_offset, run_start)
SELECT @group_id, @topic, @partition, @topic_id, @is_retry, @start::bigint, @start::bigint
WHERE NOT EXISTS (
    SELECT FROM onceward_partitions p WHERE p.group_id = @group_id AND p.topic = @topic AND p.partition = @partition
)
ON CONFLICT DO NOTHING;

-- name: LockPartitionByName :one
SELECT * FROM onceward_partitions WHERE group_id = $1 AND topic = $2 AND partition = $3 FOR NO KEY UPDATE;

-- name: TakePartition :exec
UPDATE onceward_partitions
SET owner = @owner, turn = @turn, topic_id = @topic_id, generation = @generation, next_offset = @next_offset,
    run_start = @run_start, counted = @counted, stalled = @stalled
WHERE id = @id;

-- name: ReleasePartitions :exec
UPDATE onceward_partitions SET owner = NULL
WHERE id IN (
    SELECT p.id FROM onceward_partitions p WHERE p.id = ANY(@ids::int[]) AND p.owner = @owner::uuid
    FOR NO KEY UPDATE SKIP LOCKED
);

-- name: LockPartitions :many
SELECT p.id, p.owner, p.turn, p.next_offset, g.paused, g.calls_paused, g.pruned_before, now()::timestamptz AS now,
       (p.waiting + p.dead > 0)::boolean AS has_parked
FROM onceward_partitions p JOIN onceward_groups g ON g.id = p.group_id
WHERE p.id = ANY(@ids::int[])
ORDER BY p.id
FOR NO KEY UPDATE OF p;

-- name: AdvancePartitions :exec
UPDATE onceward_partitions p
SET turn = p.turn + 1, next_offset = u.next_offset, moved_at = now(), read = p.read + u.read,
    applied = p.applied + u.applied, duplicate = p.duplicate + u.duplicate, ignored = p.ignored + u.ignored
FROM (
    SELECT unnest(@ids::int[]) AS id, unnest(@next_offsets::bigint[]) AS next_offset, unnest(@read::bigint[]) AS read,
           unnest(@applied::bigint[]) AS applied, unnest(@duplicate::bigint[]) AS duplicate,
           unnest(@ignored::bigint[]) AS ignored
) u
WHERE p.id = u.id;

-- The orders hold the planner to the indexes of those states; see HeldKeys.
-- name: SurveyPartitions :many
SELECT p.id, p.topic, p.partition, p.owner, p.turn, p.waiting, g.paused, g.calls_paused,
       (p.waiting > 0 AND (
           SELECT i.place FROM onceward_inbox i WHERE i.partition_id = p.id AND i.state = 'ready' ORDER BY i.place LIMIT 1
       ) IS NOT NULL)::boolean AS has_ready,
       (p.waiting > 0 AND (
           SELECT i.place FROM onceward_inbox i WHERE i.partition_id = p.id AND i.state = 'calling' ORDER BY i.partner, i.due_at LIMIT 1
       ) IS NOT NULL)::boolean AS has_calling,
       (current_setting('transaction_read_only') = 'on')::boolean AS read_only
FROM onceward_partitions p JOIN onceward_groups g ON g.id = p.group_id
WHERE p.group_id = $1;

-- A frozen worker's transaction outlives every timeout if it froze in the middle of a message.
-- name: EndPartitionHolder :execrows
SELECT pg_terminate_backend(a.pid) FROM pg_catalog.pg_stat_activity a, onceward_partitions p
WHERE p.group_id = $1 AND p.topic = $2 AND p.partition = $3
  AND a.backend_xid = p.xmax AND a.usename = current_user AND a.application_name LIKE 'onceward tx %';

-- Each bounded transaction states its limit, in seconds, in application_name.
-- name: EndOverdueTransactions :execrows
SELECT pg_terminate_backend(pid) FROM pg_catalog.pg_stat_activity
WHERE datname = current_database() AND usename = current_user AND xact_start IS NOT NULL
  AND state_change < now() - substring(application_name FROM '^onceward tx (\d+)$')::int * interval '1 second';

-- name: CheckDeferred :exec
SET CONSTRAINTS ALL IMMEDIATE;

-- name: PartitionsOfRows :many
SELECT p.id, p.topic, p.partition, p.topic_id, p.generation, array_agg(i.id ORDER BY i.place)::uuid[] AS row_ids
FROM onceward_inbox i JOIN onceward_partitions p ON p.id = i.partition_id
WHERE i.id = ANY(@ids::uuid[]) AND i.group_id = @group_id
GROUP BY p.id ORDER BY p.id;
