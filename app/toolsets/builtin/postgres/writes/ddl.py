"""Reads the statements of DDL whose locks are known. Any other is refused, since its plan could not be trusted."""

from collections.abc import Iterable

import postgast
from google.protobuf.message import Message
from postgast import pg_query_pb2 as sql

from app.tools.tool import InvalidArguments
from app.toolsets.builtin.postgres.tokens import quoted
from app.toolsets.builtin.postgres.writes.change import Change, Named, name_of
from app.toolsets.builtin.postgres.writes.locks import Lock, alter_table_lock

SUPPORTED = (
    "INSERT, UPDATE, DELETE, MERGE, TRUNCATE; CREATE INDEX, TABLE or STATISTICS; ALTER TABLE or SEQUENCE; "
    "DROP INDEX, TABLE or VIEW; REINDEX, VACUUM or ANALYZE of named tables; REFRESH MATERIALIZED VIEW"
)
_BLOCKS_ALL, _BLOCKS_NONE = Lock.ACCESS_EXCLUSIVE, Lock.SHARE_UPDATE_EXCLUSIVE
_RENAMED_PARTS = (sql.OBJECT_COLUMN, sql.OBJECT_TABCONSTRAINT)
_REBUILD_KEYS = (sql.AT_DropConstraint, sql.AT_DropColumn, sql.AT_AlterColumnType)
_NAME_NO_PART = (sql.AT_SetTableSpace, sql.AT_SetAccessMethod, sql.AT_AddColumn)
# The lock on a relation that a statement refers to, by the field of the syntax tree that holds it.
_REFERRED = {
    "pktable": Lock.SHARE_ROW_EXCLUSIVE,
    "name": _BLOCKS_ALL,
    "inh_relations": _BLOCKS_NONE,
    "relation": Lock.ACCESS_SHARE,
}


def ddl_change(statement: Message) -> Change:
    if any(getattr(node, "behavior", None) == sql.DROP_CASCADE for _, node in postgast.walk(statement)):
        raise InvalidArguments("CASCADE would reach objects that the approver is not shown; name each of them")
    match statement:
        case sql.IndexStmt():
            return _create_index(statement)
        case sql.DropStmt(remove_type=sql.OBJECT_INDEX | sql.OBJECT_TABLE | sql.OBJECT_VIEW | sql.OBJECT_MATVIEW):
            return _drop(statement)
        case sql.AlterTableStmt(objtype=sql.OBJECT_TABLE):
            return _alter_table(statement)
        case sql.RenameStmt(rename_type=kind) if kind == sql.OBJECT_TABLE or kind in _RENAMED_PARTS:
            old, new = ([statement.subname], [statement.newname]) if statement.subname else ([], [])
            named = _all([statement.relation], _BLOCKS_ALL)
            return Change(named, needs=frozenset(old), alters=frozenset(old), adds=frozenset(new))
        case sql.CreateStmt() if statement.relation.relpersistence != "t":
            return _create_table(statement)
        case sql.TruncateStmt():
            tables = [node.range_var for node in statement.relations]
            rows = tuple(f"SELECT FROM {'' if table.inh else 'ONLY '}{name_of(table)}" for table in tables)
            named = _all(tables, _BLOCKS_ALL)
            return Change(named, events=frozenset(["truncate"]), row_queries=rows, privilege="TRUNCATE")
        case sql.ReindexStmt(kind=sql.REINDEX_OBJECT_INDEX | sql.REINDEX_OBJECT_TABLE):
            return _reindex(statement)
        case sql.VacuumStmt() if statement.rels:
            lock = _BLOCKS_ALL if _is_on("full", statement.options) else _BLOCKS_NONE
            named = _all((node.vacuum_relation.relation for node in statement.rels), lock)
            return Change(named, privilege="MAINTAIN", is_vacuum=statement.is_vacuumcmd)
        case sql.RefreshMatViewStmt():
            lock = Lock.EXCLUSIVE if statement.concurrent else _BLOCKS_ALL
            return Change(_all([statement.relation], lock), privilege="MAINTAIN")
        case sql.AlterSeqStmt():
            return Change(_all([statement.sequence], Lock.SHARE_ROW_EXCLUSIVE))
        case sql.CreateStatsStmt():
            return Change(_all((node.range_var for node in statement.relations), _BLOCKS_NONE))
    raise InvalidArguments(f"only these can be run, with no BEGIN or COMMIT: {SUPPORTED}")


