"""What the system catalogue says of relations. Reading it takes no lock stronger than a SELECT's."""

from dataclasses import dataclass
from typing import Literal

from app.tools.tool import PlanFailed
from app.toolsets.builtin.postgres.server import Connection
from app.toolsets.builtin.postgres.writes.change import Event
from app.toolsets.builtin.postgres.writes.locks import Lock

_FIRST_USER_OID = 16384
# The bits of pg_trigger.tgtype.
_EVENT_BITS: dict[Event, int] = {"insert": 4, "delete": 8, "update": 16, "truncate": 32}

_RELATION = """
SELECT c.oid, format('%I.%I', nspname, relname) AS name, nspname AS schema, relname AS own_name, relkind::text AS kind,
       pg_has_role(relowner, 'USAGE') AS is_owned,
       EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid) AS has_parts,
       (SELECT indrelid FROM pg_index WHERE indexrelid = c.oid) AS table_oid,
       (SELECT min(inhparent) FROM pg_inherits WHERE inhrelid = c.oid AND relispartition) AS parent_oid,
       (SELECT nullif(partdefid, 0) FROM pg_partitioned_table WHERE partrelid = c.oid) AS default_partition_oid
FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = relnamespace
WHERE c.oid = $1
"""

# Partitions and child tables come and go, so their parent stands for them.
_OWN_LOCKS = f"""
WITH held AS (SELECT relation, mode FROM pg_locks WHERE pid = pg_backend_pid() AND relation >= {_FIRST_USER_OID})
SELECT relation, mode FROM held JOIN pg_class AS c ON c.oid = relation
WHERE relkind NOT IN ('i', 'I', 't')
  AND NOT EXISTS (SELECT FROM pg_inherits JOIN held AS parent ON parent.relation = inhparent
                  WHERE inhrelid = c.oid AND parent.mode = held.mode)
"""

_FACTS = """
WITH RECURSIVE family(oid) AS (SELECT $1::oid UNION SELECT inhrelid FROM pg_inherits, family WHERE inhparent = oid),
facts(kind, name, definition, numbers, other_oid, other_numbers, on_delete, on_update, trigger_type, fingerprint) AS (
    SELECT 'column', attname::text,
           concat(format_type(atttypid, atttypmod), CASE WHEN attnotnull THEN ' NOT NULL' END,
                  CASE WHEN attgenerated = '' THEN ' DEFAULT ' ELSE ' GENERATED ' END || pg_get_expr(adbin, adrelid)),
           ARRAY[attnum], 0::oid, NULL::int2[], '', '', 0, attnum::text
    FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped
  UNION ALL
    SELECT 'constraint', conname, pg_get_constraintdef(k.oid), conkey, confrelid, confkey, '', '', 0, ''
    FROM pg_constraint AS k WHERE conrelid = $1
      AND NOT EXISTS (SELECT FROM pg_constraint AS p WHERE p.oid = k.conparentid AND p.conrelid = $1)
  UNION ALL
    SELECT 'reference', conname, format('from %s: %s', conrelid::regclass, pg_get_constraintdef(k.oid)),
           confkey, conrelid, conkey, confdeltype::text, confupdtype::text, 0, ''
    FROM pg_constraint AS k WHERE confrelid = $1
      AND NOT EXISTS (SELECT FROM pg_constraint AS p WHERE p.oid = k.conparentid AND p.confrelid = $1)
  UNION ALL
    SELECT CASE WHEN indisunique THEN 'unique index' ELSE 'index' END, relname,
           pg_get_indexdef(indexrelid) || CASE WHEN indisvalid THEN '' ELSE ' (INVALID)' END,
           ARRAY(SELECT refobjsubid::int2 FROM pg_depend
                 WHERE classid = 'pg_class'::regclass AND objid = indexrelid AND refobjid = $1) || indkey::int2[],
           0, NULL, '', '', 0, ''
    FROM pg_index JOIN pg_class AS c ON c.oid = indexrelid WHERE indrelid = $1
  UNION ALL
    SELECT 'trigger', tgname,
           pg_get_triggerdef(t.oid) || CASE WHEN tgenabled IN ('D', 'R') THEN ' (DISABLED)' ELSE '' END,
           NULL, 0, NULL, '', '', tgtype, encode(sha256(textsend(prosrc)), 'hex')
    FROM pg_trigger AS t JOIN family ON family.oid = tgrelid JOIN pg_proc AS p ON p.oid = tgfoid
    WHERE proname !~ '^(RI_FKey_|unique_key_recheck)' AND (tgrelid = $1 OR tgparentid = 0)
  UNION ALL
    SELECT 'rule', rulename, pg_get_ruledef(oid), NULL, 0, NULL, '', '', 0, ev_enabled::text
    FROM pg_rewrite WHERE ev_class = $1
  UNION ALL
    SELECT 'policy', polname,
           concat('USING ' || pg_get_expr(polqual, polrelid), ' WITH CHECK ' || pg_get_expr(polwithcheck, polrelid)),
           NULL, 0, NULL, '', '', 0, concat(polcmd, polpermissive, polroles)
    FROM pg_policy WHERE polrelid = $1 AND row_security_active(polrelid)
  UNION ALL
    SELECT 'option', split_part(option, '=', 1), option, NULL, 0, NULL, '', '', 0, ''
    FROM pg_class, unnest(reloptions) AS option WHERE oid = $1
)
SELECT kind, name, definition, other_oid, on_delete, on_update, trigger_type, fingerprint,
       ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = $1 AND attnum = ANY (numbers)) AS columns,
       ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = other_oid AND attnum = ANY (other_numbers))
           AS other_columns
FROM facts ORDER BY kind, name, definition
"""


