-- +goose Up

-- The oldest and the newest dead letters, without a scan. The id tells when a row was parked, not when it died.
CREATE INDEX onceward_inbox_dead_since ON onceward_inbox (group_id, first_dead_at) WHERE state = 'dead';
