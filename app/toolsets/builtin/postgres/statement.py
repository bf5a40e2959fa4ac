"""Admits only queries: a read-only transaction does not stop COPY TO PROGRAM or DO."""

from dataclasses import dataclass

from app.tools.tool import InvalidArguments
from app.toolsets.builtin.postgres.tokens import called_names, tokens_of

_QUERIES = ("select", "with", "values", "table")
_REPORTS = ("explain", "show")


@dataclass(frozen=True)
class Statement:
    """One read."""

    sql: str
    # Whether it can stand as a subquery.
    is_query: bool
    # The functions that it may call.
    called: frozenset[str]

    @classmethod
    def of(cls, written: str) -> "Statement":
        sql = written.removeprefix("\ufeff").strip()
        tokens = tokens_of(sql)
        verb = next((token.text.lower() for token in tokens if token.text != "("), "")
        if verb not in _QUERIES + _REPORTS:
            raise InvalidArguments("only SELECT, WITH, VALUES, TABLE, EXPLAIN and SHOW can be run")
        if tokens[-1].text == ";":
            sql = sql.encode()[: tokens[-1].end - 1].decode()
        return cls(sql, verb in _QUERIES, called_names(tokens))
