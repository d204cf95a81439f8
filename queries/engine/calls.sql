-- Takes rows whose call is to be made, and records that it may have been before it is.
-- A probe takes any of the rows that have waited longest, so that a run of bad events cannot hide a partner's return.
-- name: LeaseCalls :many
UPDATE onceward_inbox SET calls = calls + 1, calls_unanswered = calls_unanswered + 1
WHERE id = ANY(ARRAY(
    SELECT s.id FROM (
        SELECT w.id, sum(w.bytes) OVER (ORDER BY w.turn ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS bytes_before, w.turn
        FROM (
            SELECT d.id, d.bytes, CASE WHEN @shuffle::boolean THEN random() ELSE row_number() OVER () END AS turn
            FROM (
                SELECT i.id, coalesce(octet_length(i.value), 0) AS bytes FROM onceward_inbox i
                WHERE i.partition_id = @partition_id AND i.partner = @partner AND i.state = 'calling' AND i.due_at <= now()
                  AND i.id <> ALL(@running::uuid[])
                ORDER BY i.due_at, i.place LIMIT @window_rows
            ) d
        ) w
    ) s WHERE coalesce(s.bytes_before, 0) < @max_bytes::bigint ORDER BY s.turn LIMIT @max_rows
))
RETURNING *;

-- Records how calls ended, and returns the rows that still wait for those very calls.
-- A call that was not started leaves no doubt; nor does one that is known not to have reached the partner.
-- name: EndCalls :many
UPDATE onceward_inbox i
SET call_in_doubt = i.call_in_doubt OR u.in_doubt OR i.calls_unanswered > 1,
    calls_unanswered = CASE WHEN u.started THEN 0 ELSE greatest(i.calls_unanswered - 1, 0) END,
    due_at = CASE WHEN u.delay_ms > 0 THEN now() + u.delay_ms * interval '1 millisecond' ELSE i.due_at END
FROM (
    SELECT unnest(@ids::uuid[]) AS id, unnest(@numbers::int[]) AS number, unnest(@started::boolean[]) AS started,
           unnest(@in_doubt::boolean[]) AS in_doubt, unnest(@delays_ms::bigint[]) AS delay_ms
) u
WHERE i.id = u.id AND i.calls = u.number AND i.state = 'calling'
RETURNING i.id;

-- Hands rows back to the decoder when a release has dropped or renamed their partner.
-- name: RecallFromOtherPartners :exec
UPDATE onceward_inbox SET state = 'ready', due_at = NULL
WHERE partition_id = @partition_id AND state = 'calling' AND partner <> ALL(@partners::text[]);
