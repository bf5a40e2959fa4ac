"""Keeps secrets out of plans. Each is replaced by a mark that holds its digest, so that a change to it still counts."""

import re
from base64 import b64decode
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import orjson

from app.domain.json_types import Json
from app.redaction.credential_shapes import credentials_in
from app.toolsets.kube_destination import digest

HIDDEN = "(hidden)"
_MARK = re.compile(r"\(hidden-[0-9a-f]{32}\)")
_SECRET_NAME = re.compile(
    r"(?i)pass(?:word|wd|phrase)|secret|token|credential|private|(?:api|access|account|license|signing)key"
    r"|(?<![a-z])(?:pass|pwd|pw|keys?|auth|authorization|dsn|salt|cookie)(?![a-z])|connection.?string"
)
# Annotations in which deployment tools keep a copy of the whole object.
_COPY = re.compile(r"last-applied|original|/applied")
_QUOTED_VALUE = re.compile(r'(?<=Invalid value: )"(?:[^"\\]|\\.)*+"')
_SHORTEST_QUOTED = 4


def masked(manifest: Json, *others: Json) -> Json:
    """An `env` value that is a secret in one of `others` stays one, also under a new name."""
    known = {secret for other in others for secret in _secrets_of(other)}
    return dict(_Masker(manifest, known).mask(manifest, ()))


def holds_secret(value: object) -> bool:
    return bool(_MARK.search(orjson.dumps(value).decode()))


def without_digests(text: str) -> str:
    return _MARK.sub(HIDDEN, text)


def hide_in_message(message: str, manifests: Sequence[Json]) -> str:
    """The API server quotes what it refuses, and at times the whole object."""
    if not message:
        return message
    is_secret = any(manifest.get("kind") == "Secret" for manifest in manifests)
    message = _QUOTED_VALUE.sub(lambda found: HIDDEN if is_secret or found[0][1] in "{[" else found[0], message)
    forms = {form for manifest in manifests for secret in _secrets_of(manifest) for form in _forms(secret)}
    for form in sorted(forms, key=len, reverse=True):
        if len(form) >= _SHORTEST_QUOTED:
            message = message.replace(form, HIDDEN)
    return message


def _forms(secret: str) -> Iterator[str]:
    yield from (secret, orjson.dumps(secret).decode()[1:-1])
    with suppress(ValueError):
        yield b64decode(secret, validate=True).decode()


def _secrets_of(manifest: Json) -> set[str]:
    masker = _Masker(manifest, set())
    masker.mask(manifest, ())
    return masker.found


class _Masker:
    """Walks one object, and collects what it hides."""

    def __init__(self, manifest: Json, known: set[str]) -> None:
        self._kind = manifest.get("kind")
        self._known = known
        self.found: set[str] = set()

    def mask(self, value: Any, path: tuple[str, ...], is_secret: bool = False) -> Any:
        if isinstance(value, dict):
            return {
                key: self.mask(part, (*path, key), is_secret or self._is_secret(path, key, value))
                for key, part in value.items()
            }
        if isinstance(value, list):
            pairs = zip([None, *value], value, strict=False)
            return [self.mask(item, path, is_secret or _is_secret_flag(previous)) for previous, item in pairs]
        if is_secret and value is not None:
            return self._mark(str(value))
        return self._without_credentials(value) if isinstance(value, str) else value

    def _is_secret(self, path: tuple[str, ...], key: str, parent: Json) -> bool:
        is_annotation, is_data = path[-1:] == ("annotations",), path in (("data",), ("binaryData",), ("stringData",))
        if is_annotation or is_data:
            return self._kind == "Secret" or bool(_SECRET_NAME.search(key) or (is_annotation and _COPY.search(key)))
        if not isinstance(parent[key], str):
            return False
        if key == "value":
            return parent[key] in self._known or bool(_SECRET_NAME.search(str(parent.get("name"))))
        return key == "stringData" or bool(re.search(r"(?i)(?:password|token|secret|apikey)\Z", key))

    def _without_credentials(self, text: str) -> str:
        pieces: list[str] = []
        done = 0
        for start, end in sorted(credentials_in(text)):
            if end > done:
                pieces += (text[done:start], self._mark(text[start:end]))
                done = end
        return "".join([*pieces, text[done:]])

    def _mark(self, secret: str) -> str:
        self.found.add(secret)
        return f"(hidden-{digest(secret)})"


def _is_secret_flag(word: object) -> bool:
    return isinstance(word, str) and bool(re.fullmatch(r"--?[\w.-]+", word) and _SECRET_NAME.search(word))
