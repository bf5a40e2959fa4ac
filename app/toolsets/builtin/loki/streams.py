"""Turns Loki's streams into one timeline of lines."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from app.domain.json_types import Json
from app.redaction.hygiene import shorten
from app.toolsets.builtin.lines import cut_line
from app.toolsets.builtin.logs import log_line
from app.toolsets.builtin.series import label_name, quoted, selector
from app.toolsets.builtin.times import iso

Labels = tuple[tuple[str, str], ...]

# A list of more would be longer than naming each line's labels on the line.
_MOST_STREAMS_LISTED = 20
_FIELDS_CHARS = 500


@dataclass(frozen=True, slots=True)
class Record:
    """One line as Loki holds it."""

    nanoseconds: int
    line: str
    stream: Labels
    # Structured metadata, and what a parser in the query extracted. A stream selector cannot match these.
    fields: Labels


def records_of(reply: Json) -> list[Record]:
    records = []
    for stream in reply["data"]["result"]:
        labels = tuple(sorted(stream["stream"].items()))
        records += [Record(int(at), line, labels, _fields(*more)) for at, line, *more in stream["values"]]
    return records


def _fields(categories: Mapping[str, Json] = {}) -> Labels:
    return tuple({**categories.get("structuredMetadata", {}), **categories.get("parsed", {})}.items())


class Timeline:
    """Names each label once: those that all records share, then each stream's own."""

    def __init__(self, records: Sequence[Record]) -> None:
        streams = sorted({record.stream for record in records})
        self._numbers = {stream: number for number, stream in enumerate(streams, 1)}
        self._shared_labels = _common(streams)
        self._shared_fields = _common({record.fields for record in records})
        self._lists_streams = len(streams) <= _MOST_STREAMS_LISTED

    def legend(self) -> list[str]:
        lines = [f"Labels: {selector(dict(sorted(self._shared_labels)))}{_filters(sorted(self._shared_fields))}"]
        if len(self._numbers) > 1 and self._lists_streams:
            lines += [f"[{number}] {selector(dict(self._own(stream)))}" for stream, number in self._numbers.items()]
        return [cut_line(line) for line in lines]

    def lines(self, records: Iterable[Record]) -> list[str]:
        """Oldest first."""
        return [self._line(record) for record in sorted(records, key=lambda record: record.nanoseconds)]

    def _line(self, record: Record) -> str:
        own = [] if self._lists_streams else self._own(record.stream)
        own += [field for field in record.fields if field not in self._shared_fields]
        # What a parser extracted is in the line already.
        unsaid = [(name, value) for name, value in own if value not in record.line]
        source = self._numbers[record.stream] if len(self._numbers) > 1 else None
        message = record.line.rstrip() + shorten(_filters(unsaid), _FIELDS_CHARS)
        return log_line(iso(record.nanoseconds / 1e9, "milliseconds"), source, message)

    def _own(self, stream: Labels) -> list[tuple[str, str]]:
        return [label for label in stream if label not in self._shared_labels]


def _common(every: Iterable[Labels]) -> set[tuple[str, str]]:
    sets = [set(labels) for labels in every]
    return set.intersection(*sets) if sets else set()


def _filters(fields: Iterable[tuple[str, str]]) -> str:
    """As a query takes them after its selector."""
    return "".join(f" | {label_name(name)}={quoted(value)}" for name, value in fields)
