"""Collects the signed and encrypted reasoning that a provider must get back exactly."""

from app.domain.json_types import Json
from app.llm.faults import Fault

PLAIN_FIELDS = frozenset(("reasoning_content", "reasoning"))
SIGNED_FIELDS = frozenset(("thinking_blocks", "reasoning_details", "reasoning_items"))
STATE_FIELDS = SIGNED_FIELDS | {"extra_content", "provider_specific_fields"}

_TEXT_KEYS = ("thinking", "text", "summary")
_MOST_BLOCKS = 10_000


class _Blocks:
    """Anthropic's thinking blocks, or OpenRouter's reasoning details: text in pieces, which a signature closes."""

    def __init__(self) -> None:
        self._blocks: list[tuple[Json, dict[str, list[str]]]] = []

    def feed(self, piece: Json) -> None:
        if not self._continues(piece):
            if len(self._blocks) == _MOST_BLOCKS:
                raise Fault(f"the reply holds more than {_MOST_BLOCKS} blocks of reasoning")
            self._blocks.append(({}, {}))
        fields, texts = self._blocks[-1]
        for key, value in piece.items():
            if key in _TEXT_KEYS and isinstance(value, str):
                texts.setdefault(key, []).append(value)
            elif value is not None and value != "":
                fields[key] = value

    def _continues(self, piece: Json) -> bool:
        if not self._blocks:
            return False
        fields = self._blocks[-1][0]
        closed = "signature" in fields or "data" in fields
        return not closed and all(fields.get(key) == piece.get(key) for key in ("type", "index"))

    def finish(self) -> list[Json]:
        return [fields | {key: "".join(parts) for key, parts in texts.items()} for fields, texts in self._blocks]


class ReasoningState:
    """The signatures and encrypted reasoning of one reply."""

    def __init__(self) -> None:
        self._thinking = _Blocks()
        self._details = _Blocks()
        self._items: dict[str, Json] = {}
        self._signatures: list[str] = []
        self._extra: Json = {}

    def feed(self, delta: Json) -> int:
        """Returns about how many characters it took."""
        for piece in delta.get("thinking_blocks") or ():
            self._thinking.feed(piece)
        for piece in delta.get("reasoning_details") or ():
            self._details.feed(piece)
        for item in delta.get("reasoning_items") or ():
            self._items[item["id"]] = item
        self._signatures += (delta.get("provider_specific_fields") or {}).get("thought_signatures") or ()
        self._extra |= delta.get("extra_content") or {}
        return sum(len(repr(delta[key])) for key in STATE_FIELDS & delta.keys())

    def finish(self) -> Json:
        """The fields to lay over the assistant message."""
        # Anthropic refuses a block that the output limit cut off before its signature.
        signed = [block for block in self._thinking.finish() if "signature" in block or "data" in block]
        fields = {
            "thinking_blocks": [{key: value for key, value in block.items() if key != "index"} for block in signed],
            "reasoning_details": self._details.finish(),
            "reasoning_items": list(self._items.values()),
            "provider_specific_fields": self._signatures and {"thought_signatures": self._signatures},
            "extra_content": self._extra,
        }
        return {key: value for key, value in fields.items() if value}
