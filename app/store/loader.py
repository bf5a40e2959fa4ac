"""Loads turns, sharing one statement among those that are asked for together."""

from collections.abc import Sequence
from uuid import UUID

from app.store import turns
from app.store.batching import Batcher
from app.store.database import Database
from app.store.turns import TurnRows


class Loader:
    """Gives a turn with its open calls and, if `history` is set, the messages that the model is sent."""

    def __init__(self, database: Database, *, history: bool) -> None:
        self._database = database
        self._history = history
        self._batcher = Batcher(self._read)

    async def load(self, turn_id: UUID) -> TurnRows | None:
        """Reads the turn afresh. The rows are parsed for this caller alone, who may change them."""
        return turns.parse(await self._batcher.submit(turn_id))

    async def _read(self, turn_ids: Sequence[UUID]) -> list[str | None]:
        texts = await turns.read(self._database, turn_ids, history=self._history)
        return [texts.get(turn_id) for turn_id in turn_ids]
