"""Narrows long listings, and says what was left out."""

from collections import deque
from collections.abc import Callable
from typing import Literal

from app.redaction.capping import CappedOutput
from app.toolsets.builtin.operations import text

CONTAINS = text("Keep lines with this text, in any case; separate alternatives with |", maxLength=500)
_MAX_LINE_CHARS = 4_000
_SEARCHED_LINE_BYTES = 1024 * 1024


class Lines(CappedOutput):
    """Keeps the first or last `limit` lines that hold any of the alternatives in `contains`, in flat memory."""

    def __init__(
        self, limit: int, contains: str = "", *, keep: Literal["first", "last"] = "first", header: bool = False
    ) -> None:
        super().__init__()
        self._is_wanted = has_any(contains)
        self._keep = keep
        self._header: list[str] = []
        self._awaits_header = header
        self._kept: deque[str] = deque(maxlen=limit)
        self._matches = 0
        self._unfinished = b""

    def feed(self, chunk: bytes) -> None:
        *lines, rest = (self._unfinished + chunk).split(b"\n")
        self._unfinished = rest[:_SEARCHED_LINE_BYTES]
        for line in lines:
            self.add(line.decode(errors="replace").removesuffix("\r"))

    def add(self, line: str) -> None:
        if self._awaits_header:
            self._header, self._awaits_header = [line], False
        elif self._is_wanted(line):
            self._matches += 1
            if self._keep == "last" or len(self._kept) != self._kept.maxlen:
                self._kept.append(cut_line(line))

    def text(self, encoding: str = "utf-8") -> str:
        if self._unfinished:
            self.feed(b"\n")
        if not self._kept:
            return ""
        lines = [*self._header, *self._kept]
        if self._matches > len(self._kept):
            lines.append(f"[The {self._keep} {len(self._kept)} of {self._matches} lines. Filter to see the others.]")
        return "\n".join(lines)


def cut_line(line: str) -> str:
    return line if len(line) <= _MAX_LINE_CHARS else f"{line[:_MAX_LINE_CHARS]}[... line cut]"


def has_any(contains: str) -> Callable[[str], bool]:
    """The test that a `contains` argument stands for."""
    wanted = [part for part in contains.casefold().split("|") if part]
    return lambda line: not wanted or any(map(line.casefold().__contains__, wanted))
