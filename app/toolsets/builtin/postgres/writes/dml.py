"""Reads an INSERT, UPDATE, DELETE or MERGE, and makes the query that finds the rows it would change."""

from collections.abc import Iterable
from typing import TypeAlias

import postgast
from postgast import pg_query_pb2 as sql

from app.tools.tool import InvalidArguments
from app.toolsets.builtin.postgres.writes.change import Change, Event, Named, name_of
from app.toolsets.builtin.postgres.writes.locks import Lock

Dml: TypeAlias = sql.InsertStmt | sql.UpdateStmt | sql.DeleteStmt | sql.MergeStmt

_MERGE_EVENTS: dict[int, Event] = {sql.CMD_INSERT: "insert", sql.CMD_UPDATE: "update", sql.CMD_DELETE: "delete"}


def dml_change(statement: Dml) -> Change:
    if sum(isinstance(node, Dml) for _, node in postgast.walk(statement)) > 1:
        raise InvalidArguments("a WITH may only read; give each change a call of its own")
    events: set[Event]
    assignments: list[sql.Node] = []
    if isinstance(statement, sql.InsertStmt):
        assignments += statement.on_conflict_clause.target_list
        events, rows = {"insert", "update"} if assignments else {"insert"}, _inserted(statement)
    elif isinstance(statement, sql.UpdateStmt):
        assignments += statement.target_list
        events, rows = {"update"}, _matched(statement, statement.from_clause)
    elif isinstance(statement, sql.DeleteStmt):
        events, rows = {"delete"}, _matched(statement, statement.using_clause)
    else:
        clauses = [clause.merge_when_clause for clause in statement.merge_when_clauses]
        assignments += (item for when in clauses if when.command_type == sql.CMD_UPDATE for item in when.target_list)
        events = {_MERGE_EVENTS[when.command_type] for when in clauses if when.command_type in _MERGE_EVENTS}
        rows = _merged(statement, clauses)
    is_unbounded = isinstance(statement, sql.UpdateStmt | sql.DeleteStmt) and not statement.HasField("where_clause")
    return Change(
        (Named(name_of(statement.relation), Lock.ROW_EXCLUSIVE),),
        is_dml=True,
        events=frozenset(events),
        assigned=frozenset(item.res_target.name for item in assignments),
        row_queries=(_as_text(rows, statement),) if rows else (),
        warnings=("It has no WHERE, so it changes every row.",) if is_unbounded else (),
    )


def _select(*sources: sql.Node, where: sql.Node | None = None) -> sql.SelectStmt:
    one = sql.Node(res_target=sql.ResTarget(val=sql.Node(a_const=sql.A_Const(ival=sql.Integer(ival=1)))))
    return sql.SelectStmt(target_list=[one], from_clause=sources, where_clause=where, op=sql.SETOP_NONE)


def _inserted(statement: sql.InsertStmt) -> sql.SelectStmt | None:
    """None where the rows are written out."""
    source = statement.select_stmt.select_stmt
    if not statement.HasField("select_stmt") or source.values_lists:
        return None
    subquery = sql.RangeSubselect(subquery=statement.select_stmt, alias=sql.Alias(aliasname="source"))
    return _select(sql.Node(range_subselect=subquery))


def _matched(statement: sql.UpdateStmt | sql.DeleteStmt, others: Iterable[sql.Node]) -> sql.SelectStmt:
    where = statement.where_clause if statement.HasField("where_clause") else None
    if joined := list(others):
        # A row is changed once, however many of the other tables' it joins.
        matches = sql.Node(select_stmt=_select(*joined, where=where))
        where = sql.Node(sub_link=sql.SubLink(sub_link_type=sql.EXISTS_SUBLINK, subselect=matches))
    return _select(sql.Node(range_var=statement.relation), where=where)


def _merged(statement: sql.MergeStmt, clauses: list[sql.MergeWhenClause]) -> sql.SelectStmt:
    reaches_unmatched = any(when.match_kind == sql.MERGE_WHEN_NOT_MATCHED_BY_SOURCE for when in clauses)
    join = sql.JoinExpr(
        jointype=sql.JOIN_FULL if reaches_unmatched else sql.JOIN_LEFT,
        larg=statement.source_relation,
        rarg=sql.Node(range_var=statement.relation),
        quals=statement.join_condition,
    )
    return _select(sql.Node(join_expr=join))


def _as_text(rows: sql.SelectStmt, statement: Dml) -> str:
    if statement.HasField("with_clause"):
        names = [item.common_table_expr.ctename for item in statement.with_clause.ctes]
        if statement.relation.relname in names:
            raise InvalidArguments("give the WITH query another name than the table that is changed")
        rows.with_clause.CopyFrom(statement.with_clause)
    return postgast.deparse(sql.ParseResult(stmts=[sql.RawStmt(stmt=sql.Node(select_stmt=rows))]))
