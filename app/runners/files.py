"""Carries a result's files from a runner to the service, a part at a time."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import replace

from app.artifacts.outcomes import with_notes
from app.artifacts.spool import Spool
from app.domain.files import File
from app.runners.messages import PART_BYTES, SentFile
from app.tools.tool import Outcome

_LABEL_CHARS = 256


def describe(outcome: Outcome) -> list[SentFile]:
    return [
        SentFile(
            name=file.name[:_LABEL_CHARS],
            media_type=file.media_type and file.media_type[:_LABEL_CHARS],
            parts=-(-len(file.data()) // PART_BYTES),
            is_whole_output=file is outcome.whole,
        )
        for file in _files(outcome)
    ]


def parts_of(outcome: Outcome) -> Iterator[bytes]:
    for content in (file.data() for file in _files(outcome)):
        yield from (bytes(content[start : start + PART_BYTES]) for start in range(0, len(content), PART_BYTES))


async def with_files(
    outcome: Outcome, sent: list[SentFile], part_at: Callable[[int], Awaitable[bytes | None]]
) -> Outcome:
    positions, files, notes = itertools.count(), [], []
    for described in sent:
        spool, is_complete = Spool(), True
        for position in itertools.islice(positions, described.parts):
            part = await part_at(position)
            is_complete &= part is not None
            await asyncio.to_thread(spool.append, part or b"")
        file = File(described.name, spool, described.media_type)
        if not is_complete:
            notes.append(f"[The file {described.name or 'of the whole output'} did not arrive from the runner.]")
        elif described.is_whole_output:
            outcome = replace(outcome, whole=file)
        else:
            files.append(file)
    return replace(outcome, text=with_notes(outcome.text, notes), files=tuple(files))


def _files(outcome: Outcome) -> list[File]:
    return [*filter(None, [outcome.whole]), *outcome.files]
