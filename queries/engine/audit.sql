-- name: InsertAudit :one
INSERT INTO onceward_audit (id, group_name, operator, action, reason, detail)
VALUES (@id, @group_name, @operator, @action, @reason, (@detail::text)::jsonb) RETURNING *;

-- name: ListAudit :many
SELECT * FROM onceward_audit
WHERE group_name = @group_name AND id < @before AND @action::text IN ('', action) AND @operator::text IN ('', operator)
ORDER BY id DESC LIMIT @max_rows;
