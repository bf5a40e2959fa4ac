"""What a wire format must supply, and the helpers that the formats share.

Inside Inquest, requests and chunks have OpenAI's chat shape. A wire format translates both for one provider's API.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar

from yarl import URL

from app.domain.json_types import Json
from app.llm.profile import Profile


class WireFormat(ABC):
    """Translates one call: its request, and then each event of its reply."""

    title: ClassVar[str]
    fixed_headers: ClassVar[Mapping[str, str]] = {}
    # Set by the event that closes a reply, in formats that have one.
    ended = False

    def __init__(self, profile: Profile) -> None:
        self.profile = profile

    @abstractmethod
    def url(self) -> URL: ...

    def key_headers(self, key: str) -> dict[str, str]:
        return {"authorization": f"Bearer {key}"}

    @abstractmethod
    def body(self, payload: Json) -> Json: ...

    @abstractmethod
    def chunk(self, event: Json) -> Json | None:
        """The event as a chat chunk. None is for one that shows no progress, such as a ping."""

    def with_settings(self, body: Json) -> Json:
        """Lays the model's settings, and then its `extra_body`, over the body."""
        return merged(merged(body, self.profile.native_settings), self.profile.settings.get("extra_body") or {})


def merged(base: Json, more: Json) -> Json:
    """Objects under the same key are joined, and a None leaves its key out."""
    result = dict(base)
    for key, value in more.items():
        both_objects = isinstance(value, dict) and isinstance(result.get(key), dict)
        result[key] = merged(result[key], value) if both_objects else value
    return {key: value for key, value in result.items() if value is not None}


def url_under(base: str, route: str) -> URL:
    """`base` may already end with the route, or with its first segments."""
    url, segments = URL(base), route.split("/")
    path = url.path.rstrip("/")
    for count in range(len(segments), 0, -1):
        if path.endswith(present := "/" + "/".join(segments[:count])):
            path = path.removesuffix(present)
            break
    return url.with_path(f"{path}/{route}", keep_query=True)


def delta_chunk(**delta: object) -> Json:
    return {"choices": [{"delta": delta}]}


def output_limit(payload: Json) -> int | None:
    return payload.get("max_tokens") or payload.get("max_completion_tokens")


def parts_of(message: Json) -> list[Json]:
    """A message's content as typed parts, without the blank ones that providers refuse."""
    content = message["content"] or ""
    parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return [part for part in parts if part["type"] != "text" or part["text"].strip()]


def inline_image(url: str) -> tuple[str, str] | None:
    """The media type and base64 text of a `data:` URL."""
    if not url.startswith("data:"):
        return None
    head, _, data = url.partition(",")
    return head.removeprefix("data:").partition(";")[0], data
