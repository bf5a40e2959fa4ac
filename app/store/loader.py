"""Loads turns, sharing one statement among those that are asked for together."""

from collections.abc import Sequence
from uuid import UUID

from app.store import turns
from app.store.batching import Batcher
from app.store.database import Database
from app.store.turns import Depth, TurnRows


class Loader:
    """Gives a turn with as much of its calls and its history as `depth` says."""

    def __init__(self, database: Database, depth: Depth) -> None:
        self._database = database
        self._depth = depth
        self._batcher = Batcher(self._read, only_reads=True)

    async def load(self, turn_id: UUID) -> TurnRows | None:
        """Reads the turn afresh. The rows are parsed for this caller alone, who may change them."""
        return turns.parse(await self._batcher.submit(turn_id))

    async def _read(self, turn_ids: Sequence[UUID]) -> list[str | None]:
        texts = await turns.read(self._database, turn_ids, self._depth)
        return [texts.get(turn_id) for turn_id in turn_ids]
