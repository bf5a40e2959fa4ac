"""Work that is left in the queue for any worker to pick up."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal

JobKind = Literal["turn", "webhook"]


@dataclass(frozen=True)
class Job:
    """One item of the queue, as its handler receives it."""

    payload: str
    # How often its handler has raised `RetryLater`.
    retries: int = 0
    # It comes from a worker that went silent, perhaps before that had done anything with it.
    was_abandoned: bool = False


class RetryLater(Exception):
    """Raised by a handler to have its job handed out again."""

    def __init__(self, seconds: float, cause: str) -> None:
        super().__init__(cause)
        self.seconds = seconds


JobHandler = Callable[[Job], Awaitable[None]]
