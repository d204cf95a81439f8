-- Without the order, a planner that has seen one long line expects any index to give a match at once.
-- name: HeldKeys :many
SELECT k::bigint FROM unnest(@key_hashes::bigint[]) AS k,
LATERAL (SELECT FROM onceward_inbox i WHERE i.partition_id = @partition_id AND i.key_hash = k AND i.in_line ORDER BY i.place LIMIT 1) line;

-- name: ParkedOffsets :many
SELECT source_offset FROM onceward_inbox
WHERE partition_id = @partition_id AND generation = @generation AND source_offset = ANY(@offsets::bigint[]);

-- name: InsertInbox :copyfrom
INSERT INTO onceward_inbox (
    id, group_id, partition_id, generation, source_offset, state, key_hash, in_line,
    timestamp_ms, key, value, header_keys, header_values,
    event_id, claimed, event_type, aggregate_id, amount, currency,
    attempts, token, due_at, error_class, error_type, error_message, error_stack, failed_at, first_dead_at, partner, cause
) VALUES (
    $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20,
    $21, $22, $23, $24, $25, $26, $27, $28, $29, $30
);

-- name: ReadyRows :many
SELECT id, key_hash, in_line FROM onceward_inbox
WHERE partition_id = @partition_id AND state = 'ready' ORDER BY place LIMIT @max_rows;

-- name: LineFronts :many
SELECT front.id, front.key_hash, front.state FROM unnest(@key_hashes::bigint[]) AS k,
LATERAL (
    SELECT i.id, i.key_hash, i.state, i.place FROM onceward_inbox i
    WHERE i.partition_id = @partition_id AND i.key_hash = k AND i.in_line ORDER BY i.place LIMIT @per_key
) front
ORDER BY front.place;

