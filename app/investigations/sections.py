"""Reads an answer's sections, whether the model wrote Markdown or JSON."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import orjson
from markdown_it import MarkdownIt
from markdown_it.token import Token

# Block structure only: it tells which lines are prose, and which are code or quotes.
_BLOCKS = MarkdownIt("commonmark", {"html": False}).disable("inline")
_NEWLINE = re.compile(r"\r\n?|\n")
_LIST_MARKER = re.compile(r"(?:[-*+]|\d{1,2}[.)]) +")
_BOLD_LABEL = re.compile(r"(\*\*|__)(?P<label>.{1,220}?)\1 ?[:\u2013\u2014-]?(?P<rest>.*)")
_COLON_LABEL = re.compile(r"(?P<label>[^:]{1,220}):(?P<rest>.*)")
_NUMBERING = re.compile(r"^\W{0,8}\d{1,2}[.)] ")
_DECORATION = re.compile(r"[\W_]+")

# How plainly a line opens a section. Headings rank 1 to 6, by their level.
_BOLD, _PLAIN, _LISTED = 7, 8, 9


class _Opening(NamedTuple):
    """A line that may open a section."""

    line: int
    next_line: int
    rank: int
    title: str
    # What follows the title on its line.
    rest: str


class _Titles:
    """Recognises the titles that were asked for, however they are decorated."""

    def __init__(self, titles: Sequence[str]) -> None:
        self._exact = {title.strip().casefold(): title for title in titles}
        self._loose = {letters: title for title in reversed(titles) if (letters := _letters(title))}

    def find(self, text: str) -> str | None:
        return self._exact.get(text.strip().casefold()) or self._loose.get(_letters(text))

    def split(self, line: str) -> tuple[str, str] | None:
        """The title that is or labels this line, and the rest of the line."""
        if title := self.find(line):
            return title, ""
        for pattern in (_BOLD_LABEL, _COLON_LABEL):
            if (found := pattern.match(line)) and (title := self.find(found["label"])):
                return title, found["rest"].lstrip()
        return None


def read_sections(answer: str, titles: Sequence[str]) -> dict[str, str | None]:
    """Each title's text, or None. A section runs up to the next one, so other headings stay inside it."""
    texts: dict[str, list[str]] = defaultdict(list)
    for title, text in _read(answer.removeprefix("\ufeff"), _Titles(titles)):
        if text.strip():
            texts[title].append(text.strip("\n").rstrip())
    return {title: "\n\n".join(texts[title]) or None for title in titles}


def _read(answer: str, titles: _Titles) -> list[tuple[str, str]]:
    if found := _from_json(answer, titles):
        return found
    tokens = _BLOCKS.parse(answer)
    if found := _from_markdown(answer, tokens, titles):
        return found
    # With no section outside its fences, the answer may be wrapped in one.
    for fence in (token for token in tokens if token.type == "fence"):
        if fence.info.strip().lower() in ("markdown", "md"):
            found += _from_markdown(fence.content, _BLOCKS.parse(fence.content), titles)
        else:
            found += _from_json(fence.content, titles)
    return found


def _letters(text: str) -> str:
    return _DECORATION.sub("", _NUMBERING.sub("", text).replace("&", "and")).casefold()


def _from_json(text: str, titles: _Titles) -> list[tuple[str, str]]:
    try:
        document = orjson.loads(text)
    except orjson.JSONDecodeError:
        return []
    if not isinstance(document, dict):
        return []
    for members in (document, *(value for value in document.values() if isinstance(value, dict))):
        if found := [(title, _as_text(value)) for key, value in members.items() if (title := titles.find(key))]:
            return found
    return []


def _as_text(value: object) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return "\n".join(f"- {item}" for item in value)
    return json.dumps(value, ensure_ascii=False)


def _from_markdown(text: str, tokens: Sequence[Token], titles: _Titles) -> list[tuple[str, str]]:
    lines = _NEWLINE.split(text)
    openings = _plainest([*_openings(lines, tokens, titles)])
    ends = [*(opening.line for opening in openings[1:]), len(lines)]
    return [
        (opening.title, "\n".join([opening.rest, *lines[opening.next_line : end]]))
        for opening, end in zip(openings, ends, strict=False)
    ]


def _openings(lines: Sequence[str], tokens: Sequence[Token], titles: _Titles) -> Iterator[_Opening]:
    for block, inline in pairwise(tokens):
        if inline.type != "inline" or not block.map or not inline.map:
            continue
        if block.type == "heading_open" and "\n" not in inline.content:
            if block.level == 0 and (found := titles.split(inline.content)):
                yield _Opening(block.map[0], block.map[1], int(block.tag[1]), *found)
            continue
        for number in range(*inline.map):
            line = lines[number].rstrip() if block.level else lines[number].strip()
            if marker := _LIST_MARKER.match(line):
                line = line[marker.end() :]
            if not line.startswith((" ", "\t", ">")) and (found := titles.split(line)):
                rank = _LISTED if marker else _BOLD if line.startswith(("**", "__")) else _PLAIN
                yield _Opening(number, number + 1, rank, *found)


def _plainest(openings: Sequence[_Opening]) -> list[_Opening]:
    """A title that has a heading is only mentioned by a bold word or a deeper heading elsewhere."""
    best: dict[str, int] = {}
    for opening in openings:
        best[opening.title] = min(opening.rank, best.get(opening.title, opening.rank))
    # Plain labels and list items are ordinary prose in an answer that marks its sections more plainly.
    weakest = max(_BOLD, min(best.values(), default=_BOLD))
    return [opening for opening in openings if opening.rank == best[opening.title] <= weakest]
