"""What every turn of one process shares."""

from collections.abc import Callable, Iterable, Sequence
from typing import get_args
from uuid import UUID

from app.config.root import Config
from app.store.commit.parts import Part
from app.store.commit.writer import Writer
from app.store.database import Database
from app.store.live.hub import Hub
from app.store.loader import Loader
from app.store.processes import Process
from app.store.turns import Depth
from app.turns.engine.snapshot import Snapshot
from app.turns.engine.state import TurnState

# Sees a change before it is committed, and gives what must commit with it, such as jobs. It does no I/O.
Subscriber = Callable[[Config, TurnState], Iterable[Part]]


class Runtime:
    """The process's own resources, which outlive a reload, and the snapshot that new work takes."""

    def __init__(self, database: Database, snapshot: Snapshot, subscribers: Sequence[Subscriber] = ()) -> None:
        self.database = database
        self.snapshot = snapshot
        self.subscribers = subscribers
        self.process = Process(database)
        self.hub = Hub()
        self.writer = Writer(database, self.hub)
        # Set by SIGTERM: take no new work, and let go of what is held.
        self.draining = False
        self._loaders = {depth: Loader(database, depth) for depth in get_args(Depth)}

    async def load(self, turn_id: UUID, depth: Depth) -> TurnState | None:
        rows = await self._loaders[depth].load(turn_id)
        return TurnState.from_rows(rows, has_whole_batch=depth != "pending") if rows else None
