"""Stores a file, a chunk at a time. Nobody can see it until it is declared uploaded, or a commit links it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from uuid import UUID, uuid4

from app.artifacts.examining import Examined, Unfit
from app.artifacts.pictures import picture_of
from app.domain.files import StoredArtifact
from app.store import artifacts
from app.store.database import Database, patiently


class NoRoom(Unfit):
    """The tenant's files would be over its limit."""


@dataclass(frozen=True)
class Keeper:
    """Stores files for one person, within their tenant's limit."""

    database: Database
    tenant: str
    requested_by: str
    most_bytes: int | None
    # A tool's file cannot be sent again, so it waits out an outage.
    is_patient: bool = False

    async def keep(self, file: Examined, whole_of: UUID | None = None) -> StoredArtifact:
        """`whole_of` is the attempt whose whole result this is. Raises `NoRoom`."""
        picture = await picture_of(file, self.tenant)
        artifact = StoredArtifact(
            id=uuid4(),
            name=file.name,
            size=len(file.content),
            media_type=file.media_type,
            chars=file.chars,
            has_picture=picture is not None,
        )

        async def reserve() -> None:
            # Counted after the row is in, so that two files that race cannot both take the last room.
            await artifacts.begin(self.database, artifact, self.tenant, self.requested_by, picture, whole_of)
            if self.most_bytes is not None and await artifacts.bytes_of(self.database, self.tenant) > self.most_bytes:
                await artifacts.discard(self.database, artifact.id)
                raise NoRoom(f"the tenant's files would be over max_artifact_bytes ({self.most_bytes:,})")

        await self._do(reserve)
        for position, chunk in enumerate(file.chunks()):
            await self._do(partial(artifacts.add_chunk, self.database, artifact.id, position, chunk))
        return artifact

    async def _do(self, action: Callable[[], Awaitable[None]]) -> None:
        await (patiently(action) if self.is_patient else action())
