-- One page of the group's ids, and which of them may go. An id with conflicts or edits stays.
-- name: PageOfIDs :many
SELECT p.event_id, p.partition_id, p.event_time,
       coalesce(p.event_time < @cutoff::timestamptz AND p.processed_at < @cutoff::timestamptz AND NOT EXISTS (
           SELECT FROM onceward_variants v WHERE v.event_id = p.event_id AND v.group_id = p.group_id
       ), false)::boolean AS expired
FROM processed_events p WHERE p.event_id > @after AND p.group_id = @group_id
ORDER BY p.event_id LIMIT @max_rows;

-- name: RaiseHorizon :exec
UPDATE onceward_groups SET pruned_before = greatest(pruned_before, @horizon::timestamptz) WHERE id = @id;

-- The horizon is checked here too: a restore may have taken it back since it was raised.
-- name: PruneIDs :exec
WITH gone AS (
    DELETE FROM processed_events e
    WHERE e.event_id = ANY(@event_ids::text[]) AND e.group_id = @group_id AND e.processed_at IS NOT NULL
      AND e.event_time < (SELECT g.pruned_before FROM onceward_groups g WHERE g.id = @group_id)
    RETURNING e.partition_id
)
UPDATE onceward_partitions p SET pruned_applied = p.pruned_applied + c.n
FROM (SELECT partition_id, count(*) AS n FROM gone GROUP BY 1) c WHERE p.id = c.partition_id;

-- name: PruneLetters :many
WITH gone AS (
    DELETE FROM onceward_inbox WHERE id = ANY(ARRAY(
        SELECT i.id FROM onceward_inbox i WHERE i.partition_id = @partition_id AND i.closed_at < @cutoff::timestamptz LIMIT @max_rows
    ))
    RETURNING id, state
), edits AS (
    DELETE FROM onceward_edits WHERE letter_id = ANY(ARRAY(SELECT gone.id FROM gone))
)
SELECT state FROM gone;

-- name: CountPrunedDiscards :exec
UPDATE onceward_partitions SET pruned_discarded = pruned_discarded + @n WHERE id = @id;
