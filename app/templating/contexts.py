"""Finds out, with tree-sitter, how bash would read each slot of a script."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from tree_sitter import Node

from app.templating.bash import SLOT_WORD, ancestors, parse, text_of, walk
from app.templating.evaluation import Evaluation
from app.templating.syntax import SLOT

Quoting = Literal["bare", "double", "single", "ansi", "expansion", "heredoc", "verbatim", "comment"]

_QUOTINGS: dict[str, Quoting] = {
    "string": "double",
    "raw_string": "single",
    "ansi_c_string": "ansi",
    "expansion": "expansion",
    "heredoc_body": "heredoc",
    "comment": "comment",
    "command_substitution": "bare",
    "process_substitution": "bare",
}
_QUOTED_DELIMITER = re.compile(r"""['"\\]""")
_INDENT = re.compile(rb"(?m)^[ \t]+(?=\S)")
_AFTER_BACKSLASH = re.compile(rb"(?<!\\)(\\\\)*\\\Z")
_AFTER_DOLLAR = re.compile(rb"(?<![\\$])(\\\\|\$\$)*\$(\{[#!]?)?\Z")


@dataclass(frozen=True)
class Context:
    quoting: Quoting
    # Bash would evaluate the value, so only an integer is data here.
    integer: bool = False
    in_backticks: bool = False


@dataclass(frozen=True)
class Reading:
    contexts: tuple[Context, ...]
    # The skeleton with its verbatim here-documents rewritten to expand references, and nothing else.
    runnable: str
    # Whether the script evaluates its own variables, by which a value might get there in some roundabout way.
    evaluates: bool


@lru_cache(maxsize=512)
def read_contexts(skeleton: str) -> Reading:
    """Raises ValueError for a slot in which a value cannot be kept as data."""
    source = skeleton.replace(SLOT, SLOT_WORD).encode()
    root = _parse_with_heredocs(source)
    evaluation = Evaluation(root)
    contexts = []
    verbatim: dict[int, Node] = {}
    for slot in re.finditer(SLOT_WORD.encode(), source):
        node = root.descendant_for_byte_range(*slot.span()) or root
        try:
            contexts.append(_context(node, source, slot.start(), evaluation))
        except ValueError as error:
            line = source.count(b"\n", 0, slot.start()) + 1
            raise ValueError(f"line {line}: {error}") from None
        if contexts[-1].quoting == "verbatim":
            body = next(part for part in ancestors(node) if part.type == "heredoc_body")
            verbatim[body.id] = body
    edits = [edit for body in verbatim.values() for edit in _expanding(body, source)]
    return Reading(tuple(contexts), _edited(source, edits), evaluation.anywhere or root.has_error)


@lru_cache(maxsize=512)
def expand_in_single_quotes(skeleton: str, names: Collection[str]) -> str:
    """HolmesGPT replaces `$NAME` before the shell sees it, so its files may rely on that inside single quotes."""
    choice = "|".join(names)
    variable = re.compile(rf"\$({choice})(?:\b|(?={SLOT_WORD}))|\$\{{({choice})\}}".encode())
    source = skeleton.replace(SLOT, SLOT_WORD).encode()
    quoted = [node for node in walk(parse(source)) if node.type == "raw_string"]
    edits = [
        (n.start_byte, n.end_byte, variable.sub(rb"""'"${\1\2}"'""", source[n.start_byte : n.end_byte])) for n in quoted
    ]
    return _edited(source, edits)


def _parse_with_heredocs(source: bytes) -> Node:
    """tree-sitter overlooks a `$(...)` that starts an indented line of a here-document, so indents are filled in."""
    root = parse(source)
    bodies = [node for node in walk(root) if node.type == "heredoc_body"]
    if not bodies:
        return root
    filled = bytearray(source)
    for body in bodies:
        for indent in _INDENT.finditer(source, source.rfind(b"\n", 0, body.start_byte) + 1, body.end_byte):
            if source[indent.end()] == ord("$"):
                filled[indent.start() : indent.end()] = b"." * len(indent[0])
    return parse(bytes(filled))


def _context(node: Node, source: bytes, position: int, evaluation: Evaluation) -> Context:
    chain = list(ancestors(node))
    if any(part.is_error for part in chain):
        raise ValueError("the shell syntax around a value was not understood; check its quotes and brackets")
    if node.type in ("heredoc_start", "heredoc_end"):
        raise ValueError("a value cannot be a here-document's delimiter")
    around = [part for part in chain if part.type in _QUOTINGS]
    quoting = _QUOTINGS[around[0].type] if around else "bare"
    if quoting == "heredoc" and _QUOTED_DELIMITER.search(text_of(_part(around[0], "heredoc_start"))):
        return Context("verbatim")
    if quoting == "comment":
        return Context("comment")
    before = source[max(0, position - 200) : position]
    if quoting != "single" and _AFTER_BACKSLASH.search(before):
        raise ValueError("a backslash stands right before a value; write `\\\\` for a backslash")
    if quoting not in ("single", "ansi") and _AFTER_DOLLAR.search(before):
        raise ValueError("a value cannot name a variable; write `\\$` for a dollar sign")
    _refuse_unclear_quotes(node, around, source, position)
    in_backticks = any(part.type == "command_substitution" and source[part.start_byte] == ord("`") for part in around)
    return Context(quoting, evaluation.needs_integer(node, position), in_backticks)


def _refuse_unclear_quotes(node: Node, around: list[Node], source: bytes, position: int) -> None:
    """Where tree-sitter does not look at quotes, or what they mean varies with the operator."""
    kinds = [part.type for part in around]
    if kinds[:1] == ["heredoc_body"] and re.sub(rb"\\.", b"", source[around[0].start_byte : position]).count(b"`") % 2:
        raise ValueError("a value stands between backticks in a here-document; use $(...) instead")
    in_pattern = node.type in ("regex", "extglob_pattern") and re.search(
        rb"['`]|\$\(", source[node.start_byte : position]
    )
    in_quoted_expansion = kinds[:2] in (["raw_string", "expansion"], ["ansi_c_string", "expansion"]) and any(
        kind in ("string", "heredoc_body") for kind in kinds[2:3]
    )
    if in_pattern or in_quoted_expansion:
        raise ValueError("the quoting of a value in this pattern or ${...} is unclear; assign it to a variable first")


def _part(body: Node, kind: str) -> Node:
    found = [child for child in body.parent.children if child.type == kind] if body.parent else []
    if not found:
        raise ValueError("a here-document was not understood; check its delimiter")
    return found[0]


def _expanding(body: Node, source: bytes) -> Iterator[tuple[int, int, bytes]]:
    start = _part(body, "heredoc_start")
    delimiter = _QUOTED_DELIMITER.sub("", text_of(start))
    if not re.fullmatch(r"\w[\w.-]*", delimiter):
        raise ValueError("a here-document that holds a value needs a plain word as its delimiter")
    yield start.start_byte, start.end_byte, delimiter.encode()
    yield body.start_byte, body.end_byte, re.sub(rb"[\\$`]", rb"\\\g<0>", source[body.start_byte : body.end_byte])


def _edited(source: bytes, edits: list[tuple[int, int, bytes]]) -> str:
    for start, end, replacement in sorted(edits, reverse=True):
        source = source[:start] + replacement + source[end:]
    return source.decode().replace(SLOT_WORD, SLOT)
