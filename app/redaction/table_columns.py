"""Finds the cells of a table's column whose heading names a credential."""

import re
from collections.abc import Iterator

from app.redaction.labelled_values import Span
from app.redaction.value_kinds import is_placeholder

_CREDENTIAL = re.compile(
    r"(?i)(?:\w*_)?(?:password|passwd|api_?key|(?:client|api)_secret|(?:access|refresh|api)_token)"
)
_HEADINGS = re.compile(
    r"(?m)^[ |]*+[A-Za-z_]\w*+ *+(?P<bar>[|\t,]) *+[A-Za-z_]\w*+(?: *+(?P=bar) *+[A-Za-z_]\w*+)*+[ |]*+\n"
)
_RULE = re.compile(r"[-+=|: ]++\n")
_ROW = re.compile(r"[^\n]++")
_CELLS = {bar: re.compile(rf'(?:^|(?<=[{bar}])) *+("(?:[^"]|"")*+"|[^{bar}]*+)') for bar in "|\t,"}


def credential_cells(text: str) -> Iterator[Span]:
    heading, _, rows = text.partition("\n")
    if len(heading) < 80 and _CREDENTIAL.fullmatch(heading.strip()):
        # A table of one column.
        yield from (row.span() for row in _ROW.finditer(text, len(text) - len(rows)) if not is_placeholder(row[0]))
    at = 0
    while headings := _HEADINGS.search(text, at):
        at, bar = headings.end(), headings["bar"]
        columns = {n for n, name in enumerate(headings[0].split(bar)) if _CREDENTIAL.fullmatch(name.strip()[-80:])}
        # Rows are read even where no column is wanted, so that none of them is taken for headings.
        while at < len(text):
            end = text.find("\n", at) % (len(text) + 1)
            row = text[at:end]
            if not _RULE.match(text, at):
                if bar not in row:
                    break
                for number, cell in enumerate(_CELLS[bar].finditer(row) if columns else ()):
                    if number in columns and (value := cell[1].rstrip()) and not is_placeholder(value):
                        yield at + cell.start(1), at + cell.start(1) + len(value)
            at = end + 1