-- Returns the first of the rows, in order of place, up to a size. The first row always fits.
-- name: LoadInbox :many
SELECT * FROM onceward_inbox WHERE ctid = ANY(ARRAY(
    SELECT s.at FROM (
        SELECT i.ctid::tid AS at, i.place, sum(
            coalesce(octet_length(i.key), 0) + coalesce(octet_length(i.value), 0) + coalesce(octet_length(i.edited_value), 0)
            + CASE WHEN cardinality(i.header_keys) = 0 THEN 0
                   ELSE (SELECT sum(octet_length(h)) FROM unnest(i.header_keys || i.header_values) h) END
        ) OVER (ORDER BY i.place ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS bytes_before
        FROM onceward_inbox i WHERE i.id = ANY(@ids::uuid[])
    ) s WHERE coalesce(s.bytes_before, 0) < @max_bytes::bigint ORDER BY s.place LIMIT @max_rows
)) ORDER BY place;

-- name: HoldRows :exec
UPDATE onceward_inbox SET state = 'held' WHERE id = ANY(@ids::uuid[]) AND state = 'ready';

-- name: DeleteInbox :exec
DELETE FROM onceward_inbox WHERE id = ANY(@ids::uuid[]);

-- name: CloseApplied :exec
UPDATE onceward_inbox SET state = 'applied', in_line = false, due_at = NULL, closed_at = now() WHERE id = ANY(@ids::uuid[]);

-- An empty error class leaves the row's last failure as it is.
-- name: UpdateInbox :exec
UPDATE onceward_inbox i
SET state = u.state::onceward_state, in_line = u.in_line, event_id = u.event_id, claimed = u.claimed,
    event_type = u.event_type, aggregate_id = u.aggregate_id, amount = u.amount, currency = u.currency,
    attempts = u.attempts, partner = u.partner,
    token = CASE WHEN u.state = 'retrying' THEN u.token END,
    due_at = CASE WHEN u.state IN ('retrying', 'calling') THEN u.due_at END,
    earlier_failures = CASE WHEN u.error_class = '' OR i.failed_at IS NULL THEN i.earlier_failures ELSE
        -- The first failure and the latest ones are kept, so that a row cannot grow without bound.
        CASE WHEN jsonb_array_length(i.earlier_failures) >= 100 THEN i.earlier_failures - 1 ELSE i.earlier_failures END
        || jsonb_build_object('class', i.error_class, 'type', i.error_type, 'error', i.error_message,
                              'stack', i.error_stack, 'failed_at', i.failed_at) END,
    error_class = CASE WHEN u.error_class = '' THEN i.error_class ELSE u.error_class END,
    error_type = CASE WHEN u.error_class = '' THEN i.error_type ELSE u.error_type END,
    error_message = CASE WHEN u.error_class = '' THEN i.error_message ELSE u.error_message END,
    error_stack = CASE WHEN u.error_class = '' THEN i.error_stack ELSE u.error_stack END,
    cause = CASE WHEN u.error_class = '' THEN i.cause ELSE u.cause END,
    failed_at = CASE WHEN u.error_class = '' THEN i.failed_at ELSE now() END,
    first_dead_at = coalesce(i.first_dead_at, CASE WHEN u.state = 'dead' THEN now() END),
    closed_at = CASE WHEN u.state::onceward_state > 'dead' THEN now() END
FROM (
    SELECT unnest(@ids::uuid[]) AS id, unnest(@states::text[]) AS state, unnest(@in_line::boolean[]) AS in_line,
           unnest(@event_ids::text[]) AS event_id, unnest(@claimed::boolean[]) AS claimed,
           unnest(@event_types::text[]) AS event_type, unnest(@aggregate_ids::text[]) AS aggregate_id,
           unnest(@amounts::bigint[]) AS amount, unnest(@currencies::text[]) AS currency,
           unnest(@attempts::int[]) AS attempts, unnest(@tokens::uuid[]) AS token, unnest(@due_at::timestamptz[]) AS due_at,
           unnest(@error_classes::text[]) AS error_class, unnest(@error_types::text[]) AS error_type,
           unnest(@error_messages::text[]) AS error_message, unnest(@error_stacks::text[]) AS error_stack,
           unnest(@partners::text[]) AS partner, unnest(@causes::bigint[]) AS cause
) u
WHERE i.id = u.id;

-- Restores the rule that the first of a line is never held. Run it for every key that lost a row.
-- name: PromoteLines :execrows
UPDATE onceward_inbox SET state = 'ready'
WHERE state = 'held' AND id = ANY(ARRAY(
    SELECT first.id FROM unnest(@key_hashes::bigint[]) AS k,
    LATERAL (
        SELECT i.id FROM onceward_inbox i
        WHERE i.partition_id = @partition_id AND i.key_hash = k AND i.in_line ORDER BY i.place LIMIT 1
    ) first
));

-- Takes rows out of their lines after the ordering policy was loosened.
-- name: LeaveLines :many
UPDATE onceward_inbox SET in_line = false
WHERE id = ANY(ARRAY(
    SELECT i.id FROM onceward_inbox i
    WHERE i.partition_id = @partition_id AND i.in_line AND (i.state = 'dead' OR (@retrying_too::boolean AND i.state = 'retrying'))
    LIMIT 5000
))
RETURNING key_hash;

-- A token counts once: the update uses it up.
-- name: RedeemTokens :many
UPDATE onceward_inbox SET state = 'ready', token = NULL, due_at = NULL
WHERE state = 'retrying' AND token = ANY(@tokens::uuid[]) AND group_id = @group_id
RETURNING partition_id;

-- Finds retries whose record left the outbox long ago and never came back, and restarts their clock.
-- name: TakeOverdueRetries :many
UPDATE onceward_inbox SET due_at = now()
WHERE id = ANY(ARRAY(
    SELECT i.id FROM onceward_inbox i
    WHERE i.group_id = @group_id AND i.state = 'retrying' AND i.partition_id = ANY(@partition_ids::int[])
      AND i.due_at < now() - (sqlc.arg(overdue_ms)::bigint * interval '1 millisecond')
      AND NOT EXISTS (SELECT FROM onceward_outbox o WHERE o.inbox_id = i.id)
    ORDER BY i.due_at LIMIT @max_rows FOR NO KEY UPDATE SKIP LOCKED
))
RETURNING id;

-- For each key, the place of the first row that would still hold it if the given rows and the held ones went through.
-- name: OtherHolders :many
SELECT k::bigint AS key_hash, holder.place FROM unnest(@key_hashes::bigint[]) AS k,
LATERAL (
    SELECT i.place FROM onceward_inbox i
    WHERE i.partition_id = @partition_id AND i.key_hash = k AND i.in_line AND i.state <> 'held' AND i.id <> ALL(@ids::uuid[])
    ORDER BY i.place LIMIT 1
) holder;
