"""The seam between the loop and a model provider."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from app.domain.json_types import Json


@dataclass(frozen=True)
class Message:
    """One row of a history."""

    # OpenAI's chat shape, with Inquest's call ids and `arguments` that are always a JSON object in a string.
    body: Json
    tokens: int
    # `Reply.replay`, for an assistant message.
    replay: Json | None = None


@dataclass(frozen=True)
class Request:
    """What a model is asked in one step."""

    system: str
    messages: Sequence[Message]
    # OpenAI function definitions.
    tools: Sequence[Json] = ()
    tool_choice: str | Json | None = None
    parallel_tool_calls: bool | None = None
    response_format: Json | None = None
    # Follows the system prompt and its cache marker, since no two conversations share it.
    system_ending: str = ""


@dataclass(frozen=True)
class ProposedCall:
    """A tool call as the model wrote it. Admission has not seen it yet."""

    provider_id: str | None
    name: str
    # None if `raw_arguments` is not a JSON object, or was cut off.
    arguments: Json | None
    raw_arguments: str
    truncated: bool = False


@dataclass(frozen=True)
class Usage:
    """The tokens of one reply, and their cost in US dollars."""

    prompt_tokens: int = 0
    completion_tokens: int = 0
    cached_tokens: int = 0
    # None when the price is unknown.
    cost: float | None = None
    # The provider left a count out.
    estimated: bool = False


@dataclass(frozen=True)
class Reply:
    """A model's whole reply: text, tool calls or both."""

    content: str
    reasoning: str
    calls: Sequence[ProposedCall]
    usage: Usage
    # The configured name of the model that answered, which may be a fallback.
    model: str
    finish_reason: str | None = None
    # What the provider needs back (its call ids, signatures, reasoning). Opaque to the loop, and stored exactly.
    replay: Json | None = None


class ReplyListener(Protocol):
    """Hears a reply while it is written."""

    def delta(self, kind: Literal["content", "reasoning"], text: str) -> None: ...

    def restart(self) -> None:
        """The deltas so far are void, because the call is being repeated."""


class ModelError(Exception):
    """No reply could be had, retries and fallbacks included."""

    def __init__(self, code: Literal["provider_error", "rate_limited", "context_overflow"], message: str) -> None:
        super().__init__(message)
        self.code = code


class Model(Protocol):
    """A configured model, as the rest of Inquest uses it."""

    @property
    def name(self) -> str:
        """Its key in the config."""

    @property
    def context_window(self) -> int: ...

    @property
    def max_output_tokens(self) -> int: ...

    async def reply(self, request: Request, listener: ReplyListener) -> Reply:
        """Raises `ModelError`. Cancelling it closes the provider's stream."""
