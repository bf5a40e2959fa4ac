"""What a statement's text alone says about what it will do."""

from dataclasses import dataclass
from typing import Literal

from postgast import pg_query_pb2 as sql

from app.toolsets.builtin.postgres.tokens import quoted
from app.toolsets.builtin.postgres.writes.locks import Lock

Event = Literal["insert", "update", "delete", "truncate"]


@dataclass(frozen=True)
class Named:
    """A relation that a statement names, and the lock that it takes on it."""

    name: str
    lock: Lock
    # Of an index: the lock on its table.
    table_lock: Lock | None = None
    # The role must own what the statement works on, but not what it only refers to.
    is_worked_on: bool = True


@dataclass(frozen=True)
class Change:
    """One statement of DML or DDL. What it works on comes first in `named`."""

    named: tuple[Named, ...]
    is_dml: bool = False
    # What it does to rows, which decides the triggers and cascades that follow.
    events: frozenset[Event] = frozenset()
    # The columns that it updates, where that is known.
    assigned: frozenset[str] | None = None
    # Queries that give one row for each that it changes or destroys.
    row_queries: tuple[str, ...] = ()
    # Columns, constraints and triggers of its table: those that must exist, that must not, and that it alters or drops.
    needs: frozenset[str] = frozenset()
    adds: frozenset[str] = frozenset()
    alters: frozenset[str] = frozenset()
    # Whether foreign keys on what it alters are dropped or rebuilt, which locks their other tables.
    rebuilds_keys: bool = False
    drops: bool = False
    changes_partitions: bool = False
    # The schema, if given, and the name of a table or index that it creates.
    new_table: tuple[str, str] | None = None
    new_index: str | None = None
    # What will do in place of ownership.
    privilege: Literal["TRUNCATE", "MAINTAIN"] | None = None
    # Postgres runs these in several transactions of their own, so a failure can leave something behind.
    is_concurrent: bool = False
    is_vacuum: bool = False
    warnings: tuple[str, ...] = ()


def name_of(relation: sql.RangeVar) -> str:
    return quoted(relation.catalogname, relation.schemaname, relation.relname)
