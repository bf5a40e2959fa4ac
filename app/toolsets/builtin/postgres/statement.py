"""What a read-only transaction does not stop: COPY TO PROGRAM, DO, and functions such as pg_terminate_backend."""

import re
from dataclasses import dataclass

from app.tools.tool import InvalidArguments

# A nested comment is not skipped, so nothing can hide the true first word.
_FIRST_WORD = re.compile(r"(?:[\s(]|--[^\n\r]*+|/\*(?:(?!/\*|\*/).)*+\*/)*+([A-Za-z]+)", re.DOTALL)
_LAST_SEMICOLON = re.compile(r";\s*+(?:--[^\n'\"$;]*+)?\Z")
_QUERIES = ("select", "with", "values", "table")
_REPORTS = ("explain", "show")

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
VOLATILE_FUNCTIONS_NAMED = """
SELECT DISTINCT proname FROM pg_catalog.pg_proc
WHERE (provolatile = 'v' OR proname ~ '^(crosstab|connectby|xpath_table)')
  AND prorettype <> 'trigger'::regtype AND NOT 'internal'::regtype = ANY (proargtypes)
  AND strpos(lower($1::text COLLATE "C"), lower(replace(proname, '"', '""') COLLATE "C")) > 0
"""


@dataclass(frozen=True)
class Statement:
    sql: str
    # Whether it can stand as a subquery.
    is_query: bool

    @classmethod
    def of(cls, written: str) -> "Statement":
        sql = _LAST_SEMICOLON.sub("", written.removeprefix("\ufeff").strip())
        first = _FIRST_WORD.match(sql)
        verb = first[1].lower() if first else ""
        if verb not in _QUERIES + _REPORTS:
            raise InvalidArguments("only SELECT, WITH, VALUES, TABLE, EXPLAIN and SHOW can be run")
        if 'u&"' in sql.lower():
            raise InvalidArguments('write names plainly, without U&"..." escapes')
        return cls(sql, verb in _QUERIES)

    def may_have_effect_through(self, volatile_function: str) -> bool:
        """Errs towards yes: strings and comments are searched too."""
        if _HARMLESS_VOLATILE.fullmatch(volatile_function):
            return False
        name = re.escape(volatile_function.replace('"', '""'))
        word = rf'"?(?<![A-Za-z_]){name}(?![\w$])"?'
        # `(argument).function` is a call too, and a comment may stand between a call's parts.
        has_comment = "--" in self.sql or "/*" in self.sql
        return bool(re.search(word if has_comment else rf"{word}\s*\(|\.\s*{word}", self.sql, re.IGNORECASE))
