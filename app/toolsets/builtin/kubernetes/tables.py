"""Cuts a table that kubectl printed, so that the one failing row among hundreds is kept."""

import re
from collections.abc import Iterator

from app.redaction.capping import was_capped
from app.tools.tool import NOTHING_FOUND
from app.toolsets.builtin.listing import Row, listing

_HEADING = re.compile(r"\S+(?: \S+)*")
_STATES = {"STATUS", "PHASE", "STATE", "TYPE", "REASON", "READY", "RESTARTS"}
_FRACTION = re.compile(r"(\d+)/(\d+)")


def show_table(printed: str, limit: int, contains: str, what: str, *, newest_last: bool = False) -> str:
    """Rows in the same state are a group."""
    header = printed.partition("\n")[0]
    shown = listing(_rows(printed), limit, what, contains, prefer_last=newest_last)
    note = "\n[There were too many to read, so some in the middle are missing.]" if was_capped(printed) else ""
    return (shown if shown.startswith(NOTHING_FOUND) else f"{header}\n{shown}") + note


def _rows(printed: str) -> Iterator[Row]:
    # A category such as `all` prints a table for each kind.
    for number, table in enumerate(printed.strip("\n").split("\n\n")):
        header, *lines = table.split("\n")
        if number:
            yield Row(header, f"heading {number}")
        headings = list(_HEADING.finditer(header))
        ends = [*(heading.start() for heading in headings[1:]), None]
        columns = [(it[0], it.start(), end) for it, end in zip(headings, ends, strict=False) if it[0] in _STATES]
        for line in lines:
            states = (_state(name, line[start:end].strip()) for name, start, end in columns)
            yield Row(line, " ".join(filter(None, states)) or "rows")


def _state(column: str, cell: str) -> str:
    if column == "RESTARTS":
        return "" if cell == "0" else "restarted"
    if column == "READY" and (counts := _FRACTION.fullmatch(cell)):
        return "ready" if counts[1] == counts[2] else "unready"
    return cell
