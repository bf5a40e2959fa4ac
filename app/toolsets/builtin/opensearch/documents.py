"""Turns documents into one timeline of lines, in which each field is said no more often than it varies."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from app.config.opensearch import OpenSearchConfig
from app.domain.json_types import Json
from app.toolsets.builtin.logs import log_line
from app.toolsets.builtin.times import iso

Field = tuple[str, str]
Source = tuple[Field, ...]

_MOST_SOURCES_NAMED = 50
_MOST_SOURCES_DESCRIBED = 8
_FIELDS_CHARS = 600
_VALUE_CHARS = 200
_SPECIAL = re.compile(r'[\s+\-=&|><!(){}\[\]^"~*?:\\/]')
_QUOTED = re.compile(r'["\\]')
_PLAIN_VALUE = re.compile(r"(?!(?:AND|OR|NOT)$)\w[\w.-]*")
_SOURCE_NUMBER = re.compile(r"\[(\d{1,9})\]")


@dataclass(frozen=True, slots=True)
class Record:
    """One document, with its nested keys joined by dots."""

    nanoseconds: int
    id: str
    # With its level before it, and any field of several lines, such as a stack trace, after it.
    message: str
    source: Source
    fields: tuple[Field, ...]

    @property
    def chars(self) -> int:
        return len(self.message) + sum(len(name) + len(value) for name, value in self.fields)


def record_of(hit: Json, config: OpenSearchConfig) -> Record:
    fields = dict(_flattened(hit.get("_source", {}), ""))
    fields.pop(config.time_field, None)
    message, level = (
        next((fields.pop(name) for name in names if name in fields), "")
        for names in (config.message_fields, config.level_fields)
    )
    if level.lower() not in message[:60].lower().replace("[", " ").replace("]", " ").split():
        message = f"{level.upper()} {message}".strip() if level else message
    source = tuple((name, fields.pop(name)) for name in config.source_fields if name in fields)
    blocks = [f"{name}: {fields.pop(name).rstrip()}" for name in list(fields) if "\n" in fields[name].strip()]
    return Record(hit["sort"][0], hit["_id"], "\n".join([message.rstrip(), *blocks]), source, tuple(fields.items()))


def _flattened(value: object, name: str) -> Iterator[Field]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _flattened(item, f"{name}.{key}" if name else key)
    elif isinstance(value, str):
        yield name, value.encode(errors="replace").decode()
    elif value is not None and value != []:
        yield name, str(value).lower() if isinstance(value, bool) else str(value)


def term(name: str, value: str) -> str:
    """As a query takes it."""
    if len(value) > _VALUE_CHARS:
        value = f"{value[:_VALUE_CHARS]}..."
    written = value if _PLAIN_VALUE.fullmatch(value) else '"' + _QUOTED.sub(r"\\\g<0>", value) + '"'
    return _SPECIAL.sub(r"\\\g<0>", name) + ":" + written


def _terms(fields: Iterable[Field]) -> str:
    """The short first: a long one must not crowd out a status."""
    terms = [term(name, value) for name, value in fields]
    kept, room = set(), _FIELDS_CHARS
    for written in sorted(terms, key=len):
        if (room := room - len(written) - 1) > 0:
            kept.add(written)
    more = [f"[{len(terms) - len(kept)} more fields]"] if len(kept) < len(terms) else []
    return " ".join([*(written for written in terms if written in kept), *more])


class Timeline:
    """Names once what all records share, and once for each source what only tells it from the others."""

    def __init__(self, records: Sequence[Record], is_sought: Callable[[str], bool]) -> None:
        self._is_sought = is_sought
        by_source: dict[Source, list[Record]] = defaultdict(list)
        for record in records:
            by_source[record.source].append(record)
        constant = {source: _common(record.fields for record in own) for source, own in by_source.items()}
        self._shared = _common((*source, *fields) for source, fields in constant.items())
        # One record does not show which of its fields describe its source, and which the event.
        self._describing = {
            source: fields - self._shared if len(by_source[source]) > 1 else set()
            for source, fields in constant.items()
        }
        self._numbers = {source: number for number, source in enumerate(sorted(by_source), 1)}

    def lines(self, records: Iterable[Record]) -> list[str]:
        return [self._line(record) for record in records]

    def legend(self, shown: str) -> list[str]:
        """Of the sources, only those whose numbers are in `shown`."""
        lines = [f"All have: {_terms(sorted(self._shared))}"] if self._shared else []
        mentioned = {int(number) for number in _SOURCE_NUMBER.findall(shown)} if len(self._numbers) > 1 else set()
        sources = [source for source, number in self._numbers.items() if number in mentioned]
        has_room = len(sources) <= _MOST_SOURCES_DESCRIBED
        for source in sources[:_MOST_SOURCES_NAMED]:
            name = _terms(field for field in source if field not in self._shared)
            described = _terms(sorted(self._describing[source])) if has_room else ""
            lines.append(" ".join(filter(None, (f"[{self._numbers[source]}]", name, described))))
        if unnamed := sources[_MOST_SOURCES_NAMED:]:
            lines.append(f"[{len(unnamed):,} more sources are not named. Narrow the query to see them.]")
        if not has_room and (names := sorted({name for source in sources for name, _ in self._describing[source]})):
            lines.append(f"[Left out, as each source has one value of them: {', '.join(names)[:_FIELDS_CHARS]}]")
        return lines

    def _line(self, record: Record) -> str:
        describing = self._describing[record.source]
        own = (field for field in record.fields if field not in describing and field not in self._shared)
        # What a parser extracted is in the message already. A short value may be there by chance.
        terms = _terms((name, value) for name, value in own if len(value) < 8 or value not in record.message)
        first, *rest = record.message.split("\n", 1)
        if not self._is_sought(f"{record.message} {terms}"):
            # `contains` must find what it seeks even in a field that is cut, or is in the legend.
            sought = (f"{name}:{value}" for name, value in (*record.source, *record.fields) if self._is_sought(value))
            terms = f"{terms} {next(sought, '')}".strip()
        message = "\n".join([" ".join(filter(None, (first, terms))), *rest])
        number = self._numbers[record.source] if len(self._numbers) > 1 else None
        return log_line(iso(record.nanoseconds // 10**6 / 1000, "milliseconds"), number, message or "(empty)")


def _common(every: Iterable[Iterable[Field]]) -> set[Field]:
    first, *rest = every
    return set(first).intersection(*rest)
