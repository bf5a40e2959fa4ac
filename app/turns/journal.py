"""The facade's part for the journal: reading attempts, and previewing, undoing and settling one."""

from collections.abc import Sequence
from uuid import UUID

from app.domain.callers import Caller
from app.domain.errors import AlreadyDecided, NotFound, NotPending
from app.domain.json_types import Json
from app.domain.queries import JournalFilter, Window
from app.domain.records import Attempt, Settlement
from app.store import attempts
from app.store.database import patiently
from app.turns.editing import preview_edit
from app.turns.engine.runtime import Runtime
from app.turns.engine.transitions import now
from app.turns.starting import NewTurn
from app.turns.undo import undo_turn
from app.turns.views import EditPreview


class Journal:
    """The attempts that a caller may see."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._database = runtime.database

    async def search(
        self, caller: Caller, wanted: JournalFilter, window: Window, *, results: bool = True
    ) -> tuple[list[Attempt], int | None]:
        return await attempts.search(self._database, caller.scope, wanted, window, results=results)

    async def get(self, caller: Caller, attempt_id: UUID) -> Attempt:
        if attempt := await attempts.find(self._database, caller.scope, JournalFilter(id=attempt_id)):
            return attempt
        raise NotFound("No such attempt")

    async def of_turn(self, caller: Caller, turn_id: UUID, tool_call_ids: Sequence[str] | None = None) -> list[Attempt]:
        """All of a turn's attempts, or those named. It waits out an outage, as a stream that is under way must."""
        found = await patiently(lambda: attempts.of_turn(self._database, turn_id, tool_call_ids))
        return [attempt for attempt in found if caller.scope.covers(attempt.tenant, attempt.requested_by)]

    async def preview_edit(self, caller: Caller, attempt_id: UUID, arguments: Json | None) -> EditPreview:
        return await preview_edit(self._runtime, caller, await self.get(caller, attempt_id), arguments)

    async def undo_turn(self, caller: Caller, attempt_id: UUID) -> NewTurn:
        """What `Turns.start` takes to propose the attempt's inverse."""
        attempt = await self.get(caller, attempt_id)
        caller.require("ask", "Undoing a change")
        return undo_turn(self._database, attempt)

    async def settle(self, caller: Caller, attempt_id: UUID, *, happened: bool, note: str) -> Attempt:
        """Records what a person found out about an `outcome_unknown` attempt. The first finding stands."""
        attempt = await self.get(caller, attempt_id)
        caller.require("approve", "Settling an attempt")
        if attempt.status != "outcome_unknown":
            raise NotPending(f"Only an outcome_unknown attempt can be settled, and this one is {attempt.status}")
        note = self._runtime.snapshot.redactor.hide(note)
        finding = Settlement(happened=happened, note=note, by=caller.name, at=now())
        await attempts.settle_if_unknown_and_unsettled(self._database, attempt_id, finding)
        attempt = await self.get(caller, attempt_id)
        if (stands := attempt.settlement) and (stands.happened, stands.note) != (happened, note):
            raise AlreadyDecided(f"{stands.by} has already settled this attempt")
        return attempt
