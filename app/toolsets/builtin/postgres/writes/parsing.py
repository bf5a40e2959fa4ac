"""Reads one statement with Postgres's own parser."""

from dataclasses import dataclass

import postgast
from google.protobuf.message import DecodeError

from app.tools.tool import InvalidArguments
from app.toolsets.builtin.postgres.tokens import called_names, tokens_of
from app.toolsets.builtin.postgres.writes.change import Change
from app.toolsets.builtin.postgres.writes.ddl import ddl_change
from app.toolsets.builtin.postgres.writes.dml import Dml, dml_change


@dataclass(frozen=True)
class Write:
    """A statement that `postgres_execute` can plan and run."""

    sql: str
    change: Change
    # Every name that it mentions, and those that may be of functions.
    words: frozenset[str]
    called: frozenset[str]


def parse_write(written: str) -> Write:
    """Raises InvalidArguments."""
    sql = written.removeprefix("\ufeff").strip()
    tokens = tokens_of(sql)
    try:
        statements = postgast.parse(sql).stmts
        if len(statements) != 1:
            raise InvalidArguments("give exactly one statement; it runs in a transaction of its own")
        statement = postgast.unwrap_node(statements[0].stmt)
        change = dml_change(statement) if isinstance(statement, Dml) else ddl_change(statement)
    except postgast.PgQueryError as error:
        raise InvalidArguments(f"this is not valid SQL: {error}") from None
    except DecodeError:
        raise InvalidArguments("the statement is nested too deeply") from None
    return Write(sql, change, frozenset(token.name for token in tokens if token.name), called_names(tokens))
