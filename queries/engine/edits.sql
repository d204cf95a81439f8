-- name: InsertEdit :one
INSERT INTO onceward_edits (id, letter_id, state, value, operator, reason)
VALUES (@id, @letter_id, @state, @value, @operator, @reason) RETURNING *;

-- name: EditsOfLetter :many
SELECT * FROM onceward_edits WHERE letter_id = $1 ORDER BY at, id;

-- name: FindEdit :one
SELECT letter_id, operator, state FROM onceward_edits WHERE id = $1;

-- name: ReviewEdit :one
UPDATE onceward_edits SET state = @state, reviewer = @reviewer, reviewed_at = now() WHERE id = @id AND state = 'pending' RETURNING *;

-- name: SupersedeEdits :exec
UPDATE onceward_edits SET state = 'superseded' WHERE letter_id = @letter_id AND state = @state AND state <> 'rejected' AND id <> @by_edit;

-- A NULL value leaves the edit in force as it is.
-- name: MarkEdited :exec
UPDATE onceward_inbox SET edited_value = coalesce(sqlc.narg(value), edited_value), edit_pending = @pending, version = version + 1
WHERE id = @id;
