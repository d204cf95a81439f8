-- Counts the death of the last owner against whatever it had marked as running.
-- name: ChargeSuspects :many
UPDATE onceward_suspects
SET deaths = deaths + (@died::boolean AND running <> '')::int,
    deaths_in_code = deaths_in_code + (@died::boolean AND running IN ('decoder', 'code'))::int,
    died_decoding = CASE WHEN @died::boolean AND running <> '' THEN running = 'decoder' ELSE died_decoding END,
    running = ''
WHERE partition_id = @partition_id
RETURNING generation, source_offset, deaths, deaths_in_code, died_decoding;

-- The mark has to outlive the worker, not Postgres, so it need not wait for the disk.
-- name: MarkSuspect :exec
INSERT INTO onceward_suspects (partition_id, generation, source_offset, running)
SELECT @partition_id, @generation, @source_offset, @running FROM set_config('synchronous_commit', 'off', true)
ON CONFLICT (partition_id, generation, source_offset) DO UPDATE SET running = excluded.running;

-- name: ClearSuspects :exec
DELETE FROM onceward_suspects WHERE partition_id = $1;

-- name: ForgetSuspect :exec
DELETE FROM onceward_suspects WHERE partition_id = $1 AND generation = $2 AND source_offset = $3;
