"""What Python tools and hooks import."""

from dataclasses import dataclass

from app.domain.files import File
from app.tools.tool import Call, Outcome

__all__ = ["Call", "EndTurn", "File", "Outcome", "OutcomeUnknown", "Refuse", "ToolError"]


class ToolError(Exception):
    """Fails the call with a message that the model may read. Any other exception's message is kept from it."""


class OutcomeUnknown(ToolError):
    """The call may have taken effect, or still do so."""


@dataclass(frozen=True)
class Refuse:
    """Returned by a `before` hook: the call does not run, and the model reads the reason."""

    reason: str


@dataclass(frozen=True)
class EndTurn:
    """Returned by a hook to end the turn. From a `before` hook, the call does not run either."""

    reason: str
    # From an `after` hook: the text to record in place of the tool's.
    result: str | None = None
