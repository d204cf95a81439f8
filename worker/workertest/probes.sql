-- Watches and disturbs the worker from inside Postgres, so that neither the engine nor the domain needs a hook.
CREATE SCHEMA workertest;

-- Every business record that was committed to the outbox. The relay deletes its own rows.
CREATE TABLE workertest.emitted AS SELECT id, topic, key, value, header_keys, header_values FROM onceward_outbox;

CREATE FUNCTION workertest.copy_emitted() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO workertest.emitted VALUES (NEW.id, NEW.topic, NEW.key, NEW.value, NEW.header_keys, NEW.header_values);
    RETURN NULL;
END $$;

CREATE TRIGGER workertest AFTER INSERT ON onceward_outbox
    FOR EACH ROW WHEN (NEW.inbox_id IS NULL) EXECUTE FUNCTION workertest.copy_emitted();

-- A commit that would apply one of these events fails with the SQLSTATE, or with none loses its connection.
CREATE TABLE workertest.faults (event_id text COLLATE "C" PRIMARY KEY, sqlstate text NOT NULL, once boolean NOT NULL);

-- Sequences count, as they alone survive a rollback.
CREATE SEQUENCE workertest.strikes;
CREATE SEQUENCE workertest.writes;

CREATE FUNCTION workertest.fail_commit() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    fault workertest.faults;
BEGIN
    SELECT f.* INTO fault FROM workertest.faults f JOIN processed_events p USING (event_id)
    WHERE f.event_id = NEW.event_id AND p.processed_at IS NOT NULL;
    IF NOT FOUND THEN
        RETURN NULL;
    END IF;
    IF fault.once THEN
        IF nextval('workertest.once_' || md5(fault.event_id)) > 1 THEN
            RETURN NULL;
        END IF;
    END IF;
    PERFORM nextval('workertest.strikes');
    IF fault.sqlstate = '' THEN
        PERFORM pg_terminate_backend(pg_backend_pid());
        PERFORM pg_sleep(10);
    END IF;
    RAISE EXCEPTION 'injected by workertest: a failed commit' USING ERRCODE = fault.sqlstate;
END $$;

CREATE CONSTRAINT TRIGGER workertest AFTER INSERT OR UPDATE ON processed_events
    DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION workertest.fail_commit();

CREATE FUNCTION workertest.add_fault(event_id text, state text, once boolean) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO workertest.faults VALUES (event_id, state, once);
    EXECUTE 'CREATE SEQUENCE IF NOT EXISTS workertest.once_' || md5(event_id);
END $$;

-- A fault ends once the engine has pinned it on its event, so that the retry or the replay passes.
CREATE FUNCTION workertest.end_fault() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM workertest.faults WHERE event_id = NEW.event_id;
    RETURN NULL;
END $$;

CREATE TRIGGER workertest AFTER INSERT OR UPDATE ON onceward_inbox
    FOR EACH ROW WHEN (NEW.error_message LIKE '%injected by workertest: a failed commit%') EXECUTE FUNCTION workertest.end_fault();

-- For the domain's tables: fails the statements whose numbers are the trigger's arguments.
CREATE FUNCTION workertest.fail_write() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    number text := nextval('workertest.writes');
BEGIN
    IF number = ANY (TG_ARGV) THEN
        RAISE EXCEPTION 'injected by workertest: a failed statement';
    END IF;
    RETURN NULL;
END $$;
