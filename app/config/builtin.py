"""The built-in toolsets' keys. Naming one under `toolsets:`, or giving it as a `type`, switches it on."""

import re
from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, HttpUrl, PositiveInt, SecretStr, model_validator

from app.config.base import Section
from app.config.paths import ConfigPath
from app.config.policy import Seconds
from app.config.postgres_url import read_postgres_url
from app.config.proxies import ProxyKey
from app.config.read_commands import ReadCommand

_SYSTEM_FACTS = (
    "cpuinfo diskstats loadavg mdstat meminfo net/dev net/snmp net/sockstat "
    "pressure stat swaps sys/fs/file-nr uptime version vmstat"
)
DEFAULT_READABLE_PATHS = (
    Path("/var/log"),
    Path("/etc/os-release"),
    Path("/sys/fs/cgroup"),
    *(Path("/proc", name) for name in _SYSTEM_FACTS.split()),
)
_ALLOWED_HOST = re.compile(r"((\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*|\[[0-9a-f:]+\])(:\d{1,5})?")


def _allowed_host(host: str) -> str:
    if not _ALLOWED_HOST.fullmatch(host.lower()):
        raise ValueError("give a host such as docs.example.com, *.example.com or wiki.internal:8080, with no scheme")
    return host.lower()


AllowedHost = Annotated[str, AfterValidator(_allowed_host)]


def _plain_url(url: HttpUrl) -> HttpUrl:
    if url.username or url.password:
        raise ValueError("put credentials in `username` and `password`, not in the URL")
    if url.query or url.fragment:
        raise ValueError("give the server's base URL, with no query")
    return url


def _postgres_url(url: SecretStr) -> SecretStr:
    read_postgres_url(url.get_secret_value())
    return url


def _one_line(value: SecretStr) -> SecretStr:
    """A secret that was read from a file often ends in a line break."""
    line = value.get_secret_value().strip()
    if not line.isprintable():
        raise ValueError("a header cannot hold a line break or a control character")
    return SecretStr(line)


_HeaderValue = Annotated[SecretStr, AfterValidator(_one_line)]
_PostgresUrl = Annotated[SecretStr, AfterValidator(_postgres_url)]


class BuiltinConfig(Section):
    """What every built-in toolset takes."""

    needed_when_enabled: ClassVar[tuple[str, ...]] = ()

    # Which built-in toolset this is an instance of. Loading fills it in from the name, if that is one's.
    type: str = ""
    enabled: bool = True
    timeout_seconds: Seconds = 60
    tags: tuple[str, ...] = ()
    llm_instructions: str = ""

    @model_validator(mode="after")
    def _has_what_it_needs(self) -> Self:
        for key in self.needed_when_enabled:
            if self.enabled and not getattr(self, key):
                raise ValueError(f"`{key}` is required")
        return self


class ShellConfig(BuiltinConfig):
    readable_paths: tuple[ConfigPath, ...] = DEFAULT_READABLE_PATHS
    read_commands: tuple[ReadCommand, ...] = ()
    working_directory: ConfigPath | None = None
    env: dict[str, str] = Field(default_factory=dict)


KubernetesWrite = Literal[
    "restart", "scale", "rollback", "delete_pod", "set_image", "set_resources", "patch", "apply", "cordon", "uncordon"
]


class KubernetesConfig(BuiltinConfig):
    kubectl: str = "kubectl"
    kubeconfig: ConfigPath | None = None
    context: str | None = None
    namespaces: tuple[str, ...] = ()
    read_only: bool = False
    writes: tuple[KubernetesWrite, ...] = ("restart", "scale", "rollback", "delete_pod")
    env: dict[str, str] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _writes_stay_in_the_namespaces(self) -> Self:
        if self.namespaces and not self.read_only and {"cordon", "uncordon"} & set(self.writes):
            raise ValueError("`cordon` and `uncordon` change nodes, which are outside `namespaces`")
        return self


class QueryServerConfig(BuiltinConfig):
    needed_when_enabled: ClassVar[tuple[str, ...]] = ("url",)

    url: Annotated[HttpUrl, AfterValidator(_plain_url)] | None = None
    token: _HeaderValue | None = None
    username: str | None = Field(None, pattern="^[^:]+$")
    password: SecretStr | None = None
    tenant: str | None = None
    headers: dict[str, _HeaderValue] = Field(default_factory=dict)
    ca_file: ConfigPath | None = None
    proxy: ProxyKey | None = None

    @model_validator(mode="after")
    def _has_one_credential(self) -> Self:
        if self.token and self.username:
            raise ValueError("give `token` or `username`, not both")
        if self.password and not self.username:
            raise ValueError("`password` needs `username`")
        return self


class PrometheusConfig(QueryServerConfig):
    max_series: PositiveInt = 20


class LokiConfig(QueryServerConfig):
    max_lines: PositiveInt = 1000


class PostgresConfig(BuiltinConfig):
    needed_when_enabled = ("url",)

    url: _PostgresUrl | None = None
    statement_timeout_seconds: float = Field(15, ge=0.01, le=86_400)
    max_rows: PositiveInt = 200
    trusted_functions: tuple[str, ...] = ()
    write_url: _PostgresUrl | None = None
    writes: tuple[Literal["cancel", "terminate", "execute"], ...] = ("cancel", "terminate", "execute")
    lock_timeout_seconds: float = Field(3, ge=0.01, le=86_400)
    write_timeout_seconds: float | None = Field(None, ge=0.01, le=86_400)

    @model_validator(mode="after")
    def _writes_can_work(self) -> Self:
        if self.enabled and self.writes and "writes" in self.model_fields_set and not self.write_url:
            raise ValueError("`writes` needs `write_url`")
        if self.write_seconds >= self.timeout_seconds:
            raise ValueError("`write_timeout_seconds` must be less than `timeout_seconds`")
        return self

    @property
    def write_seconds(self) -> float:
        """Postgres must stop a write before the call times out, which would leave its outcome unknown."""
        return self.write_timeout_seconds or self.timeout_seconds * 0.75


class GitConfig(BuiltinConfig):
    needed_when_enabled = ("repositories",)

    repositories: dict[Annotated[str, Field(pattern=r"^[\w./-]{1,100}$")], ConfigPath] = Field(default_factory=dict)


class CodeConfig(BuiltinConfig):
    max_memory_mb: int = Field(512, ge=16, le=1_000_000)
    # On each replica.
    max_running: PositiveInt = 4


class WebConfig(BuiltinConfig):
    needed_when_enabled = ("allowed_hosts",)

    allowed_hosts: tuple[AllowedHost, ...] = ()
    max_bytes: PositiveInt = 2_000_000
    ca_file: ConfigPath | None = None
    proxy: ProxyKey | None = None


class IncidentsConfig(BuiltinConfig):
    # How many of an alert's earlier investigations its next one is told of.
    earlier_alerts: int = Field(3, ge=0, le=10)
