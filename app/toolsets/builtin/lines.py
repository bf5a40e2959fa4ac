"""The `contains` argument, and the cut of one long line."""

from collections.abc import Callable

from app.toolsets.builtin.operations import text

CONTAINS = text("Keep lines with this text, in any case; separate alternatives with |", maxLength=500)
_MAX_LINE_CHARS = 4_000


def cut_line(line: str) -> str:
    return line if len(line) <= _MAX_LINE_CHARS else f"{line[:_MAX_LINE_CHARS]}[... line cut]"


def has_any(contains: str) -> Callable[[str], bool]:
    """The test that a `contains` argument stands for."""
    wanted = [part for part in contains.casefold().split("|") if part]
    return lambda line: not wanted or any(map(line.casefold().__contains__, wanted))
