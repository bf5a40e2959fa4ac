"""Lets a connection outlive a reload that did not change its settings."""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

Resource = TypeVar("Resource")


@dataclass(eq=False)
class _Kept:
    """An open resource, with the settings that it was opened for and the count of its users."""

    settings: object
    resource: Any
    closer: AsyncExitStack
    users: int = 0


class KeptOpen:
    """Opens a resource once for all who name equal settings, and closes it when the last of them has left."""

    def __init__(self) -> None:
        self._kept: list[_Kept] = []

    @asynccontextmanager
    async def share(
        self, settings: object, open_resource: Callable[[], AbstractAsyncContextManager[Resource]]
    ) -> AsyncIterator[Resource]:
        kept = next((kept for kept in self._kept if kept.settings == settings), None)
        if kept is None:
            closer = AsyncExitStack()
            kept = _Kept(settings, await closer.enter_async_context(open_resource()), closer)
            self._kept.append(kept)
        kept.users += 1
        try:
            yield kept.resource
        finally:
            kept.users -= 1
            if not kept.users:
                self._kept.remove(kept)
                await kept.closer.aclose()
