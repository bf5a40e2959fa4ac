"""Where bash evaluates a string although it is quoted: in `$((n + 1))`, an `n` of `a[$(reboot)]` runs a command."""

import re
from collections.abc import Iterator
from itertools import pairwise

from tree_sitter import Node

from app.templating.bash import SLOT_WORD, ancestors, text_of, walk

_COMPARISONS = ("-eq", "-ne", "-lt", "-le", "-gt", "-ge")
_TAKE_VARIABLE_NAMES = ("read", "mapfile", "readarray", "getopts")
_SUBSTITUTIONS = ("command_substitution", "process_substitution")
# Not `${#name}`, which is a length.
_VARIABLE = re.compile(r"(?<![\w#])[A-Za-z_]\w*")
_EXPANDED_VARIABLE = re.compile(r"\$\{?([A-Za-z_]\w*)")
# The last is a format that could turn out to be `-vNAME`.
_MAY_EVALUATE = re.compile(rf"\(\(|\$\[|\$\{{!|\bprintf\s+[\"']?(\$|-v|{SLOT_WORD})")


class Evaluation:
    """Knows the places in one script at which bash evaluates a value as arithmetic or as a variable's name."""

    def __init__(self, root: Node) -> None:
        nodes = list(walk(root))
        associative = _declared_with(nodes, "A")
        evaluating = [node for node in nodes if node.type != "subscript" or _target(node) not in associative]
        self._arithmetic = {part for node in evaluating for part in _arithmetic_parts(node)}
        self._names = {part for node in nodes for part in _name_parts(node)}
        self._arrays = {_assigned(node) for node in nodes if node.type == "array" and node.parent}
        self._arrays |= _declared_with(nodes, "aAn")
        self._integers = _declared_with(nodes, "i")
        for part in self._arithmetic:
            self._integers.update(_VARIABLE.findall(_own_text(part)))
        self._follow_assignments(nodes)
        found = self._integers or self._arithmetic or self._names or associative
        self.anywhere = bool(found or _MAY_EVALUATE.search(text_of(root)))

    def _follow_assignments(self, nodes: list[Node]) -> None:
        """After `b=$a`, an integer in `b` takes an integer in `a`."""
        sources: dict[str, set[str]] = {}
        for node in nodes:
            if node.type in ("variable_assignment", "for_statement"):
                values = " ".join(map(_own_text, node.children_by_field_name("value")))
                sources.setdefault(_target(node), set()).update(_EXPANDED_VARIABLE.findall(values))
        pending = list(self._integers)
        while pending:
            found = sources.pop(pending.pop(), set())
            self._integers |= found
            pending += found

    def needs_integer(self, node: Node, position: int) -> bool:
        """For the value at this position. Raises ValueError where not even that would be data."""
        chain = []
        for part in ancestors(node):
            chain.append(part)
            if part.type in _SUBSTITUTIONS:
                break
        if any(part in self._arithmetic for part in chain):
            return True
        if any(part in self._names for part in chain) or _is_being_named(node):
            raise ValueError("a value cannot name a variable")
        for inner, outer in pairwise(chain):
            if outer.type == "array" and b"]=" in (inner.text or b"")[position - inner.start_byte :]:
                return True
            if outer.type in ("variable_assignment", "for_statement") and inner in outer.children_by_field_name(
                "value"
            ):
                declared = outer.parent is not None and outer.parent.type == "declaration_command"
                if declared and inner.type != "array" and _target(outer) in self._arrays:
                    raise ValueError(
                        "bash would evaluate a value declared as an array or a reference; write name=(...)"
                    )
                return _target(outer) in self._integers
        return False


def _is_being_named(node: Node) -> bool:
    return node.type == "variable_name" and node.parent is not None and node.parent.type != "simple_expansion"


def _own_text(node: Node) -> str:
    """Without the commands that it runs."""
    text = text_of(node)
    for inner in walk(node, not_into=_SUBSTITUTIONS):
        if inner.type in _SUBSTITUTIONS and not text_of(inner).startswith("$(("):
            text = text.replace(text_of(inner), " ")
    return text


def _target(node: Node) -> str:
    return text_of(node.child_by_field_name("name") or node.child_by_field_name("variable")).partition("[")[0]


def _assigned(value: Node) -> str:
    return _target(value.parent) if value.parent else ""


def _declared_with(nodes: list[Node], flags: str) -> set[str]:
    names: set[str] = set()
    for node in nodes:
        if node.type == "declaration_command":
            words = [text_of(child) for child in node.named_children]
            if any(word.startswith("-") and set(word) & set(flags) for word in words):
                names.update(word.partition("=")[0] for word in words)
    return names


def _arithmetic_parts(node: Node) -> Iterator[Node]:
    kinds = [child.type for child in node.children]
    match node.type:
        case "arithmetic_expansion":
            yield node
        # The second is how tree-sitter reads `$((...))` in a here-document.
        case "compound_statement" | "command_substitution" | "test_command" if text_of(node).startswith(("((", "$((")):
            yield node
        case "c_style_for_statement":
            yield from (child for child in node.named_children if child != node.child_by_field_name("body"))
        case "subscript":
            yield from (index for index in node.children_by_field_name("index") if text_of(index) not in ("@", "*"))
        case "expansion" if ":" in kinds:
            yield from node.children[kinds.index(":") :]
        case "binary_expression" if text_of(node.child_by_field_name("operator")) in _COMPARISONS:
            # `[` compares without evaluating.
            if any(part.type == "test_command" and text_of(part).startswith("[[") for part in ancestors(node)):
                yield from filter(None, map(_operand, (node, node), ("left", "right")))
        case "command" if text_of(node.child_by_field_name("name")) == "let":
            yield from node.children_by_field_name("argument")
        # Bash expands the word after `>&` twice.
        case "file_redirect" if ">&" in kinds:
            yield from (target for target in node.children_by_field_name("destination")[:1] if target.type != "number")


def _operand(comparison: Node, side: str) -> Node | None:
    """tree-sitter may hang a whole `a && b` on one side of a comparison, of which only the nearest word is compared."""
    operand = comparison.child_by_field_name(side)
    while operand and operand.type == "binary_expression":
        operand = operand.child_by_field_name("right" if side == "left" else "left")
    return operand


def _name_parts(node: Node) -> Iterator[Node]:
    """Words taken as a variable's name, whose subscript is evaluated."""
    words = node.children_by_field_name("argument")
    program = text_of(node.child_by_field_name("name")) if node.type == "command" else ""
    if node.type in ("declaration_command", "unset_command"):
        words = [child for child in node.named_children if child.type != "variable_assignment"]
    elif node.type == "unary_expression" and text_of(node.child_by_field_name("operator")) in ("-v", "-R"):
        words = node.named_children[1:]
    elif program in ("printf", "test"):
        words = words[1:2] if words and text_of(words[0]) == "-v" else []
    elif program not in _TAKE_VARIABLE_NAMES:
        words = []
    yield from words
