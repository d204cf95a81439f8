-- name: ListLetters :many
SELECT i.id, i.partition_id, i.source_offset, i.state, i.version, substring(i.key FOR 512)::bytea AS key_start, i.in_line,
       i.event_id, i.event_type, i.aggregate_id, i.amount, i.currency, i.attempts, i.error_class, i.error_type, i.error_message,
       i.cause, i.failed_at, i.due_at, i.closed_at, i.partner, (i.edited_value IS NOT NULL)::boolean AS edited, i.edit_pending, i.erased,
       (coalesce(octet_length(i.key), 0) + coalesce(octet_length(i.value), 0) + coalesce(octet_length(i.edited_value), 0)
           + pg_column_size(i.header_values))::int AS size
FROM onceward_inbox i WHERE onceward_matches(i, @partition_ids::int[], (@filter::text)::jsonb) AND i.id > @after
ORDER BY i.id LIMIT @max_rows;

-- name: LettersByID :many
SELECT i.id, i.partition_id, i.source_offset, i.state, i.version, substring(i.key FOR 512)::bytea AS key_start, i.in_line,
       i.event_id, i.event_type, i.aggregate_id, i.amount, i.currency, i.attempts, i.error_class, i.error_type, i.error_message,
       i.cause, i.failed_at, i.due_at, i.closed_at, i.partner, (i.edited_value IS NOT NULL)::boolean AS edited, i.edit_pending, i.erased,
       (coalesce(octet_length(i.key), 0) + coalesce(octet_length(i.value), 0) + coalesce(octet_length(i.edited_value), 0)
           + pg_column_size(i.header_values))::int AS size
FROM onceward_inbox i WHERE i.id = ANY(@ids::uuid[]) AND i.group_id = @group_id ORDER BY i.place;

-- name: LoadLetter :one
SELECT * FROM onceward_inbox WHERE id = @id AND group_id = @group_id;

-- name: LoadRecords :many
SELECT id, timestamp_ms, key, value, edited_value, header_keys, header_values
FROM onceward_inbox WHERE id = ANY(@ids::uuid[]);

-- name: PickMatchingLetters :many
SELECT i.id, i.partition_id, i.place, i.state, i.version, i.edit_pending, i.erased,
       (coalesce(octet_length(i.value), 0) + coalesce(octet_length(i.edited_value), 0))::int AS size
FROM onceward_inbox i WHERE onceward_matches(i, @partition_ids::int[], (@filter::text)::jsonb);

-- name: PickLetters :many
SELECT i.id, i.partition_id, i.place, i.state, i.version, i.edit_pending, i.erased,
       (coalesce(octet_length(i.value), 0) + coalesce(octet_length(i.edited_value), 0))::int AS size
FROM onceward_inbox i WHERE i.id = ANY(@ids::uuid[]) AND i.group_id = @group_id;

-- name: ReplayLetters :many
UPDATE onceward_inbox
SET state = 'ready', attempts = 0, replayed_at = now(), original_error = error_message, version = version + 1, run_id = @run_id::uuid
WHERE id = ANY(@ids::uuid[])
RETURNING *;

-- name: DiscardLetters :many
WITH unreviewed AS (
    UPDATE onceward_edits e SET state = 'superseded' WHERE e.letter_id = ANY(@ids::uuid[]) AND e.state = 'pending'
)
UPDATE onceward_inbox SET state = 'discarded', in_line = false, closed_at = now(), edit_pending = false, version = version + 1
WHERE id = ANY(@ids::uuid[])
RETURNING id, source_offset, key_hash;

-- Errors go too, as they may quote the payload. So do notices that are still unsent: they carry a copy.
-- name: EraseLetters :many
WITH edits AS (
    UPDATE onceward_edits e SET value = NULL WHERE e.letter_id = ANY(@ids::uuid[])
), notices AS (
    DELETE FROM onceward_outbox o WHERE o.inbox_id = ANY(@ids::uuid[])
)
UPDATE onceward_inbox
SET erased = true, version = version + 1, key = NULL, key_hash = NULL, value = NULL, edited_value = NULL,
    header_keys = '{}', header_values = '{}', error_message = '', error_stack = '', original_error = '', earlier_failures = '[]'
WHERE id = ANY(@ids::uuid[])
RETURNING id, source_offset;

-- The delay is served in the outbox, so that is where it is cut short. The relay leaves alone what is not yet due.
-- name: HastenRetries :many
WITH notices AS (
    UPDATE onceward_outbox o SET due_at = now() WHERE o.inbox_id = ANY(@ids::uuid[]) AND o.due_at > clock_timestamp()
)
UPDATE onceward_inbox SET due_at = now()
WHERE id = ANY(@ids::uuid[]) AND due_at > clock_timestamp()
RETURNING id, source_offset;
