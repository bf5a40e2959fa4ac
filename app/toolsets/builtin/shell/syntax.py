"""Reads a command line as simple commands joined by pipes and lists, and refuses all other syntax.

tree-sitter and bash disagree in corners: the parser skips an escaped blank, splits a word at a line continuation and
can run one line into the next. So the text between its tokens is checked too, and every word is read again.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from app.toolsets.builtin.shell.refusal import NotARead
from app.toolsets.builtin.shell.words import Word, read_word

_BASH = Language(tree_sitter_bash.language())
_GROUPS = {"program", "list", "pipeline", "redirected_statement", "command", "command_name", "file_redirect"}
_Kind = Literal["word", "joiner", "redirect", "descriptor", "comment", "newline"]
_KINDS: dict[str, _Kind] = {
    **dict.fromkeys(["word", "number", "string", "raw_string", "concatenation", "==", "=~"], "word"),
    **dict.fromkeys(["|", "|&", "&&", "||", ";"], "joiner"),
    **dict.fromkeys([">", ">>", "&>", ">&", "<"], "redirect"),
    "file_descriptor": "descriptor",
    "comment": "comment",
}
_SYNTAX_NAMES = {
    "&": "a background job",
    "simple_expansion": "a variable",
    "expansion": "a variable",
    "variable_assignment": "a variable assignment",
    "command_substitution": "a command substitution",
    "process_substitution": "a process substitution",
    "heredoc_redirect": "a here-document",
    "for_statement": "a loop",
    "while_statement": "a loop",
    "subshell": "a subshell",
}
_UNSEEN = re.compile("[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff\ufeff]")
_BLANKS = re.compile(r"[ \t\n]*")
_HARMLESS_REDIRECT = re.compile(r"[12]?>>?/dev/null|&>/dev/null|[12]?>&[12]")


@dataclass
class Command:
    """One simple command of a command line."""

    words: list[Word] = field(default_factory=list)
    # Each discards or merges output, such as `2>&1`.
    redirects: list[str] = field(default_factory=list)
    stdin: str | None = None
    # The operator that follows the command.
    joiner: str = ";"


@dataclass(frozen=True)
class _Token:
    kind: _Kind
    text: str


def parse(line: str) -> list[Command]:
    if _UNSEEN.search(line):
        raise NotARead("it holds a control character")
    commands = [Command()]
    tokens = _tokens(line.encode())
    for token in tokens:
        command = commands[-1]
        if token.kind == "word":
            command.words.append(read_word(token.text))
        elif token.kind in ("descriptor", "redirect"):
            _redirect(command, token, tokens)
        elif command.words:
            command.joiner = token.text
            commands.append(Command())
        elif token.kind == "joiner" or command != Command():
            raise NotARead("a program's name is missing")
    if commands.pop() != Command() or not commands or commands[-1].joiner != ";":
        raise NotARead("a program's name is missing")
    return commands


def _redirect(command: Command, first: _Token, tokens: Iterator[_Token]) -> None:
    operator = first.text + next(tokens).text if first.kind == "descriptor" else first.text
    token = next(tokens)
    target = read_word(token.text)
    if token.kind != "word" or target.pattern:
        raise NotARead(f"the redirection {operator} is not understood")
    if operator == "<" and command.stdin is None:
        command.stdin = target.text
    elif _HARMLESS_REDIRECT.fullmatch(operator + target.text) and target.text in ("/dev/null", "1", "2"):
        command.redirects.append(operator + target.text)
    else:
        raise NotARead(f"it redirects to {target.text}")


def _tokens(source: bytes) -> Iterator[_Token]:
    root = Parser(_BASH).parse(source).root_node
    if root.has_error:
        raise NotARead("it could not be parsed")
    end, previous = 0, _Token("newline", ";")
    for node in _leaves(root):
        token = _Token(_KINDS[node.type], source[node.start_byte : node.end_byte].decode())
        gap = _blanks(source[end : node.start_byte])
        if not gap and _would_fuse(previous, token):
            raise NotARead(f"{previous.text}{token.text} is not understood")
        if "\n" in gap or previous.kind == "comment":
            yield _Token("newline", ";")
        if token.kind != "comment":
            yield token
        end, previous = node.end_byte, token
    _blanks(source[end:])
    yield _Token("newline", ";")


def _leaves(root: Node) -> Iterator[Node]:
    pending = [root]
    while pending:
        node = pending.pop()
        if node.type in _GROUPS:
            pending += reversed(node.children)
        elif node.type in _KINDS:
            yield node
        else:
            name = _SYNTAX_NAMES.get(node.type, f"shell syntax ({node.type})")
            raise NotARead(f"it uses {name}, whose effect is not checked")


def _blanks(between_tokens: bytes) -> str:
    gap = between_tokens.decode().replace("\\\n", "")
    if not _BLANKS.fullmatch(gap):
        raise NotARead("it holds an escaped or unusual blank")
    return gap


def _would_fuse(previous: _Token, token: _Token) -> bool:
    """Whether bash reads these two, which touch, as one token or as a descriptor and its redirection."""
    if previous.kind == "word" and token.kind == "redirect":
        return previous.text.isdigit() or previous.text.endswith("}")
    if previous.kind == "word":
        return token.kind != "joiner"
    return previous.kind in ("joiner", "redirect") and token.kind in ("joiner", "redirect")
