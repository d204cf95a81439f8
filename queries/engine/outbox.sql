-- name: InsertOutbox :copyfrom
INSERT INTO onceward_outbox (due_at, inbox_id, topic, key, value, header_keys, header_values)
VALUES ($1, $2, $3, $4, $5, $6, $7);
