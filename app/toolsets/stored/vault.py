"""Encrypts a stored toolset's credentials and OAuth records, each bound to its owner, its name and its origin."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol
from uuid import UUID

import orjson
from pydantic import SecretStr

from app.config.secret_keys import Sealer, Unsealable
from app.store import oauth_records, stored_toolsets
from app.store.database import Database


class Identity(Protocol):
    """What a sealed value is bound to."""

    @property
    def id(self) -> UUID: ...

    @property
    def tenant(self) -> str: ...

    @property
    def owner(self) -> str: ...

    @property
    def name(self) -> str: ...

    @property
    def origin(self) -> str: ...


@dataclass
class Rotation:
    """What became of the values that a rotation looked at."""

    moved: int = 0
    current: int = 0
    # Those that were written meanwhile, perhaps by a replica that still has the old key first.
    raced: int = 0
    unreadable: set[str] = field(default_factory=set)


def _binding(toolset: Identity, *record: str) -> list[str]:
    return [toolset.tenant, toolset.owner, toolset.name, toolset.origin, *record]


class Vault:
    """The only place where stored secrets are in the clear on their way to or from the database."""

    def __init__(self, keys: Sequence[SecretStr], database: Database) -> None:
        self._credentials = Sealer(keys, "stored-credentials")
        self._records = Sealer(keys, "oauth-records")
        self._database = database

    def seal(self, toolset: Identity, credentials: dict[str, str]) -> bytes:
        return self._credentials.seal(orjson.dumps(credentials), _binding(toolset))

    def unseal(self, toolset: Identity, sealed: bytes) -> dict[str, str]:
        """Raises Unsealable."""
        return dict(orjson.loads(self._credentials.unseal(sealed, _binding(toolset))))

    async def record(self, toolset: Identity, key: str) -> str | None:
        return self._opened(toolset, key, await oauth_records.get(self._database, toolset.id, key))

    async def set_record(
        self, toolset: Identity, key: str, expected: str | None, value: str | None, seconds: int | None
    ) -> bool:
        """A compare-and-set. It tries again if only the encryption has changed, as it does in a rotation."""
        database = self._database
        new = None if value is None else self._records.seal(value.encode(), _binding(toolset, key))
        while self._opened(toolset, key, old := await oauth_records.get(database, toolset.id, key)) == expected:
            if new is None:
                is_set = old is None or await oauth_records.remove(database, toolset.id, key, old)
            elif old is None:
                is_set = await oauth_records.add(database, toolset.id, key, new, seconds)
            else:
                is_set = await oauth_records.replace(database, toolset.id, key, old, new, seconds)
            if is_set:
                return True
        return False

    def _opened(self, toolset: Identity, key: str, sealed: bytes | None) -> str | None:
        """One whose key is lost counts as absent, so that its owner can sign in again."""
        try:
            return self._records.unseal(sealed, _binding(toolset, key)).decode() if sealed else None
        except Unsealable:
            return None

    async def rotate(self) -> Rotation:
        """Moves every value to the first key. Replicas may be serving meanwhile, and no approval is voided."""
        database, rotation = self._database, Rotation()
        async for row in stored_toolsets.all_sealed(database):
            values: dict[str | None, bytes] = {None: row.credentials}
            values.update((await oauth_records.all_of(database, row.id)).items())
            for key, old in values.items():
                try:
                    is_moved = await self._move(row, key, old)
                except Unsealable:
                    rotation.unreadable.add(f"{row.name} of {row.owner} in {row.tenant}")
                    continue
                rotation.current += is_moved is None
                rotation.moved += is_moved is True
                rotation.raced += is_moved is False
        return rotation

    async def _move(self, toolset: Identity, key: str | None, old: bytes) -> bool | None:
        if key is None:
            new = self._credentials.resealed(old, _binding(toolset))
            return await stored_toolsets.swap_credentials(self._database, toolset.id, old, new) if new else None
        new = self._records.resealed(old, _binding(toolset, key))
        return await oauth_records.swap(self._database, toolset.id, key, old, new) if new else None
