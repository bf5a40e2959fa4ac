"""What bash makes of one word, for the words whose value can be known without running anything."""

import glob
import re
from dataclasses import dataclass

from app.toolsets.builtin.shell.refusal import NotARead

_PIECE = re.compile(
    r"""
      '(?P<single>[^']*)'
    | "(?P<double>(?:[^"\\$`]|\\.|\$(?=["|)/]))*+)"
    | \\(?P<escaped>[^\n])
    | (?P<bare>[^ \t\n'"\\$`;&|<>()]+|\$\Z)
    """,
    re.VERBOSE | re.DOTALL,
)
_ESCAPE_IN_DOUBLE_QUOTES = re.compile(r'\\(?:\n|([$`"\\]))')
_BRACE_EXPANSION = re.compile(r"\A[^{]*+\{(?>.*?(?:,|\.\.)).*\}")
_TILDE_EXPANSION = re.compile(r"(?:\A|[=:])~")
_WILDCARD = re.compile(r"[*?]|\[.*\]")


@dataclass(frozen=True)
class Word:
    """One word of a command, with its quotes and escapes resolved."""

    text: str
    # For the `glob` module, if the word has an unquoted wildcard.
    pattern: str | None = None


def read_word(source: str) -> Word:
    text = pattern = unquoted = ""
    position = 0
    while position < len(source):
        piece = _PIECE.match(source, position)
        if piece is None:
            raise NotARead(f"the value of {source} is only known once the shell runs")
        position = piece.end()
        if bare := piece["bare"]:
            text, pattern, unquoted = text + bare, pattern + bare, unquoted + bare
        else:
            quoted = piece["single"] or piece["escaped"] or _ESCAPE_IN_DOUBLE_QUOTES.sub(r"\1", piece["double"] or "")
            text, pattern, unquoted = text + quoted, pattern + glob.escape(quoted), unquoted + "_"
    if _BRACE_EXPANSION.search(unquoted) or _TILDE_EXPANSION.search(unquoted):
        raise NotARead(f"the shell would expand the braces or the tilde in {source}")
    if not _WILDCARD.search(unquoted):
        return Word(text)
    if "[^" in unquoted or "[[" in unquoted:  # bash and the glob module read these differently
        raise NotARead(f"the wildcard in {source} is not understood")
    return Word(text, pattern)
