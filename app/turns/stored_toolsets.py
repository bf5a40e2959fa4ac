"""Who may see and change the toolsets that people store."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from typing import TYPE_CHECKING, Any

from pydantic import Field

from app.domain.callers import Caller
from app.domain.errors import FeatureOff, NotFound
from app.domain.json_types import Json
from app.domain.queries import Window
from app.domain.stored_toolsets import StoredToolset, Summary
from app.store import stored_toolsets
from app.turns.engine.runtime import Runtime

if TYPE_CHECKING:
    from app.toolsets.stored.saving import Saver


class StoredToolsetSummary(Summary):
    name: str
    owner: str
    shared: bool
    origin: str = Field(description="Where all its calls go.")
    updated_at: datetime


class StoredToolsetView(StoredToolsetSummary):
    definition: Json | None = Field(description="As it was sent, less `credentials` and `shared`. Null for others'.")


def _fields(row: Mapping[Any, Any]) -> Json:
    return {**dict(row["summary"]), **{key: row[key] for key in ("name", "owner", "shared", "origin", "updated_at")}}


def _view(row: StoredToolset, caller: Caller) -> StoredToolsetView:
    may_read = row.owner == caller.name or caller.has("admin")
    return StoredToolsetView(**_fields(dict(row)), definition=row.definition if may_read else None)


class StoredToolsets:
    """A name is its owner's own. Others reach a toolset if it is shared, and an admin also by naming its owner."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    async def page(self, caller: Caller, window: Window) -> tuple[list[StoredToolsetSummary], int | None]:
        with self._saver():
            person = None if caller.has("admin") else caller.name
            rows, cursor = await stored_toolsets.page(self._runtime.database, caller.tenant, person, window)
        return [StoredToolsetSummary(**_fields(row)) for row in rows], cursor

    async def get(self, caller: Caller, name: str, owner: str | None) -> StoredToolsetView:
        with self._saver():
            return _view(await self._visible(caller, name, owner), caller)

    async def put(
        self, caller: Caller, name: str, definition: Json, credentials: Mapping[str, str], *, shared: bool
    ) -> StoredToolsetView:
        with self._saver() as saver:
            _require_rights(caller, shared=shared)
            return _view(await saver.save(caller, name, definition, credentials, shared=shared), caller)

    async def delete(self, caller: Caller, name: str, owner: str | None) -> None:
        with self._saver() as saver:
            caller.require("ask", "Deleting a toolset")
            row = await self._visible(caller, name, owner)
            caller.require_own(row.owner, "Deleting another person's toolset")
            await saver.delete(row)

    async def begin_sign_in(self, caller: Caller, name: str, redirect_uri: str) -> str:
        with self._saver() as saver:
            return await saver.begin_sign_in(caller, await self._changeable(caller, name), redirect_uri)

    async def finish_sign_in(self, caller: Caller, name: str, callback_url: str) -> StoredToolsetView:
        with self._saver() as saver:
            return _view(await saver.finish_sign_in(caller, await self._changeable(caller, name), callback_url), caller)

    async def _changeable(self, caller: Caller, name: str) -> StoredToolset:
        caller.require("ask", "Signing in to a toolset's server")
        row = await self._visible(caller, name, caller.name)
        _require_rights(caller, shared=row.shared)
        return row

    async def _visible(self, caller: Caller, name: str, owner: str | None) -> StoredToolset:
        for whose in (caller.name, None) if owner is None else (owner,):
            row = await stored_toolsets.by_name(self._runtime.database, caller.tenant, name, whose)
            if row and (row.shared or row.owner == caller.name or caller.has("admin")):
                return row
        raise NotFound("No such toolset")

    @contextmanager
    def _saver(self) -> Iterator["Saver"]:
        with self._runtime.snapshot.in_use() as snapshot:
            if snapshot.stored is None:
                raise FeatureOff("Stored toolsets are off until the config has `stored_toolsets.allowed_hosts`")
            yield snapshot.stored.saver


def _require_rights(caller: Caller, *, shared: bool) -> None:
    caller.require("ask", "Storing a toolset")
    if shared:
        caller.require("approve", "Sharing a toolset")
