"""Parses a script with its here-documents where bash finds them.

tree-sitter ends one at any line that merely starts with its delimiter, and stumbles over a line that starts with a
backslash or an indented `$`. So it is given a copy in which such text is blanked out, byte for byte.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from app.templating.bash import parse, text_of, walk

Edit = tuple[int, int, bytes]

_QUOTES = re.compile(r"""['"\\]""")
_END_OF_COMMAND_LINE = re.compile(rb"(?<!\\)\n|\Z")
_OPERATOR = re.compile(rb"(?<!<)<<(?!<)")


@dataclass(frozen=True)
class Heredoc:
    """One here-document, and where it lies in the script."""

    # The delimiter as it is written after `<<`.
    opening: range
    delimiter: str
    body: range
    # With a quoted delimiter, nothing in the body is expanded.
    verbatim: bool

    def made_expanding(self, source: bytes) -> Iterator[Edit]:
        """Edits after which a reference in a verbatim body is expanded, and nothing else is."""
        if not re.fullmatch(r"\w[\w.-]*", self.delimiter):
            raise ValueError("a here-document that holds a value needs a plain word as its delimiter")
        yield self.opening.start, self.opening.stop, self.delimiter.encode()
        body = source[self.body.start : self.body.stop]
        yield self.body.start, self.body.stop, re.sub(rb"[\\$`]", rb"\\\g<0>", body)


def parse_with_heredocs(source: bytes) -> tuple[Node, list[Heredoc]]:
    """Raises ValueError if one may have been overlooked."""
    heredocs: list[Heredoc] = []
    while True:
        root = parse(source)
        done = heredocs[-1].opening.stop if heredocs else 0
        opening = next((n for n in walk(root) if n.type == "heredoc_start" and n.start_byte >= done), None)
        if opening is None:
            break
        heredocs.append(_heredoc(opening, source))
        source = _blanked(heredocs[-1], source)
    if root.has_error and len(_OPERATOR.findall(source)) > len(heredocs):
        raise ValueError("a here-document was not understood; put its `<<` after the command, and one on a line")
    return root, heredocs


def _heredoc(opening: Node, source: bytes) -> Heredoc:
    delimiter = _QUOTES.sub("", text_of(opening))
    line_end = _END_OF_COMMAND_LINE.search(source, opening.end_byte)
    start = line_end.end() if line_end else len(source)
    indent = rb"\t*" if source[: opening.start_byte].rstrip().endswith(b"<<-") else b""
    closing = re.compile(rb"(?m)^" + indent + re.escape(delimiter.encode()) + rb"$").search(source, start)
    body = range(start, closing.start() if closing else len(source))
    return Heredoc(range(opening.start_byte, opening.end_byte), delimiter, body, delimiter != text_of(opening))


def _blanked(heredoc: Heredoc, source: bytes) -> bytes:
    misread = rb"(?m)^[ \t]*(?:\\.?|" + re.escape(heredoc.delimiter.encode()) + rb"|(?=\$))"
    body = source[heredoc.body.start : heredoc.body.stop]
    blanked = re.sub(rb".+" if heredoc.verbatim else misread, lambda match: b"." * len(match[0]), body)
    return source[: heredoc.body.start] + blanked + source[heredoc.body.stop :]
