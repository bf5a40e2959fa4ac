"""The facade's part for artifacts."""

from collections import Counter
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from uuid import UUID

from app.artifacts.examining import Unfit, examine
from app.artifacts.keeping import Keeper, NoRoom
from app.domain.callers import Caller
from app.domain.errors import ArtifactInUse, BodyTooLarge, InvalidRequest, NotFound, Overloaded, StorageFull
from app.domain.fair_share import has_room
from app.domain.files import Artifact, File, StoredArtifact
from app.store import artifacts
from app.store.database import Database
from app.turns.engine.runtime import Runtime

# Each waits on this replica's disk until it has arrived whole.
_UPLOADS_AT_ONCE = 16


class Artifacts:
    """The files that a caller may upload and see."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._database = runtime.database
        self._uploading = Counter[str]()

    async def upload(self, caller: Caller, receive: Callable[[], AbstractAsyncContextManager[File]]) -> Artifact:
        """`receive` reads the request's body, and is called only for a caller who may upload."""
        caller.require("ask", "Uploading a file")
        if not has_room(_UPLOADS_AT_ONCE, self._uploading, caller.tenant):
            raise Overloaded(f"This replica is already taking {_UPLOADS_AT_ONCE} uploads")
        self._uploading[caller.tenant] += 1
        try:
            async with receive() as file:
                return await self._store(caller, file)
        except NoRoom as error:
            raise StorageFull(f"The file was not kept: {error}. Delete conversations that hold files") from None
        except Unfit as error:
            raise BodyTooLarge(f"The file was not kept: {error}") from None
        finally:
            self._uploading -= Counter([caller.tenant])

    async def get(self, caller: Caller, artifact_id: UUID) -> Artifact:
        if found := await artifacts.visible(self._database, caller.scope, [artifact_id]):
            return found[artifact_id].shown()
        raise NotFound("No such artifact")

    async def content(self, artifact: Artifact) -> AsyncIterator[bytes]:
        """Of an artifact that `get` gave. It raises rather than end early, so that half a file never looks whole."""
        position = sent = 0
        while sent < artifact.size:
            if (data := await artifacts.data_at(self._database, artifact.id, position)) is None:
                raise NotFound("The artifact was deleted while it was being sent")
            position, sent = position + 1, sent + len(data)
            yield data

    async def delete(self, caller: Caller, artifact_id: UUID) -> None:
        await self.get(caller, artifact_id)
        caller.require_own(await artifacts.uploader_of(self._database, artifact_id) or "", "Deleting this upload")
        if not await artifacts.delete_unless_linked(self._database, artifact_id):
            raise ArtifactInUse("The artifact belongs to a conversation, and is deleted with it")

    async def _store(self, caller: Caller, file: File) -> Artifact:
        snapshot = self._runtime.snapshot
        most_bytes = snapshot.config.limits.of_tenant(caller.tenant).max_artifact_bytes
        examined = await examine(file, snapshot.redactor, caller.tenant, is_result=False)
        artifact = await Keeper(self._database, caller.tenant, caller.name, most_bytes).keep(examined)
        await artifacts.declare_uploaded(self._database, artifact.id, snapshot.config.retention.uploads_seconds)
        return artifact.shown()


async def attachments_of(database: Database, caller: Caller, ids: Sequence[UUID]) -> tuple[StoredArtifact, ...]:
    found = await artifacts.visible(database, caller.scope, ids) if ids else {}
    if missing := [str(id) for id in ids if id not in found]:
        raise InvalidRequest(f"attachments: no such artifact, or it has expired: {', '.join(missing)}")
    return tuple(found[id] for id in dict.fromkeys(ids))