@dataclass(frozen=True)
class Relation:
    """A table, view, index or sequence."""

    oid: int
    name: str
    schema: str
    own_name: str
    # As in pg_class.relkind.
    kind: str
    is_owned: bool
    has_parts: bool
    # Of an index.
    table_oid: int | None
    # Of a partition.
    parent_oid: int | None
    default_partition_oid: int | None


@dataclass(frozen=True)
class Fact:
    """One part of a relation's definition. A `reference` is another table's foreign key to it."""

    kind: Literal["column", "constraint", "reference", "index", "unique index", "trigger", "rule", "policy", "option"]
    name: str
    definition: str
    columns: list[str]
    # Of a foreign key, seen from either end; otherwise 0 and empty.
    other_oid: int
    other_columns: list[str]
    # Of a reference, as in pg_constraint.
    on_delete: str
    on_update: str
    trigger_type: int
    # What the definition leaves out, such as the code of a trigger's function.
    fingerprint: str

    def fires_on(self, events: set[Event]) -> bool:
        return any(self.trigger_type & _EVENT_BITS[event] for event in events)


class Catalogue:
    """Looks each relation up once."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._relations: dict[int, Relation] = {}
        self._facts: dict[int, list[Fact]] = {}

    async def find(self, name: str) -> Relation:
        oid = await self._connection.fetchval("SELECT to_regclass($1)::oid", name)
        if oid is None:
            raise PlanFailed(f"There is no table, view, index or sequence named {name}.")
        if oid < _FIRST_USER_OID:
            raise PlanFailed(f"{name} belongs to Postgres itself, and cannot be changed with this tool.")
        return await self.relation(oid)

    async def relation(self, oid: int) -> Relation:
        if oid not in self._relations:
            row = await self._connection.fetchrow(_RELATION, oid)
            if row is None:
                raise PlanFailed("A table was dropped while the plan was being made.")
            self._relations[oid] = Relation(**row)
        return self._relations[oid]

    async def facts(self, oid: int) -> list[Fact]:
        if oid not in self._facts:
            self._facts[oid] = [Fact(**row) for row in await self._connection.fetch(_FACTS, oid)]
        return self._facts[oid]

    async def own_locks(self) -> list[tuple[int, Lock]]:
        """Those that this transaction holds on tables and views."""
        modes = {lock.in_pg_locks: lock for lock in Lock}
        return [(oid, modes[mode]) for oid, mode in await self._connection.fetch(_OWN_LOCKS) if mode in modes]
