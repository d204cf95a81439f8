-- With no content, every later copy is a duplicate. With no event time, retention keeps the row.
-- name: ImportIDs :execrows
INSERT INTO processed_events (event_id, group_id, processed_at)
SELECT unnest(@event_ids::text[]), @group_id, now()
ON CONFLICT DO NOTHING;

-- Those of the ids that a worker has read from Kafka.
-- name: CountReadIDs :one
SELECT count(*) AS n, coalesce(min(event_id), '')::text AS example FROM processed_events
WHERE event_id = ANY(@event_ids::text[]) AND group_id = @group_id AND partition_id IS NOT NULL;
