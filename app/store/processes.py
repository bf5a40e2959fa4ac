"""The serving processes that are alive, and what each one's config lets it do."""

from collections.abc import Collection, Sequence
from typing import NamedTuple
from uuid import UUID, uuid4

from app.store.batching import Batcher
from app.store.database import Database

REPORT_SECONDS = 2
ALIVE = f"seen_at > now() - interval '{3 * REPORT_SECONDS} s'"
_TOUCH = "UPDATE processes SET seen_at = now() WHERE id = $1 RETURNING id"
_REGISTER = """
    WITH forgotten AS (DELETE FROM processes WHERE seen_at < now() - interval '1 day' AND id <> $1)
    INSERT INTO processes (id, runs_turns, abilities, seen_at) VALUES ($1, $2, $3, now())
    ON CONFLICT (id) DO UPDATE SET runs_turns = $2, abilities = $3, seen_at = now()"""


class Peer(NamedTuple):
    id: UUID
    runs_turns: bool


class Process:
    """This process's row, and what it can learn from the others'."""

    def __init__(self, database: Database) -> None:
        self.id = uuid4()
        self.runs_turns = False
        self._database = database
        self._reported: frozenset[str] | None = None
        self._reports = Batcher(self._report)

    async def report(self, abilities: frozenset[str]) -> None:
        """Says that it is alive. That is a commit, so it fails wherever a turn's would."""
        await self._reports.submit(abilities)

    async def leave(self) -> None:
        await self._database.fetch("DELETE FROM processes WHERE id = $1", self.id)

    async def peer_with(self, abilities: Collection[str]) -> Peer | None:
        """Another live process that has them all, and one that runs turns if there is any."""
        query = f"""
            SELECT id, runs_turns FROM processes WHERE id <> $1 AND {ALIVE} AND abilities @> $2::text[]
            ORDER BY runs_turns DESC, random() LIMIT 1"""
        rows = await self._database.fetch(query, self.id, list(abilities))
        return Peer(*rows[0]) if rows else None

    async def _report(self, requests: Sequence[frozenset[str]]) -> list[None]:
        abilities = requests[-1]
        if abilities != self._reported or not await self._database.fetch(_TOUCH, self.id):
            await self._database.fetch(_REGISTER, self.id, self.runs_turns, list(abilities))
            self._reported = abilities
        return [None] * len(requests)
