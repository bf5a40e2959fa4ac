"""Stores the files of a call's result. Whatever goes wrong here costs only a file, never the call's outcome."""

import asyncio
import logging
from dataclasses import replace

from app.artifacts.examining import Unfit, examine
from app.artifacts.keeping import Keeper
from app.artifacts.outcomes import lost, too_many, whole_of, with_notes
from app.domain.files import MOST_FILES, File, StoredArtifact
from app.domain.records import Attempt
from app.store.database import Database
from app.tools.tool import Outcome
from app.turns.engine.snapshot import Snapshot

log = logging.getLogger(__name__)

_SECONDS = 120


class ResultFiles:
    """The files of one outcome, and what has become of each so far."""

    def __init__(self, attempt: Attempt, outcome: Outcome, snapshot: Snapshot) -> None:
        self.kept: list[StoredArtifact] = []
        self._attempt, self._snapshot = attempt, snapshot
        whole = whole_of(outcome)
        self._whole = whole and replace(whole, name=whole.name or f"{attempt.tool_name}-output.txt")
        self._waiting = [*filter(None, [self._whole]), *outcome.files[:MOST_FILES]]
        self._notes = too_many(outcome)

    async def keep(self, database: Database) -> None:
        """They stay invisible until the commit of the result links them, so a fenced worker's are never seen."""
        if not self._waiting:
            return
        attempt, redactor = self._attempt, self._snapshot.redactor
        most_bytes = self._snapshot.config.limits.of_tenant(attempt.tenant).max_artifact_bytes
        keeper = Keeper(database, attempt.tenant, attempt.requested_by, most_bytes, is_patient=True)
        deadline = asyncio.get_running_loop().time() + _SECONDS
        while self._waiting:
            file = self._waiting[0]
            try:
                async with asyncio.timeout_at(deadline):
                    examined = await examine(file, redactor, attempt.tenant, is_result=True)
                    self.kept.append(await keeper.keep(examined, attempt.id if file is self._whole else None))
            except Unfit as error:
                self._notes.append(self._lost(file, str(error)))
            except Exception as error:
                log.error("A file of %s could not be stored: %s", attempt.tool_name, type(error).__name__)
                self._notes.append(self._lost(file, "it could not be stored"))
            del self._waiting[0]

    def noted_in(self, result: str) -> str:
        """The result, with a line for each file that is not kept."""
        notes = [*self._notes, *(self._lost(file, "its worker was stopped") for file in self._waiting)]
        return with_notes(result, notes)

    def _lost(self, file: File, cause: str) -> str:
        return lost(file, cause, self._snapshot.redactor, is_whole=file is self._whole)
