-- name: ListLetters :many
SELECT i.id, p.topic, p.partition, i.source_offset, substring(i.key FOR 512)::bytea AS key_start, i.in_line,
       i.event_id, i.event_type, i.aggregate_id, i.amount, i.currency,
       i.attempts, i.error_class, i.error_type, i.error_message, coalesce(i.failed_at, i.parked_at)::timestamptz AS failed_at
FROM onceward_inbox i JOIN onceward_partitions p ON p.id = i.partition_id
WHERE i.group_id = @group_id AND i.state = 'dead' AND i.id > @after
ORDER BY i.id LIMIT @max_rows;

-- name: PickDeadLetters :many
SELECT id, partition_id, place, state, coalesce(failed_at, parked_at)::timestamptz AS failed_at,
       (coalesce(octet_length(value), 0) + coalesce(octet_length(edited_value), 0))::int AS size
FROM onceward_inbox WHERE group_id = @group_id AND state = 'dead' AND id > @after
ORDER BY id LIMIT @max_rows;

-- name: PickLetters :many
SELECT id, partition_id, place, state, coalesce(failed_at, parked_at)::timestamptz AS failed_at,
       (coalesce(octet_length(value), 0) + coalesce(octet_length(edited_value), 0))::int AS size
FROM onceward_inbox WHERE group_id = @group_id AND id = ANY(@ids::uuid[]);

-- name: ReplayLetters :many
UPDATE onceward_inbox
SET state = 'retrying', token = gen_random_uuid(), due_at = now(), attempts = 0, replayed_at = now(), original_error = error_message
WHERE id = ANY(@ids::uuid[])
RETURNING *;

-- name: DiscardLetters :many
UPDATE onceward_inbox SET state = 'discarded', in_line = false, closed_at = now()
WHERE id = ANY(@ids::uuid[])
RETURNING key_hash;
