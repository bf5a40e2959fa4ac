"""Decides whether a URL is one of the allowed hosts'."""

import re
from collections.abc import Sequence

from yarl import URL

from app.tools.tool import InvalidArguments

_HOST = re.compile(r"[a-z0-9_.-]+|\[[0-9a-f:]+\]")


def allowed_url(written: str, allowed_hosts: Sequence[str], base: URL | None = None) -> URL:
    """The URL that is checked is the object that is fetched, so no second parser can read it differently."""
    try:
        url = base.join(URL(written)) if base else URL(written.strip())
        host, port = url.host_subcomponent or "", url.port
    except ValueError as error:
        raise InvalidArguments(f"{written!r} is not a URL: {error}") from None
    if url.scheme not in ("http", "https") or not _HOST.fullmatch(host):
        raise InvalidArguments(f"{written!r} is not an http or https URL")
    if url.raw_user is not None or url.raw_password is not None:
        raise InvalidArguments("a URL may not hold a user or a password")
    # An entry with no port stands for the scheme's own port only.
    names = [f"{host}:{port}", host] if url.is_default_port() else [f"{host}:{port}"]
    if not any(_admits(entry, name) for entry in allowed_hosts for name in names):
        raise InvalidArguments(f"{names[-1]} is not among the allowed hosts: {', '.join(allowed_hosts)}")
    return url.with_fragment(None)


def _admits(entry: str, name: str) -> bool:
    return name.endswith(entry[1:]) if entry.startswith("*.") else name == entry
