"""Postgres URLs as hosting providers print them, in the form that asyncpg takes."""

import ssl
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from app.domain.errors import StartupError

_SCHEMES = ("postgres", "postgresql", "postgresql+asyncpg")
# Hints for other drivers, which asyncpg would pass to the server as settings.
_FOREIGN = ("pgbouncer", "connect_timeout", "connection_limit", "pool_timeout", "supa", "prepared_statement_cache_size")
_SSL_WORDS = {"true": "require", "1": "require", "false": "disable", "0": "disable"}


def asyncpg_dsn(url: str) -> str:
    try:
        parts = urlsplit(url.strip())
    except ValueError:
        raise StartupError("The database URL is malformed; percent-encode its password") from None
    if parts.scheme not in _SCHEMES:
        raise StartupError("The database URL must start with postgres://, postgresql:// or postgresql+asyncpg://")
    query = {name: value for name, value in parse_qsl(parts.query) if name not in _FOREIGN}
    if mode := query.pop("ssl", None):
        query.setdefault("sslmode", _SSL_WORDS.get(mode, mode))
    # asyncpg has no channel binding; checking the certificate keeps out the same man in the middle.
    if query.pop("channel_binding", None) == "require" or query.get("sslrootcert") == "system":
        query["sslmode"] = "verify-full"
        if query.get("sslrootcert", "system") == "system":
            query["sslrootcert"] = ssl.get_default_verify_paths().cafile or ""
    return f"postgresql://{parts.netloc}{parts.path}?{urlencode(query, quote_via=quote)}"
