"""Refuses to plan DDL that Postgres would refuse to run, so that nobody is asked in vain. EXPLAIN does that for DML."""

from app.tools.tool import PlanFailed
from app.toolsets.builtin.postgres.server import Connection
from app.toolsets.builtin.postgres.tokens import quoted
from app.toolsets.builtin.postgres.writes.catalogue import Catalogue, Relation
from app.toolsets.builtin.postgres.writes.change import Change

_FIRST_WITH_MAINTAIN = 17
_OWNS_DATABASE = "SELECT pg_has_role(datdba, 'USAGE') FROM pg_database WHERE datname = current_database()"


async def check_ddl(connection: Connection, catalogue: Catalogue, change: Change, found: list[Relation]) -> None:
    """Raises PlanFailed."""
    for named, relation in zip(change.named, found, strict=True):
        if named.is_worked_on and not relation.is_owned and not await _has_privilege(connection, change, relation):
            raise PlanFailed(f"The role of `write_url` does not own {relation.name}.")
        if change.drops or "truncate" in change.events:
            await _check_unneeded(catalogue, relation, {other.oid for other in found})
    if change.needs or change.adds:
        parts = {fact.name for fact in await catalogue.facts(found[0].oid) if fact.kind != "reference"}
        if missing := change.needs - parts:
            raise PlanFailed(f"{found[0].name} has no column, constraint or trigger named {min(missing)}.")
        if taken := change.adds & parts:
            raise PlanFailed(f"{found[0].name} already has something named {min(taken)}.")


async def _check_unneeded(catalogue: Catalogue, relation: Relation, going: set[int]) -> None:
    for fact in await catalogue.facts(relation.table_oid or relation.oid):
        if relation.table_oid:
            is_needed = fact.kind == "constraint" and fact.name == relation.own_name
        else:
            is_needed = fact.kind == "reference" and fact.other_oid not in going and not relation.parent_oid
        if is_needed:
            raise PlanFailed(f"{relation.name} is needed by the constraint {fact.name} ({fact.definition}).")


async def check_new_relation(connection: Connection, schema: str, name: str) -> str:
    """Gives its whole name. Raises PlanFailed."""
    schema = schema or await connection.fetchval("SELECT current_schema()") or ""
    if not await connection.fetchval("SELECT has_schema_privilege($1, 'CREATE')", schema):
        raise PlanFailed(f"The role of `write_url` may create nothing in the schema {schema}.")
    if await connection.fetchval("SELECT to_regclass($1)::oid", quoted(schema, name)):
        raise PlanFailed(f"{schema}.{name} already exists.")
    return str(await connection.fetchval("SELECT format('%I.%I', $1::text, $2::text)", schema, name))


async def _has_privilege(connection: Connection, change: Change, relation: Relation) -> bool:
    if change.privilege == "MAINTAIN":
        if await connection.fetchval(_OWNS_DATABASE):
            return True
        if connection.get_server_version().major < _FIRST_WITH_MAINTAIN:
            return False
    oid, privilege = relation.table_oid or relation.oid, change.privilege
    return bool(privilege and await connection.fetchval("SELECT has_table_privilege($1::oid, $2)", oid, privilege))
