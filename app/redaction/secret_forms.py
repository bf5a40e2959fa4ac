"""The ways in which a configured secret may be written when a tool echoes it."""

import base64
import html
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from app.redaction.hygiene import clean
from app.redaction.labelled_values import Span

# Stock passwords and stand-in keys, which are also everyday words in logs.
_STOCK_WORDS = frozenset({"password", "postgres", "changeme", "rabbitmq", "prometheus", "placeholder"})
SHORTEST_HALF = 4
_PLAIN_RUN = re.compile(r"[A-Za-z0-9]+")
# How a credential is introduced: `Bearer `, `password=`, `"api_key": "`, `://user:`.
_LABEL = r"""(?:(?i:bearer|token|key|password|passwd|secret)[\\"']{0,3}[:= ] ?[\\"']{0,3}|://[^\s:/@]{0,64}:)"""


@dataclass(frozen=True)
class Form:
    """A text to hide wherever it stands, with any of its punctuation escaped for JSON, a URL or HTML."""

    text: str
    # Every spelling holds this, so most texts are cleared by a substring search.
    needle: str
    # What else belongs to the secret when it follows.
    trailer: str = ""

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return re.compile(f"({''.join(map(_spellings, self.text))}{self.trailer})")

    def spans(self, text: str) -> Iterator[Span]:
        return (found.span(1) for found in self._pattern.finditer(text))

    def halves(self, text: str, cut_start: int, cut_end: int) -> Iterator[Span]:
        """Its beginning just before a cut, and its end just after."""
        before, after = text[max(0, cut_start - len(self.text)) : cut_start], text[cut_end : cut_end + len(self.text)]
        if size := _overlap(before, self.text):
            yield cut_start - size, cut_start
        if size := _overlap(self.text, after):
            yield cut_end, cut_end + size


class LabelledForm(Form):
    """A value that ordinary text may hold by chance. It is hidden only where it is introduced as a credential."""

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return re.compile(rf"{_LABEL}({re.escape(self.text)})(?![\w-])")

    def halves(self, text: str, cut_start: int, cut_end: int) -> Iterator[Span]:
        return iter(())


def forms_of(secret: str) -> list[Form]:
    if not secret.strip():
        return []
    if _is_ordinary(secret):
        return [LabelledForm(secret, secret)]
    raw = secret.encode(errors="replace")
    spelt = {secret, clean(secret), raw.hex()}
    return [
        *(Form(text, _needle(text)) for text in spelt if not _is_ordinary(text) or text == raw.hex()),
        *(Form(text, _needle(text), trailer="(?:[A-Za-z0-9+/_-]?={1,2})?") for text in set(_in_base64(raw))),
    ]


def _is_ordinary(value: str) -> bool:
    is_word = value.isalpha() and (value.islower() or value.isupper() or value.istitle())
    return len(value) < (8 if is_word or value.isdigit() else 6) or value.lower() in _STOCK_WORDS


def _in_base64(raw: bytes) -> Iterator[str]:
    """In a longer value it may start at any of three offsets. Characters shared with its neighbours are left."""
    for offset, shared in ((0, 0), (1, 2), (2, 3)):
        own = slice(shared, (offset + len(raw)) * 4 // 3)
        yield base64.b64encode(bytes(offset) + raw)[own].decode()
        yield base64.urlsafe_b64encode(bytes(offset) + raw)[own].decode()


def _needle(text: str) -> str:
    return max(_PLAIN_RUN.findall(text), key=len, default="")


def _spellings(char: str) -> str:
    if _PLAIN_RUN.fullmatch(char):
        return char
    raw, units = char.encode(errors="replace"), char.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    literal = {char, html.escape(char), f"&#{ord(char)};", "+" if char == " " else char}
    # JSON in JSON doubles the backslashes; so does a URL in a URL its percent signs.
    escaped = [
        rf"\\{{1,3}}{re.escape(json.dumps(char, ensure_ascii=False)[-2])}",
        "(?i:" + "".join(rf"\\{{1,2}}u{unit}" for unit in units) + ")",
        "(?i:" + "".join(f"%(?:25)?{byte:02x}" for byte in raw) + ")",
    ]
    return f"(?:{'|'.join([*escaped, *map(re.escape, sorted(literal, key=len, reverse=True))])})"


def _overlap(left: str, right: str) -> int:
    """The length of the longest end of `left` with which `right` begins, if it is long enough to matter."""
    seed = right[:SHORTEST_HALF]
    at = left.find(seed) if len(seed) == SHORTEST_HALF else -1
    while at >= 0 and not right.startswith(left[at:]):
        at = left.find(seed, at + 1)
    return len(left) - at if at >= 0 else 0
