ACTIVITY = """
SELECT pid, datname, usename, application_name, client_addr, state, wait_event_type, wait_event,
       date_trunc('second', now() - xact_start) AS transaction_age,
       date_trunc('second', now() - state_change) AS in_state_for,
       pg_blocking_pids(pid) AS blocked_by, left(query, 500) AS query
FROM pg_stat_activity
WHERE pid <> pg_backend_pid() AND datname IS NOT NULL
ORDER BY state = 'idle', xact_start, pid
"""

LOCKS = """
SELECT waiting.pid, wanted.locktype, wanted.mode, wanted.relation::regclass AS relation,
       date_trunc('second', now() - waiting.query_start) AS waiting_for, left(waiting.query, 500) AS query,
       blocker.pid AS blocked_by, holder.usename AS blocker_user, holder.application_name AS blocker_application,
       holder.state AS blocker_state, date_trunc('second', now() - holder.xact_start) AS blocker_transaction_age,
       left(holder.query, 500) AS blocker_query
FROM pg_locks AS wanted
JOIN pg_stat_activity AS waiting USING (pid)
CROSS JOIN LATERAL unnest(pg_blocking_pids(wanted.pid)) AS blocker(pid)
LEFT JOIN pg_stat_activity AS holder ON holder.pid = blocker.pid
WHERE NOT wanted.granted
ORDER BY waiting.query_start
"""

SIZES = """
SELECT relid::regclass AS table, pg_size_pretty(pg_total_relation_size(relid)) AS total,
       pg_size_pretty(pg_indexes_size(relid)) AS indexes, n_live_tup AS live_rows, n_dead_tup AS dead_rows,
       seq_scan, idx_scan, date_trunc('second', greatest(last_vacuum, last_autovacuum)) AS last_vacuum
FROM pg_stat_user_tables
ORDER BY pg_total_relation_size(relid) DESC NULLS LAST
LIMIT 50
"""
