"""One line of a timeline."""

from dataclasses import dataclass

from app.domain.json_types import Json
from app.toolsets.builtin.times import iso


@dataclass(frozen=True)
class Moment:
    """Something that happened at one time, or again and again from then until `last`."""

    at: float
    text: str
    # Groups take turns at the room of a cut timeline.
    group: str
    last: float = 0

    def __str__(self) -> str:
        return f"{iso(self.at)} {self.text}"


def named(kind: str, about: Json, *, with_namespace: bool) -> str:
    """As kubectl takes it. `about` is an object's metadata, or a reference to it."""
    place = f" -n {about['namespace']}" if with_namespace and about.get("namespace") else ""
    return f"{kind.lower()}/{about.get('name', '')}{place}"
