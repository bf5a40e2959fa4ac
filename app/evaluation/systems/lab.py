"""The scratch servers that incidents share. Each starts when it is first needed."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any, TypeVar

from app.evaluation.systems.platform import Platform, running_platform
from app.evaluation.systems.postgres import Postgres, running_postgres

T = TypeVar("T")


class Lab:
    """Hands incidents their scratch servers, and stops them all at the end."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack
        self._running: dict[object, Any] = {}
        self._starting = threading.Lock()

    @property
    def postgres(self) -> Postgres:
        return self._shared(running_postgres)

    @property
    def platform(self) -> Platform:
        return self._shared(running_platform)

    def _shared(self, launch: Callable[[], AbstractContextManager[T]]) -> T:
        with self._starting:
            if launch not in self._running:
                self._running[launch] = self._stack.enter_context(launch())
        system: T = self._running[launch]
        return system


@contextmanager
def open_lab() -> Iterator[Lab]:
    with ExitStack() as stack:
        yield Lab(stack)
