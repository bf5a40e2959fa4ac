"""W3C Trace Context's header, read without OpenTelemetry so that the journal has trace ids with tracing off."""

import re
from typing import NamedTuple, Self

_HEADER = re.compile(r"(?!ff)[0-9a-f]{2}-([0-9a-f]{32})-([0-9a-f]{16})-([0-9a-f]{2})(?:$|(?=-))")


class TraceParent(NamedTuple):
    """The trace, and the span within it, that a turn's spans hang under."""

    trace_id: int
    # Zero, which no caller may send, for a trace that starts here.
    span_id: int
    sampled: bool

    @classmethod
    def parse(cls, text: str | None) -> Self | None:
        """A malformed header is ignored, as the standard asks."""
        found = _HEADER.match(text or "")
        if not found or not int(found[1], 16) or (found.string.startswith("00") and found.end() < len(found.string)):
            return None
        return cls(int(found[1], 16), int(found[2], 16), bool(int(found[3], 16) & 1))

    def __str__(self) -> str:
        return f"00-{self.trace_id:032x}-{self.span_id:016x}-{self.sampled:02x}"
