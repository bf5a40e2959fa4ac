"""An OpenAPI 3 or Swagger 2 description, and the operations in it. Nothing in it is trusted."""

import codecs
import json
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from app.config import yamlfile
from app.domain.errors import StartupError
from app.domain.json_types import Json

MAX_BYTES = 16 * 1024 * 1024
_METHODS = ("get", "head", "options", "delete", "post", "put", "patch")
_MOST_HOPS = 20
_CPU_SECONDS = 10


class Unusable(Exception):
    """A description, or a part of one, cannot be used. The message says why."""


@dataclass(frozen=True)
class Operation:
    """One method of one path, as it is written."""

    method: str
    path: str
    path_item: Json
    fields: Json

    @property
    def id(self) -> str:
        return text_at(self.fields, "operationId")

    def __str__(self) -> str:
        return f"{self.method} {self.path}"


def text_at(mapping: Json, key: str) -> str:
    value = mapping.get(key)
    return value.encode(errors="replace").decode().replace("\0", "") if isinstance(value, str) else ""


def parse(content: bytes) -> object:
    """Blocks. Raises Unusable."""
    is_json = content.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"{")
    if len(content) > (most := MAX_BYTES if is_json else yamlfile.MAX_BYTES):
        raise Unusable(f"it is over {most // 2**20} MiB, the limit for {'JSON' if is_json else 'YAML'}")
    try:
        if is_json:
            # A parser that calls back into Python lets the event loop's thread run meanwhile.
            return json.loads(content, object_hook=lambda parsed: parsed)
        return next(iter(yamlfile.read_documents(content, "as YAML")), None)
    except (ValueError, RecursionError, StartupError) as error:
        raise Unusable(f"it cannot be parsed: {error}") from None


class Document:
    """Lists the operations, and follows `$ref`s within the description only."""

    def __init__(self, root: object) -> None:
        if not isinstance(root, dict) or not isinstance(root.get("paths"), dict):
            raise Unusable("it is not an OpenAPI description, as it has no `paths`")
        self.root = root
        # References can lead to one huge value again and again, and its thread cannot be stopped from outside.
        self._deadline = time.thread_time() + _CPU_SECONDS
        self.is_swagger = str(root.get("swagger")).startswith("2")
        if not self.is_swagger and not str(root.get("openapi")).startswith("3"):
            raise Unusable("it states neither `openapi: 3.x` nor `swagger: 2.0`")

    def operations(self) -> Iterator[Operation]:
        for path, written in self.root["paths"].items():
            try:
                item = self.resolved(written)
            except Unusable:
                continue
            for method in _METHODS:
                if isinstance(item.get(method), dict):
                    yield Operation(method.upper(), path, item, item[method])

    def resolved(self, value: object) -> Json:
        """The mapping that `value` is, or refers to. Raises Unusable, or TimeoutError."""
        for _ in range(_MOST_HOPS):
            if time.thread_time() > self._deadline:
                raise TimeoutError(f"it takes over {_CPU_SECONDS} seconds to read")
            if not isinstance(value, dict):
                raise Unusable("a part of it is not a mapping")
            if "$ref" not in value:
                return value
            value = self._target(text_at(value, "$ref"))
        raise Unusable("its `$ref`s go round in a circle")

    def _target(self, reference: str) -> object:
        if not reference.startswith("#/"):
            raise Unusable(f"it refers to {reference[:200]}, which is outside the description")
        found: Any = self.root
        try:
            for token in unquote(reference[2:]).split("/"):
                found = found[int(token) if isinstance(found, list) else token.replace("~1", "/").replace("~0", "~")]
        except (LookupError, TypeError, ValueError):
            raise Unusable(f"it refers to {reference[:200]}, which does not exist") from None
        return found
