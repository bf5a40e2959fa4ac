"""Which relations a statement reaches, with which locks, and which parts of their definitions bear on it."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

from app.toolsets.builtin.postgres.writes.catalogue import Catalogue, Fact, Relation
from app.toolsets.builtin.postgres.writes.change import Event
from app.toolsets.builtin.postgres.writes.locks import Lock
from app.toolsets.builtin.postgres.writes.parsing import Write

# A foreign key's actions, as in pg_constraint: those that only check, and CASCADE.
_CHECKS, _CASCADE = ("a", "r"), "c"


@dataclass
class Reached:
    """One relation's part in a statement."""

    lock: Lock = Lock.ACCESS_SHARE
    events: set[Event] = field(default_factory=set)
    is_cascaded_to: bool = False
    # What bears on the statement and stays, and what the statement alters or drops.
    kept: list[Fact] = field(default_factory=list)
    replaced: list[Fact] = field(default_factory=list)


class Reach:
    """Starts from the relations that a statement names, and follows foreign keys and partitions."""

    def __init__(self, write: Write, catalogue: Catalogue) -> None:
        self._write, self._change, self._catalogue = write, write.change, catalogue
        self.relations: dict[int, Reached] = defaultdict(Reached)
        self._followed: set[tuple[int, Event, frozenset[str] | None]] = set()

    async def follow_dml(self, target: Relation) -> None:
        """After an EXPLAIN in this transaction, whose locks show the tables behind views and rules."""
        for oid, lock in await self._catalogue.own_locks():
            self._lock(oid, lock)
            for event in self._change.events if lock == Lock.ROW_EXCLUSIVE else ():
                await self._follow_rows(oid, event, self._change.assigned if oid == target.oid else None)
        for oid, reached in self.relations.items():
            bearing = [fact for fact in await self._catalogue.facts(oid) if self._bears_on_rows(fact, reached)]
            reached.kept += [fact for fact in bearing if fact not in reached.kept]

    async def _follow_rows(self, oid: int, event: Event, columns: Collection[str] | None) -> None:
        """`columns` are those that an update sets; None for any."""
        step = (oid, event, None if columns is None else frozenset(columns))
        if step in self._followed:
            return
        self._followed.add(step)
        self._lock(oid, Lock.ROW_EXCLUSIVE).events.add(event)
        for key in await self._catalogue.facts(oid):
            if not key.other_oid or (event == "update" and columns is not None and not set(columns) & {*key.columns}):
                continue
            if key.kind == "constraint" and event != "delete":
                self._lock(key.other_oid, Lock.ROW_SHARE)
            elif key.kind == "reference" and event != "insert":
                action = key.on_delete if event == "delete" else key.on_update
                if key not in self.relations[oid].kept:
                    self.relations[oid].kept.append(key)
                other = self._lock(key.other_oid, Lock.ROW_SHARE)
                if action not in _CHECKS:
                    other.is_cascaded_to = True
                    await self._follow_rows(key.other_oid, event if action == _CASCADE else "update", key.other_columns)

    def _bears_on_rows(self, fact: Fact, reached: Reached) -> bool:
        match fact.kind:
            case "column":
                is_filled = "insert" in reached.events
                return reached.lock != Lock.ROW_SHARE and (is_filled or fact.name in self._write.words)
            case "unique index":
                return "insert" in reached.events and "conflict" in self._write.words
            case "trigger":
                return fact.fires_on(reached.events)
        return fact.kind in ("rule", "policy")

    async def follow_ddl(self, found: list[Relation]) -> None:
        """`found` are the relations of `Change.named`."""
        change = self._change
        for named, relation in zip(change.named, found, strict=True):
            reached = self._lock(relation.oid, named.lock)
            if relation.table_oid:
                table = self._lock(relation.table_oid, named.table_lock or named.lock)
                own = [fact for fact in await self._catalogue.facts(relation.table_oid) if _defines(fact, relation)]
                (table.replaced if change.drops else table.kept).extend(own)
            elif named.is_worked_on:
                reached.events |= change.events
                await self._sort_facts(relation, reached)
                await self._follow_partitions(relation, named.lock)

    async def _sort_facts(self, relation: Relation, reached: Reached) -> None:
        change = self._change
        for fact in await self._catalogue.facts(relation.oid):
            is_rebuilt = change.rebuilds_keys and not change.alters.isdisjoint((fact.name, *fact.columns))
            if change.drops or is_rebuilt or fact.name in change.alters:
                reached.replaced.append(fact)
                if fact.other_oid:
                    self._lock(fact.other_oid, Lock.ACCESS_EXCLUSIVE if change.drops or is_rebuilt else Lock.ROW_SHARE)
            elif fact.name in self._write.words or fact.fires_on(reached.events) or fact.name == "_RETURN":
                reached.kept.append(fact)
            # A partition gets its parent's foreign keys.
            if change.changes_partitions and fact.other_oid:
                is_detached = fact.kind == "reference" and "detach" in self._write.words
                self._lock(fact.other_oid, Lock.ACCESS_EXCLUSIVE if is_detached else Lock.SHARE_ROW_EXCLUSIVE)

    async def _follow_partitions(self, relation: Relation, lock: Lock) -> None:
        if self._change.drops and relation.parent_oid:
            relation = await self._catalogue.relation(relation.parent_oid)
            self._lock(relation.oid, lock)
        if (self._change.drops or self._change.changes_partitions) and relation.default_partition_oid:
            self._lock(relation.default_partition_oid, Lock.ACCESS_EXCLUSIVE)

    def _lock(self, oid: int, lock: Lock) -> Reached:
        reached = self.relations[oid]
        reached.lock = max(reached.lock, lock)
        return reached


def _defines(fact: Fact, index: Relation) -> bool:
    return fact.kind in ("index", "unique index") and fact.name == index.own_name