def _all(relations: Iterable[sql.RangeVar], lock: Lock) -> tuple[Named, ...]:
    return tuple(Named(name_of(relation), lock) for relation in relations)


def _is_on(name: str, options: Iterable[sql.Node]) -> bool:
    """The last mention counts. Its value is absent, a word or a number."""
    for option in reversed([node.def_elem for node in options]):
        if option.defname == name:
            word = option.arg.string.sval.lower()
            return not option.HasField("arg") or word in ("true", "on") or bool(option.arg.integer.ival)
    return False


def _referred(parts: Iterable[sql.Node]) -> tuple[Named, ...]:
    return tuple(
        Named(name_of(node), _REFERRED.get(field, _BLOCKS_ALL), is_worked_on=False)
        for part in parts
        for field, node in postgast.walk(part)
        if isinstance(node, sql.RangeVar)
    )


def _create_index(statement: sql.IndexStmt) -> Change:
    columns = {node.index_elem.name for node in (*statement.index_params, *statement.index_including_params)}
    return Change(
        _all([statement.relation], _BLOCKS_NONE if statement.concurrent else Lock.SHARE),
        needs=frozenset(columns - {""}),
        new_index=statement.idxname or None,
        is_concurrent=statement.concurrent,
    )


def _drop(statement: sql.DropStmt) -> Change:
    names = [quoted(*(part.string.sval for part in node.list.items)) for node in statement.objects]
    if statement.remove_type == sql.OBJECT_INDEX:
        table_lock = _BLOCKS_NONE if statement.concurrent else _BLOCKS_ALL
        named = tuple(Named(name, _BLOCKS_ALL, table_lock) for name in names)
        return Change(named, drops=True, is_concurrent=statement.concurrent)
    rows = tuple(f"SELECT FROM {name}" for name in names if statement.remove_type == sql.OBJECT_TABLE)
    return Change(tuple(Named(name, _BLOCKS_ALL) for name in names), drops=True, row_queries=rows)


def _reindex(statement: sql.ReindexStmt) -> Change:
    name = name_of(statement.relation)
    if _is_on("concurrently", statement.params):
        return Change((Named(name, _BLOCKS_NONE, _BLOCKS_NONE),), privilege="MAINTAIN", is_concurrent=True)
    named = Named(name, _BLOCKS_ALL if statement.kind == sql.REINDEX_OBJECT_INDEX else Lock.SHARE, Lock.SHARE)
    warning = "Without CONCURRENTLY each index is locked while it is rebuilt, which stops nearly all queries too."
    return Change((named,), privilege="MAINTAIN", warnings=(warning,))


def _create_table(statement: sql.CreateStmt) -> Change:
    is_partition = statement.HasField("partbound")
    parents = _all((node.range_var for node in statement.inh_relations), _BLOCKS_ALL if is_partition else _BLOCKS_NONE)
    own_name = name_of(statement.relation)
    return Change(
        (*parents, *(other for other in _referred(statement.table_elts) if other.name != own_name)),
        new_table=(statement.relation.schemaname, statement.relation.relname),
        changes_partitions=is_partition,
    )


def _alter_table(statement: sql.AlterTableStmt) -> Change:
    commands = [node.alter_table_cmd for node in statement.cmds]
    definitions = [getattr(command, "def") for command in commands]
    kinds = {command.subtype for command in commands}
    if sql.AT_DetachPartitionFinalize in kinds or any(part.partition_cmd.concurrent for part in definitions):
        raise InvalidArguments("detach a partition without CONCURRENTLY or FINALIZE")
    naming = [command for command in commands if command.name and command.subtype not in _NAME_NO_PART]
    altered = frozenset(command.name for command in naming)
    added = {
        part.column_def.colname or part.constraint.conname
        for command, part in zip(commands, definitions, strict=True)
        if command.subtype in (sql.AT_AddColumn, sql.AT_AddConstraint) and not command.missing_ok
    }
    table = Named(name_of(statement.relation), max(map(alter_table_lock, commands)))
    return Change(
        (table, *_referred(statement.cmds)),
        needs=frozenset(command.name for command in naming if not command.missing_ok) - added,
        adds=frozenset(added - altered - {""}),
        alters=altered,
        rebuilds_keys=not kinds.isdisjoint(_REBUILD_KEYS),
        changes_partitions=any(part.HasField("partition_cmd") for part in definitions),
    )
