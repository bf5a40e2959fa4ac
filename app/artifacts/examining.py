"""Makes a file fit to store: a harmless name, its real type, and a redacted copy of its text."""

import asyncio
import codecs
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from weakref import WeakValueDictionary

from app.artifacts.kinds import HEAD_BYTES, kind_of
from app.artifacts.spool import Spool
from app.domain.files import MAX_FILE_BYTES, TOO_LARGE, Bytes, File
from app.redaction.hygiene import drop_controls, make_visible
from app.redaction.redactor import CONTEXT_CHARS, Redactor
from app.store.artifacts import Chunk

CHUNK_BYTES = 2**18
_NAME_CHARS = 200

_tenants: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()


class Unfit(Exception):
    """The file cannot be kept. The message says why, as in "it is ..."."""


@dataclass(frozen=True)
class TextCopy:
    """A file's redacted text in UTF-8, as one piece for each chunk of the file."""

    utf8: Spool
    # Where each piece ends, in bytes and in characters.
    ends: Sequence[tuple[int, int]]


@dataclass(frozen=True)
class Examined:
    """A file as it will be stored."""

    name: str
    media_type: str
    # What a download gives.
    content: Bytes
    text: TextCopy | None

    @property
    def chars(self) -> int | None:
        return None if self.text is None else self.text.ends[-1][1] if self.text.ends else 0

    def chunks(self) -> Iterator[Chunk]:
        if self.text is None:
            yield from (Chunk(data) for data in _slices(self.content))
            return
        start = 0
        for place, (end, chars) in enumerate(self.text.ends):
            text, start = self.text.utf8[start:end], end
            is_own_text = self.content is self.text.utf8
            data = text if is_own_text else bytes(self.content[place * CHUNK_BYTES : (place + 1) * CHUNK_BYTES])
            yield Chunk(data, None if text == data else text, chars)


def harmless_name(name: str, redactor: Redactor) -> str:
    """No folder, no secret, and nothing that a terminal would obey or hide."""
    last = redactor.result(name[-10 * _NAME_CHARS :]).replace("\\", "/").rpartition("/")[2]
    return make_visible(" ".join(drop_controls(last).split())).lstrip(". ")[-_NAME_CHARS:] or "file"


async def examine(file: File, redactor: Redactor, tenant: str, *, is_result: bool) -> Examined:
    """An upload keeps its bytes. A tool's file keeps them only if they hold nothing to redact. Raises `Unfit`."""
    content = await asyncio.to_thread(file.data)
    if len(content) > MAX_FILE_BYTES:
        raise Unfit(f"it is {TOO_LARGE}")
    name, head = harmless_name(file.name, redactor), bytes(content[:HEAD_BYTES])
    declared = file.media_type
    if isinstance(file.content, str):
        declared = f"{(declared or '').partition(';')[0]}; charset=utf-8"
    kind = kind_of(head, name, declared)
    if kind.encoding is None:
        if is_result and await _holds_secret(content, redactor, tenant):
            raise Unfit("it holds a configured secret, and is no text that could be redacted")
        return Examined(name, kind.media_type, content, None)
    utf8, ends, was_redacted = Spool(), list[tuple[int, int]](), False
    pieces = redactor.in_pieces(_decoded(content, kind.encoding))

    def copy_next() -> bool:
        nonlocal was_redacted
        if (piece := next(pieces, None)) is not None:
            text, has_lost_some = piece
            utf8.append(text.encode())
            ends.append((len(utf8), len(text) + (ends[-1][1] if ends else 0)))
            was_redacted |= has_lost_some
        return piece is not None

    while True:
        # One thread for each tenant, since every busy thread slows the event loop.
        async with _tenants.setdefault(tenant, asyncio.Lock()):
            if not await asyncio.to_thread(copy_next):
                break
    return Examined(name, kind.media_type, utf8 if is_result and was_redacted else content, TextCopy(utf8, ends))


async def _holds_secret(content: Bytes, redactor: Redactor, tenant: str) -> bool:
    def holds_one(start: int) -> bool:
        text = content[start : start + CHUNK_BYTES + CONTEXT_CHARS].decode(errors="replace")
        return redactor.hide(text) != text

    for start in range(0, len(content), CHUNK_BYTES):
        async with _tenants.setdefault(tenant, asyncio.Lock()):
            if await asyncio.to_thread(holds_one, start):
                return True
    return False


def _slices(content: Bytes) -> Iterator[bytes]:
    return (bytes(content[start : start + CHUNK_BYTES]) for start in range(0, len(content), CHUNK_BYTES))


def _decoded(content: Bytes, encoding: str) -> Iterator[str]:
    decoder, done = codecs.getincrementaldecoder(encoding)("replace"), 0
    for data in _slices(content):
        done += len(data)
        yield decoder.decode(data, final=done == len(content))
