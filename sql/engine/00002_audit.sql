-- +goose Up

-- What operators did. A row is written in the transaction of the action that it records.
CREATE TABLE onceward_audit (
    -- A UUIDv7: unlike a sequence, it is not handed out again after a restore.
    id         uuid PRIMARY KEY,
    at         timestamptz NOT NULL DEFAULT now(),
    group_name text NOT NULL,
    -- The name that the operator gave. Only the role is vouched for by Postgres.
    operator   text NOT NULL,
    db_role    text NOT NULL DEFAULT session_user,
    action     text NOT NULL,
    reason     text NOT NULL,
    detail     jsonb NOT NULL
);

CREATE INDEX onceward_audit_action ON onceward_audit (group_name, action, at);

-- +goose StatementBegin
CREATE FUNCTION onceward_refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION '% is append-only', TG_TABLE_NAME;
END $$;
-- +goose StatementEnd

CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON onceward_audit
    FOR EACH STATEMENT EXECUTE FUNCTION onceward_refuse_change();
