"""The one door through which a result passes before the model, the journal or a stream sees it."""

import asyncio
import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice, pairwise
from typing import Any

from app.domain.json_values import texts_in
from app.redaction.capping import JOURNAL_CHARS
from app.redaction.credential_shapes import credentials_in
from app.redaction.hygiene import CUT, clean, cleanable_end, drop_controls, shorten
from app.redaction.labelled_values import Span, is_labelled
from app.redaction.secret_forms import SHORTEST_HALF, Form, forms_of

REDACTED = "[REDACTED]"
CONTEXT_CHARS = 32_768
_EDGE_CHARS = 8_192
_SHORT_CHARS = 10_000

# `base64` and MIME break their lines at 64 or 76 characters, wherever that falls.
_ENDS_A_WRAPPED_LINE = re.compile(r"\n(?<=[A-Za-z0-9+/]{60}\n)")
_WRAPPED_BLOCK = re.compile(r"(?<![A-Za-z0-9+/])(?:[A-Za-z0-9+/]{60,}+\n[ \t]*+)++[A-Za-z0-9+/=]*+")


class Redactor:
    """Hides one config's secrets in any text, and also anything shaped like a credential in a tool's result."""

    def __init__(self, secrets: Iterable[str]) -> None:
        self._forms: list[Form] = [form for secret in sorted(secrets) for form in forms_of(secret)]
        self._all_forms = " ".join(form.text for form in self._forms)

    def result(self, text: str) -> str:
        """Clean, without configured secrets or credential shapes, and no longer than the journal takes."""
        # Cut first, so that the work is bounded whatever a tool returns.
        text = self._cleaned(shorten(text, JOURNAL_CHARS))
        return shorten(_blank(text, self._all_in(text)), JOURNAL_CHARS)

    def in_pieces(self, pieces: Iterable[str]) -> Iterator[tuple[str, bool]]:
        """`result` for a text of any length: one piece for each that is given, and whether it lost a credential.

        Each is searched with `CONTEXT_CHARS` of its neighbours, so that a credential on an edge goes from both sides.
        All but the last must be longer than any secret.
        """
        before, waiting = "", deque[tuple[str, bool]]()
        for piece in chain(self._cleaned_pieces(pieces), [None]):
            waiting.extend([piece] if piece else [])
            while waiting and (not piece or sum(len(text) for text, _ in islice(waiting, 1, None)) >= CONTEXT_CHARS):
                text, has_lost_some = waiting.popleft()
                after = "".join(following for following, _ in waiting)[:CONTEXT_CHARS]
                found = ((start - len(before), end - len(before)) for start, end in self._all_in(before + text + after))
                spans = [(max(start, 0), end) for start, end in found if end > 0 and start < len(text)]
                yield _blank(text, spans), has_lost_some or bool(spans)
                before = (before + text)[-CONTEXT_CHARS:]

    async def long_result(self, text: str) -> str:
        """`result`, in a thread if the text is long enough to hold up the event loop."""
        return await asyncio.to_thread(self.result, text) if len(text) > _SHORT_CHARS else self.result(text)

    def hide(self, text: str) -> str:
        """Replaces configured secrets and changes nothing else."""
        return _blank(text, self._secrets_in(text))

    def hide_in(self, value: Any) -> Any:
        """`hide` for every key and string of a JSON value."""
        texts = "\x00".join(texts_in(value)) if self._forms else ""
        present = [form for form in self._forms if form.needle in texts]
        return _hidden_in(value, present) if present else value

    def _all_in(self, text: str) -> list[Span]:
        spans = [*credentials_in(text)]
        if self._forms:
            spans += [*self._secrets_in(text), *self._halves_in(text), *self._wrapped_in(text)]
        return spans

    def _cleaned_pieces(self, pieces: Iterable[str]) -> Iterator[tuple[str, bool]]:
        held = ""
        for piece, following in pairwise(chain(pieces, [None])):
            text = held + (piece or "")
            end = len(text) if following is None else cleanable_end(text[: self._unsplit_end(text, following)])
            text, held = text[:end], text[end:]
            cleaned = self._cleaned(text)
            yield cleaned, cleaned.count(REDACTED) > text.count(REDACTED)

    def _unsplit_end(self, text: str, following: str) -> int:
        """Before any secret that runs on into the next piece. Cleaning can spoil one that it does not see whole."""
        tail = text[-_EDGE_CHARS:]
        spans = self._secrets_in(tail + following[:_EDGE_CHARS])
        return len(text) - max((len(tail) - start for start, end in spans if start < len(tail) < end), default=0)

    def _cleaned(self, text: str) -> str:
        cleaned = clean(text)
        if cleaned == text or not self._forms:
            return cleaned
        # An escape sequence could swallow a secret's first character, and leave the rest unrecognised.
        pieces = self.hide(text).split(REDACTED)
        cleaned, bare = (REDACTED.join(map(tidy, pieces)) for tidy in (clean, drop_controls))
        # A stray ESC or carriage return inside a secret would keep it from being recognised once the text is cleaned.
        return bare if len(self._secrets_in(bare)) > len(self._secrets_in(cleaned)) else cleaned

    def _secrets_in(self, text: str) -> list[Span]:
        return _spans(text, self._forms)

    def _halves_in(self, text: str) -> Iterator[Span]:
        """What a cut left of a secret, on either side of its mark."""
        for cut in CUT.finditer(text) if " omitted ...]" in text else ():
            start, end = cut.span()
            edges = text[max(0, start - SHORTEST_HALF) : start], text[end : end + SHORTEST_HALF]
            if any(edge in self._all_forms for edge in edges):
                for form in self._forms:
                    yield from form.halves(text, start, end)

    def _wrapped_in(self, text: str) -> Iterator[Span]:
        if _ENDS_A_WRAPPED_LINE.search(text):
            for block in _WRAPPED_BLOCK.finditer(text):
                if self._secrets_in("".join(block[0].split())):
                    yield block.start(), block.start() + len(block[0].rstrip())


def _spans(text: str, forms: list[Form]) -> list[Span]:
    return [span for form in forms if form.needle in text for span in form.spans(text)]


def _hidden_in(value: Any, forms: list[Form]) -> Any:
    if isinstance(value, str):
        return _blank(value, _spans(value, forms))
    if isinstance(value, dict):
        return {_hidden_in(key, forms): _hidden_in(item, forms) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_hidden_in(item, forms) for item in value]
    return value


def without_credentials(value: Any, name: str = "") -> Any:
    """For a JSON value that will be shown in part or in another layout, which may take a credential from its name."""
    if isinstance(value, dict):
        named = str(value.get("name") or value.get("key") or name)
        return {key: without_credentials(item, named if key == "value" else key) for key, item in value.items()}
    if isinstance(value, list):
        # The item after a flag is its value.
        flags = (item if isinstance(item, str) and item.startswith("--") else name for item in [name, *value])
        return [without_credentials(item, flag) for item, flag in zip(value, flags, strict=False)]
    if not isinstance(value, str):
        return value
    return REDACTED if is_labelled(name, value) else _blank(value, [*credentials_in(value)])


def _blank(text: str, spans: list[Span]) -> str:
    """Spans that overlap become one, so that hiding one secret cannot leave part of another behind."""
    pieces: list[str] = []
    done = 0
    for start, end in sorted(spans):
        if start >= done:
            pieces += (text[done:start], REDACTED)
        done = max(done, end)
    return "".join((*pieces, text[done:])) if pieces else text
