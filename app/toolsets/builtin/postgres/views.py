"""The queries behind the reads that take no SQL."""

from app.config.postgres_url import APPLICATION_NAME

# Sessions that do the same, literals aside, are one row. One that blocks others and does not wait is always its own.
ACTIVITY = f"""
WITH session AS (
    SELECT *, CASE WHEN wait_event_type = 'Lock' THEN pg_blocking_pids(pid) ELSE '{{}}' END AS blockers
    FROM pg_stat_activity WHERE pid <> pg_backend_pid() AND datname IS NOT NULL
), blocking AS (
    SELECT blocker AS pid, count(*) AS blocks FROM session, unnest(blockers) AS blocker GROUP BY blocker
), alike AS (
    SELECT array_agg(pid ORDER BY xact_start, pid) AS pids, datname, usename, application_name,
           array_agg(DISTINCT host(client_addr)) FILTER (WHERE client_addr IS NOT NULL) AS clients,
           state, wait_event_type, wait_event, min(xact_start) AS xact_start, min(state_change) AS state_change,
           max(blocks) FILTER (WHERE blockers = '{{}}') AS blocks,
           (array_agg(left(query, 500) ORDER BY xact_start, pid))[1] AS query
    FROM session LEFT JOIN blocking USING (pid)
    WHERE application_name <> '{APPLICATION_NAME}' OR blocks > 0 OR xact_start < now() - interval '1 minute'
    GROUP BY datname, usename, application_name, state, wait_event_type, wait_event,
             CASE WHEN state <> 'idle' THEN regexp_replace(query, '''[^'']*''|\\m[0-9]+', '', 'g') END,
             CASE WHEN blocks > 0 AND blockers = '{{}}' THEN pid END
)
SELECT array_to_string(pids[:10], ' ') || CASE WHEN cardinality(pids) > 10 THEN ' ...' ELSE '' END AS pid,
       cardinality(pids) AS sessions, datname, usename, application_name,
       array_to_string(clients[:3], ' ') || CASE WHEN cardinality(clients) > 3 THEN ' ...' ELSE '' END AS client_addr,
       state, wait_event_type, wait_event, date_trunc('second', now() - xact_start) AS transaction_age,
       date_trunc('second', now() - state_change) AS in_state_for, coalesce(blocks, 0) AS blocks,
       ARRAY(SELECT DISTINCT blocker FROM session, unnest(blockers) AS blocker
             WHERE pid = ANY (pids) AND blocker <> ALL (pids) ORDER BY blocker) AS blocked_by,
       query
FROM alike
ORDER BY blocks DESC, state = 'idle', xact_start, pids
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

# Measuring a table takes a lock, which would queue behind one that is held or wanted in ACCESS EXCLUSIVE mode.
SIZES = """
WITH locked AS (
    SELECT coalesce(indrelid, relation) AS relid FROM pg_locks LEFT JOIN pg_index ON indexrelid = relation
    WHERE mode = 'AccessExclusiveLock' AND relation IS NOT NULL
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
), measured AS MATERIALIZED (
    SELECT stats.*, is_locked, CASE WHEN NOT is_locked THEN pg_indexes_size(relid) END AS index_bytes,
           CASE WHEN is_locked THEN relpages * current_setting('block_size')::bigint
                ELSE pg_total_relation_size(relid) END AS bytes
    FROM pg_stat_user_tables AS stats JOIN pg_class ON oid = relid,
         LATERAL (SELECT relid IN (TABLE locked) AS is_locked) AS lock
)
SELECT relid::regclass AS table,
       CASE WHEN is_locked THEN 'locked; ' || pg_size_pretty(bytes) || ' without indexes when last analysed'
            ELSE pg_size_pretty(bytes) END AS total,
       pg_size_pretty(index_bytes) AS indexes, n_live_tup AS live_rows, n_dead_tup AS dead_rows,
       seq_scan, idx_scan, date_trunc('second', greatest(last_vacuum, last_autovacuum)) AS last_vacuum
FROM measured
ORDER BY is_locked DESC, bytes DESC NULLS LAST
LIMIT 50
"""

TABLES = """
SELECT c.oid::regclass AS name,
       CASE relkind WHEN 'v' THEN 'view' WHEN 'm' THEN 'materialized view' WHEN 'p' THEN 'partitioned table'
                    WHEN 'f' THEN 'foreign table' ELSE 'table' END AS kind,
       (SELECT string_agg(quote_ident(attname), ' ' ORDER BY attnum) FROM pg_attribute
        WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped) AS columns
FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = relnamespace
WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT relispartition AND nspname !~ '^(pg_|information_schema$)'
ORDER BY nspname, relname
"""

_TABLE = """
SELECT kind, name, definition FROM (
    SELECT 1, attnum, 'column', quote_ident(attname),
           concat(format_type(atttypid, atttypmod), CASE WHEN attnotnull THEN ' NOT NULL' END,
                  CASE WHEN attgenerated = '' THEN ' DEFAULT ' ELSE ' GENERATED ' END || pg_get_expr(adbin, adrelid))
    FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    WHERE attrelid = {table} AND attnum > 0 AND NOT attisdropped
  UNION ALL
    SELECT 2, 0, CASE WHEN indisvalid THEN 'index' ELSE 'INVALID index' END, indexrelid::regclass::text,
           format('%s; scans: %s', pg_get_indexdef(indexrelid), pg_stat_get_numscans(indexrelid))
    FROM pg_index WHERE indrelid = {table}
  UNION ALL
    SELECT 3, 0, CASE WHEN conrelid = {table} THEN 'constraint' ELSE 'constraint of ' || conrelid::regclass END,
           quote_ident(conname), pg_get_constraintdef(oid)
    FROM pg_constraint WHERE {table} IN (conrelid, confrelid) AND contype <> 'n'
  UNION ALL
    SELECT 4, 0, CASE WHEN tgenabled = 'D' THEN 'disabled trigger' ELSE 'trigger' END, quote_ident(tgname),
           pg_get_triggerdef(oid)
    FROM pg_trigger WHERE tgrelid = {table} AND NOT tgisinternal
  UNION ALL
    SELECT 5, 0, 'view', oid::regclass::text, pg_get_viewdef(oid)
    FROM pg_class WHERE oid = {table} AND relkind IN ('v', 'm')
  UNION ALL
    SELECT 6, 0, 'partition or child', oid::regclass::text, pg_get_expr(relpartbound, oid)
    FROM pg_inherits JOIN pg_class ON oid = inhrelid WHERE inhparent = {table}
) AS part(section, place, kind, name, definition)
ORDER BY section, place, name
"""


def definition_of(table: str) -> str:
    literal = "'" + table.replace("'", "''") + "'"
    return _TABLE.format(table=f"{literal}::regclass")
