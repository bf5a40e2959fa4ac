"""Finds out, with tree-sitter, how bash would read each slot of a script."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from tree_sitter import Node

from app.templating.bash import SLOT_WORD, ancestors, walk
from app.templating.bash_arithmetic import Evaluation
from app.templating.heredocs import Edit, parse_with_heredocs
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
_AFTER_BACKSLASH = re.compile(rb"(?<!\\)(\\\\)*\\\Z")
_AFTER_DOLLAR = re.compile(rb"(?<![\\$])(\\\\|\$\$)*\$(\{[#!]?)?\Z")


@dataclass(frozen=True)
class Context:
    """How bash reads one slot, and so how a reference to its value must be written."""

    quoting: Quoting
    # Bash would evaluate the value, so only an integer is data here.
    integer: bool = False
    in_backticks: bool = False


@dataclass(frozen=True)
class Reading:
    """What parsing a script found out about it and its slots."""

    contexts: tuple[Context, ...]
    # The skeleton with its verbatim here-documents rewritten to expand references, and nothing else.
    runnable: str
    # Whether the script evaluates its own variables, by which a value might get there in some roundabout way.
    evaluates: bool


@lru_cache(maxsize=512)
def read_contexts(skeleton: str) -> Reading:
    """Raises ValueError for a slot in which a value cannot be kept as data."""
    source = skeleton.replace(SLOT, SLOT_WORD).encode()
    root, heredocs = parse_with_heredocs(source)
    evaluation = Evaluation(root)
    contexts = []
    edits: set[Edit] = set()
    for slot in re.finditer(SLOT_WORD.encode(), source):
        holders = [heredoc for heredoc in heredocs if slot.start() in heredoc.body]
        try:
            if holders and holders[-1].verbatim:
                edits.update(holders[-1].made_expanding(source))
                contexts.append(Context("verbatim"))
            else:
                node = root.descendant_for_byte_range(*slot.span()) or root
                contexts.append(_context(node, source, slot.start(), evaluation, in_heredoc=bool(holders)))
        except ValueError as error:
            line = source.count(b"\n", 0, slot.start()) + 1
            raise ValueError(f"line {line}: {error}") from None
    return Reading(tuple(contexts), _edited(source, edits), evaluation.anywhere or root.has_error)


@lru_cache(maxsize=512)
def expand_in_single_quotes(skeleton: str, names: Collection[str]) -> str:
    """HolmesGPT replaces `$NAME` before the shell sees it, so its files may rely on that inside single quotes."""
    choice = "|".join(names)
    variable = re.compile(rf"\$({choice})(?:\b|(?={SLOT_WORD}))|\$\{{({choice})\}}".encode())
    source = skeleton.replace(SLOT, SLOT_WORD).encode()
    quoted = [node for node in walk(parse_with_heredocs(source)[0]) if node.type == "raw_string"]
    edits = [
        (n.start_byte, n.end_byte, variable.sub(rb"""'"${\1\2}"'""", source[n.start_byte : n.end_byte])) for n in quoted
    ]
    return _edited(source, edits)


def _context(node: Node, source: bytes, position: int, evaluation: Evaluation, *, in_heredoc: bool) -> Context:
    chain = list(ancestors(node))
    if any(part.is_error for part in chain) or in_heredoc != any(part.type == "heredoc_body" for part in chain):
        raise ValueError("the shell syntax around a value was not understood; check its quotes and brackets")
    if node.type in ("heredoc_start", "heredoc_end"):
        raise ValueError("a value cannot be a here-document's delimiter")
    around = [part for part in chain if part.type in _QUOTINGS]
    quoting = _QUOTINGS[around[0].type] if around else "bare"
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


def _edited(source: bytes, edits: Collection[Edit]) -> str:
    for start, end, replacement in sorted(edits, reverse=True):
        source = source[:start] + replacement + source[end:]
    return source.decode().replace(SLOT_WORD, SLOT)
