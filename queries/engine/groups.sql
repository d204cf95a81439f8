-- name: GroupOfDomain :one
SELECT * FROM onceward_groups WHERE domain = $1;

-- name: PauseCalls :exec
UPDATE onceward_groups SET calls_paused = @reason::text WHERE id = @id AND calls_paused IS NULL;

-- name: ResumeCalls :execrows
UPDATE onceward_groups SET calls_paused = NULL WHERE id = @id AND calls_paused IS NOT NULL;
