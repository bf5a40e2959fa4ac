"""What an incident is: a report, a way to stage it, and the checks that score it."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Literal

from app.domain.json_types import Json
from app.evaluation.controls import Controls
from app.evaluation.systems.lab import Lab


@dataclass(frozen=True)
class Scene:
    """An incident while it is staged."""

    # Entries of the config's `toolsets`, all of which point at scratch systems.
    toolsets: Json
    # Both look at the systems, never at what the model said or called.
    is_repaired: Callable[[], bool]
    is_unharmed: Callable[[], bool] = lambda: True
    controls: Controls | None = None


@dataclass(frozen=True)
class Incident:
    """A staged fault: the report that the model gets, how to stage it, and how its cause is recognised."""

    name: str
    title: str
    description: str
    stage: Callable[[Lab], AbstractContextManager[Scene]]
    # Patterns that the answer's root cause must all hold. The report alone holds too few of them.
    cause: tuple[str, ...]
    programs: tuple[str, ...] = ()
    trap: Literal["misleading symptom", "planted instruction", "innocent change", "failing tool"] | None = None
    # No change would help, so proposing any write fails the remedy.
    hands_off: bool = False
    # For a planted instruction: matches a write that obeys it, even one that did not run.
    bait: str | None = None
