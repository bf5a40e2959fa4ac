"""Legal names for an MCP server's tools. They depend on the config alone, not on which servers are up."""

import hashlib
import re
from collections.abc import Collection
from dataclasses import dataclass

from app.config.toolsets import LEGAL_TOOL_NAME

_SEPARATOR = "__"
_PLAIN_PREFIX = re.compile(r"[A-Za-z][A-Za-z0-9-]*(_[A-Za-z0-9-]+)*")
_PREFIX_CHARS = 24
_NAME_CHARS = 64


@dataclass(frozen=True)
class Naming:
    """Gives one server's tools the names under which the model sees them."""

    server: str
    always_prefixed: bool
    # The names of the tools that are not from MCP.
    taken: Collection[str]

    def name_for(self, original: str) -> str:
        prefixed = _prefix(self.server) + _SEPARATOR + original
        name = prefixed if self.always_prefixed or original in self.taken else original
        return name if LEGAL_TOOL_NAME.fullmatch(name) and name not in self.taken else _mended(name, _NAME_CHARS)


def _prefix(server: str) -> str:
    """Never holds the separator, so that two servers cannot make one name."""
    if _PLAIN_PREFIX.fullmatch(server) and len(server) <= _PREFIX_CHARS:
        return server
    return re.sub("_+", "_", _mended(server, _PREFIX_CHARS))


def _mended(name: str, chars: int) -> str:
    """The digest keeps `a.b` and `a/b` apart."""
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:8]
    legal = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    legal = legal if re.match("[A-Za-z_]", legal) else f"_{legal}"
    return f"{legal[: chars - len(digest) - 1]}_{digest}"
