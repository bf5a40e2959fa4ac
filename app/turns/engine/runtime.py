"""What every turn of one process shares."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol
from uuid import UUID

from app.config.root import Config
from app.domain.records import Turn
from app.llm.model import Model
from app.redaction.hygiene import make_visible
from app.redaction.redactor import Redactor
from app.store.commit.writer import Writer
from app.store.database import Database
from app.store.live.hub import Hub
from app.store.loader import Loader
from app.tools.catalogue import Catalogue
from app.tools.tool import Toolset
from app.turns.engine.state import TurnState


class Briefing(Protocol):
    """What the loop needs from the layer that knows about investigations."""

    def system_prompt(self, toolsets: Sequence[Toolset], instructions: str | None) -> str: ...

    def read_sections(self, answer: str, titles: Sequence[str]) -> dict[str, str | None]: ...


@dataclass
class Runtime:
    config: Config
    database: Database
    hub: Hub
    writer: Writer
    models: dict[str, Model]
    catalogue: Catalogue
    briefing: Briefing
    redactor: Redactor
    # Set by SIGTERM: take no new work, and let go of what is held.
    draining: bool = False

    def __post_init__(self) -> None:
        self._loaders = {history: Loader(self.database, history=history) for history in (False, True)}

    async def load(self, turn_id: UUID, *, history: bool = False) -> TurnState | None:
        rows = await self._loaders[history].load(turn_id)
        return TurnState.from_rows(rows) if rows else None

    @property
    def default_model(self) -> Model:
        return next(iter(self.models.values()))

    def model_of(self, turn: Turn) -> Model:
        """A turn whose model has left the config can still be closed, with the default's budgets."""
        return self.models.get(turn.options.model) or self.default_model

    def for_approver(self, description: str) -> str:
        return make_visible(self.redactor.hide(description))
