-- Every engine statement goes by key. Left to itself, the planner scans a table that it takes to be small.
-- name: LimitTransaction :exec
SELECT set_config('enable_seqscan', 'off', true), set_config('jit', 'off', true),
       set_config('lock_timeout', @lock_ms::text, true), set_config('statement_timeout', @statement_ms::text, true),
       set_config('idle_in_transaction_session_timeout', @idle_ms::text, true), set_config('application_name', @label::text, true),
       CASE WHEN @planning::text <> '' THEN set_config('plan_cache_mode', @planning::text, true) END;

-- name: AdvisoryLock :exec
SELECT pg_advisory_xact_lock(@kind::int, @id::int);

-- name: SharedAdvisoryLock :exec
SELECT pg_advisory_xact_lock_shared(@kind::int, @id::int);
