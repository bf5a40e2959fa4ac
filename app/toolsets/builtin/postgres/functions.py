"""Finds calls to functions whose effects no transaction holds back, such as pg_terminate_backend or dblink."""

import re
from collections.abc import Collection

from app.toolsets.builtin.postgres.server import Connection

# Postgres marks every function with an effect as volatile, and also these, which only observe.
_HARMLESS_VOLATILE = re.compile(
    r"random|random_normal|gen_random_uuid|clock_timestamp|timeofday|current_query|pg_sleep(_for|_until)?"
    r"|pg_(database|tablespace|relation|total_relation|table|indexes)_size|pg_stat_get_\w+|pg_lock_status"
    r"|pg_(safe_snapshot_)?blocking_pids|pg_is_in_recovery|pg_is_wal_replay_paused|pg_current_wal(_insert|_flush)?_lsn"
    r"|pg_last_(wal_(receive|replay)_lsn|xact_replay_timestamp)|pg_control_\w+|pg_xact_(status|commit_timestamp)"
    r"|pg_partition_(tree|ancestors)|pg_sequence_last_value|pg_ls_waldir|pg_notification_queue_usage"
    r"|pg_stat_statements(_info)?|pgstat(tuple|tuple_approx|index)"
)
# The three named here are marked stable, but run SQL that they are given as text.
_VOLATILE_AMONG = """
SELECT DISTINCT proname FROM pg_catalog.pg_proc
WHERE proname = ANY ($1::text[]) AND (provolatile = 'v' OR proname ~ '^(crosstab|connectby|xpath_table)')
  AND prorettype <> 'trigger'::regtype AND NOT 'internal'::regtype = ANY (proargtypes)
ORDER BY proname
"""


async def function_with_effects(
    connection: Connection, called: Collection[str], trusted: Collection[str]
) -> str | None:
    for (function,) in await connection.fetch(_VOLATILE_AMONG, list(called)):
        if function not in trusted and not _HARMLESS_VOLATILE.fullmatch(function):
            return str(function)
    return None
