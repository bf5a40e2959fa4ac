"""Reads Postgres URLs as libpq and hosting providers write them, into the form that asyncpg takes."""

import re
import ssl
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, quote, unquote, urlencode

# What Inquest's own sessions are called, unless their URL gives a name.
APPLICATION_NAME = "inquest"

_URL = re.compile(
    r"(?i:postgres|postgresql|postgresql\+asyncpg)://"
    r"(?:(?P<login>[^/?]*)@)?(?P<servers>[^/?]*)(?P<path>[^?]*)\??(?P<query>.*)",
    re.DOTALL,
)
_SERVER = re.compile(r"(?P<host>\[[\w:.%]+\]|[^\[\]:]*)(?::(?P<port>\d{0,5}))?")
_MAY_HOLD_AT = ("user", "password", "dbname", "host", "application_name", "options", "passfile")
_SSL_WORDS = {"true": "require", "1": "require", "false": "disable", "0": "disable"}

# asyncpg would pass these to the server as settings. The first are libpq's, and the last row other drivers'.
_TUNING = (
    *("connect_timeout", "keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count"),
    *("tcp_user_timeout", "load_balance_hosts", "client_encoding", "min_protocol_version", "max_protocol_version"),
    *("sslcompression", "sslsni", "sslkeylogfile", "gssdelegation"),
    *("pgbouncer", "connection_limit", "pool_timeout", "supa", "prepared_statement_cache_size"),
)
# Demands that asyncpg cannot meet, and the values that demand nothing. To drop one would switch a guard off.
_GUARDS = {
    "gssencmode": ("disable", "prefer"),
    "sslcertmode": ("allow",),
    "require_auth": (),
    "requirepeer": (),
    "sslcrldir": (),
}


@dataclass(frozen=True)
class PostgresUrl:
    """A URL that has been understood. Only `dsn` holds the password."""

    dsn: str = field(repr=False)
    # What stands between the login and the options.
    address: str
    # The hosts and ports that it connects to, or the name of its service.
    server: str


def read_postgres_url(text: str, application_name: str | None = None) -> PostgresUrl:
    """Raises ValueError, which quotes nothing of the text."""
    url = _URL.fullmatch(text.strip())
    if not url:
        raise ValueError("must start with postgres://, postgresql:// or postgresql+asyncpg://")
    login, servers, path = url["login"] or "", url["servers"], url["path"]
    listed = [server for part in servers.split(",") if (server := _SERVER.fullmatch(part))]
    if len(listed) <= servers.count(",") or _has_stray_at(url):
        raise ValueError("not a valid URL; percent-encode special characters in the password, such as / as %2F")
    options = _for_asyncpg(dict(parse_qsl(url["query"])))
    if application_name:
        options.setdefault("application_name", application_name)

    # An option overrides the part of the URL that says the same. asyncpg would have it the other way round.
    if options.keys() & {"host", "port"} or servers.startswith(":"):
        options.setdefault("host", ",".join(unquote(server["host"]) for server in listed))
        if any(server["port"] for server in listed):
            options.setdefault("port", ",".join(server["port"] or "5432" for server in listed))
        servers = ""
    user, _, password = (quote(part, safe="%") for part in login.partition(":"))
    user, password = "" if "user" in options else user, "" if "password" in options else password
    login = f"{user}:{password}@" if password else f"{user}@" if user else ""
    path = "" if "dbname" in options else path.replace("#", "%23")

    named = ":".join(filter(None, (options.get("host"), options.get("port")))) or options.get("service", "")
    return PostgresUrl(
        dsn=f"postgresql://{login}{servers}{path}?{urlencode(options, quote_via=quote)}",
        address=url["servers"] + url["path"],
        server=unquote(servers) or named or "the default host",
    )


def _has_stray_at(url: re.Match[str]) -> bool:
    """A `/` or `?` in a password ends the login early, and its pieces would be quoted as a port or a database."""
    holders = [option.partition("=")[0] for option in url["query"].split("&") if "@" in option]
    stray = "@" in url["path"] or any(name not in _MAY_HOLD_AT and not name.startswith("ssl") for name in holders)
    return stray and ":" in f"{url['login']}{url['servers']}"


def _for_asyncpg(given: dict[str, str]) -> dict[str, str]:
    options = {name: value for name, value in given.items() if name not in _TUNING}
    for name, undemanding in _GUARDS.items():
        if name in options and options.pop(name) not in undemanding:
            allowed = f", except as {' or '.join(undemanding)}" if undemanding else ""
            raise ValueError(f"Inquest's Postgres driver cannot honour the option {name}{allowed}")
    if fallback := options.pop("fallback_application_name", None):
        options.setdefault("application_name", fallback)
    if options.pop("requiressl", None) == "1":
        options.setdefault("sslmode", "require")
    if mode := options.pop("ssl", None):
        options.setdefault("sslmode", _SSL_WORDS.get(mode, mode))
    # asyncpg has no channel binding; checking the certificate keeps out the same man in the middle.
    if options.pop("channel_binding", None) == "require" or options.get("sslrootcert") == "system":
        options["sslmode"] = "verify-full"
        if options.get("sslrootcert", "system") == "system":
            options["sslrootcert"] = ssl.get_default_verify_paths().cafile or ""
    if hosts := options.pop("hostaddr", None) or options.get("host"):
        options["host"] = ",".join(map(_bracketed, hosts.split(",")))
    return options


def _bracketed(host: str) -> str:
    return f"[{host}]" if host.count(":") > 1 and not host.startswith(("[", "/")) else host
