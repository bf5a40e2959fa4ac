"""Looks at all that a statement would touch, without running it."""

import hashlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from app.domain.json_types import Json
from app.tools.tool import PlanFailed
from app.toolsets.builtin.postgres.functions import function_with_effects
from app.toolsets.builtin.postgres.server import Connection
from app.toolsets.builtin.postgres.writes.catalogue import Catalogue, Fact, Relation
from app.toolsets.builtin.postgres.writes.checks import check_ddl, check_new_relation
from app.toolsets.builtin.postgres.writes.locks import Lock
from app.toolsets.builtin.postgres.writes.parsing import Write
from app.toolsets.builtin.postgres.writes.reach import Reach, Reached

# Volatile, and what any INSERT does by way of a default.
_MAKE_KEYS = ("nextval", "uuid_generate_v1", "uuid_generate_v4", "uuidv4", "uuidv7")
# The database's own code that a statement runs, apart from its tables' triggers.
_CODE = """
SELECT pg_get_functiondef(p.oid) FROM pg_proc AS p
WHERE proname = ANY ($1::text[]) AND prokind = 'f' AND pronamespace <> 'pg_catalog'::regnamespace
   OR $2 AND p.oid IN (SELECT evtfoid FROM pg_event_trigger WHERE evtenabled <> 'D')
ORDER BY 1
"""


@dataclass(frozen=True)
class Survey:
    """A statement's surroundings at one moment."""

    # The relations of `Change.named`, and all that it reaches, by name.
    found: list[Relation]
    reached: list[tuple[Relation, Reached]]
    # The whole name of a table or index that it creates.
    created: str | None
    explained: list[str]
    code: list[str]

    @property
    def pins(self) -> Json:
        """`table` stands apart, as an inverse must find the same one."""
        facts = [fact for _, part in self.reached for fact in (*part.kept, *part.replaced)]
        definitions = sorted(repr((fact.name, fact.definition, fact.fingerprint)) for fact in facts)
        return {
            "table": self.found[0].table_oid or self.found[0].oid if self.found else None,
            "relations": {relation.name: [relation.oid, part.lock.words] for relation, part in self.reached},
            "definitions": hashlib.sha256(repr([definitions, self.code]).encode()).hexdigest(),
        }

    def warnings(self) -> Iterator[str]:
        for relation, part in self.reached:
            if part.lock >= Lock.SHARE and not relation.table_oid:
                blocked = "reads and writes" if part.lock == Lock.ACCESS_EXCLUSIVE else "writes"
                yield f"It blocks {blocked} of {relation.name} until it ends."
            if part.is_cascaded_to:
                yield f"A foreign key carries it on to rows of {relation.name}, which are not counted."
            if fired := [fact.name for fact in part.kept if part.events and _runs_code(fact)]:
                yield f"What {', '.join(fired)} on {relation.name} will do, and lock, is not shown."


def _runs_code(fact: Fact) -> bool:
    return fact.kind in ("trigger", "rule") and fact.name != "_RETURN"


async def survey(connection: Connection, write: Write, trusted_functions: Collection[str]) -> Survey:
    """In a transaction that has touched no table yet, if the statement is DML. Raises PlanFailed."""
    change, catalogue = write.change, Catalogue(connection)
    if function := await function_with_effects(connection, write.called, (*trusted_functions, *_MAKE_KEYS)):
        raise PlanFailed(f"The function {function} is volatile, so it may have effects that no plan can show.")
    found = [await catalogue.find(named.name) for named in change.named]
    reach, explained, created = Reach(write, catalogue), [], None
    if change.is_dml:
        explained = [line for (line,) in await connection.fetch(f"EXPLAIN {write.sql}")]
        await reach.follow_dml(found[0])
    else:
        await check_ddl(connection, catalogue, change, found)
        if new := (found[0].schema, change.new_index) if change.new_index else change.new_table:
            created = await check_new_relation(connection, *new)
        await reach.follow_ddl(found)
    reached = [(await catalogue.relation(oid), part) for oid, part in reach.relations.items()]
    code = [source for (source,) in await connection.fetch(_CODE, list(write.called), not change.is_dml)]
    return Survey(found, sorted(reached, key=lambda pair: pair[0].name), created, explained, code)
