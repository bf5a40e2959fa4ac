"""Bash's syntax tree, from tree-sitter."""

from collections.abc import Iterator

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

# Stands for a slot while parsing. A plain word is valid wherever a value may go.
SLOT_WORD = "Zq7InquestSlot7qZ"

_BASH = Language(tree_sitter_bash.language())


def parse(source: bytes) -> Node:
    return Parser(_BASH).parse(source).root_node


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def walk(root: Node, *, not_into: tuple[str, ...] = ()) -> Iterator[Node]:
    pending = [root]
    while pending:
        node = pending.pop()
        yield node
        if node.type not in not_into:
            pending += reversed(node.children)


def ancestors(node: Node | None) -> Iterator[Node]:
    """From the node itself outwards."""
    while node:
        yield node
        node = node.parent
