-- The subquery hides the ids from the planner, which would weigh each one.
-- name: FindClaims :many
SELECT event_id, content, content_version FROM processed_events
WHERE event_id = ANY((SELECT @event_ids::text[])::text[]) AND group_id = @group_id;

-- name: InsertClaims :copyfrom
INSERT INTO processed_events (
    source_offset, processed_at, event_time, partition_id, group_id, content_version, content, event_id, aggregate_id, event_type
) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10);

-- name: MarkProcessed :execrows
UPDATE processed_events SET processed_at = now()
WHERE event_id = ANY(@event_ids::text[]) AND group_id = @group_id AND processed_at IS NULL;

-- name: MarkUnprocessed :exec
UPDATE processed_events SET processed_at = NULL
WHERE event_id = ANY(@event_ids::text[]) AND group_id = @group_id;

-- Returns, for each id and content, the inbox row that brought it first.
-- name: ClaimVariants :many
INSERT INTO onceward_variants AS v (group_id, event_id, content, inbox_id)
SELECT DISTINCT ON (u.event_id, u.content) @group_id, u.event_id, u.content, u.inbox_id
FROM (
    SELECT unnest(@event_ids::text[]) AS event_id, unnest(@contents::bytea[]) AS content, unnest(@inbox_ids::uuid[]) AS inbox_id
) u
ORDER BY u.event_id, u.content, u.inbox_id
ON CONFLICT (event_id, group_id, content) DO UPDATE SET inbox_id = v.inbox_id
RETURNING event_id, content, inbox_id;
