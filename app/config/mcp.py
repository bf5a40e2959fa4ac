"""The `mcp_servers` section."""

from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, field_validator, model_validator

from app.config.addresses import PrivateUrl, private_url
from app.config.base import Section
from app.config.http import HeaderName, Text
from app.config.paths import ConfigPath
from app.config.policy import Seconds
from app.config.toolsets import Environment, ToolSource, without_harmless_keys
from app.domain.json_types import Json
from app.domain.records import Effect

_STDIO_KEYS = {"command", "args", "env", "working_directory"}
_HTTP_KEYS = {"url", "headers", "ca_file", "oauth"}


class McpOAuth(Section):
    """How tokens for the server are got: as a client with a secret of its own, or by a person's sign-in."""

    grant: Literal["client_credentials", "authorization_code"]
    # A client's secret goes only to this issuer, whichever one the MCP server names.
    issuer: PrivateUrl | None = None
    client_id: Text | None = None
    client_secret: SecretStr | None = None
    scopes: tuple[Annotated[str, Field(pattern=r"^[!#-\[\]-~]+$")], ...] | None = None

    @model_validator(mode="before")
    @classmethod
    def _infer_grant(cls, data: object) -> object:
        if not isinstance(data, dict):
            return data
        return {"grant": "client_credentials" if "client_secret" in data else "authorization_code", **data}

    @model_validator(mode="after")
    def _names_a_whole_client(self) -> Self:
        if self.grant == "client_credentials" and not self.client_secret:
            raise ValueError("the grant client_credentials needs `client_secret`")
        if (self.client_secret and not self.client_id) or (self.client_id and not self.issuer):
            raise ValueError("a client needs `issuer` and `client_id`")
        return self


class McpConnection(Section):
    mode: Literal["stdio", "streamable-http", "sse"]
    url: str = ""
    headers: dict[HeaderName, Text] = Field({})
    ca_file: ConfigPath | None = None
    oauth: McpOAuth | None = None
    command: str = ""
    args: tuple[Text, ...] = ()
    env: Environment = Field({})
    working_directory: ConfigPath = Field(Path(), validate_default=True)

    _drop_harmless_keys = model_validator(mode="before")(without_harmless_keys)

    @model_validator(mode="before")
    @classmethod
    def _infer_mode(cls, data: object) -> object:
        if not isinstance(data, dict) or "mode" in data:
            return data
        # SSE is HolmesGPT's default, and no SSE server is found at /mcp.
        path = str(data.get("url")).partition("?")[0].rstrip("/")
        over_http = "streamable-http" if path.endswith("/mcp") else "sse"
        return {**data, "mode": "stdio" if "command" in data else over_http}

    @field_validator("url")
    @classmethod
    def _is_http(cls, url: str) -> str:
        if not url.startswith(("http://", "https://")) or not urlsplit(url).hostname:
            raise ValueError("must start with http:// or https:// and a host")
        return url

    @model_validator(mode="after")
    def _fits_its_mode(self) -> Self:
        needed, foreign = ("command", _HTTP_KEYS) if self.mode == "stdio" else ("url", _STDIO_KEYS)
        if not getattr(self, needed):
            raise ValueError(f"mode {self.mode} needs `{needed}`")
        if stray := self.model_fields_set & foreign:
            raise ValueError(f"mode {self.mode} takes no `{min(stray)}`")
        if self.oauth:
            if "authorization" in map(str.lower, self.headers):
                raise ValueError("give `oauth` or an Authorization header, not both")
            try:
                private_url(self.url)
            except ValueError as error:
                raise ValueError(f"with `oauth`, `url` {error}") from None
        return self


class McpToolConfig(Section):
    effect: Effect | None = None
    idempotent: bool | None = None
    timeout_seconds: Seconds | None = None
    tags: tuple[str, ...] = ()
    enabled: bool | None = None


class McpServerConfig(ToolSource):
    config: McpConnection
    trust_annotations: bool = False
    # By glob on the server's own names.
    tools: dict[str, McpToolConfig] = Field({})
    connect_timeout_seconds: Seconds = 20
    refresh_seconds: Seconds = 30

    def settings_of(self, tool: str) -> McpToolConfig:
        """Of the globs that match, a later one overrides the keys of an earlier one."""
        settings: Json = {}
        for glob, own in self.tools.items():
            if glob == tool or fnmatchcase(tool, glob):
                settings |= own.model_dump(exclude_unset=True)
        return McpToolConfig(**settings)

    @model_validator(mode="after")
    def _proxy_is_for_http(self) -> Self:
        if self.proxy and self.config.mode == "stdio":
            raise ValueError("mode stdio takes no `proxy`; give the process its proxy variables in `config.env`")
        return self

    @model_validator(mode="before")
    @classmethod
    def _take_older_url(cls, data: object) -> object:
        """Older HolmesGPT files put `url` beside `config`."""
        if not isinstance(data, dict) or "url" not in data or not isinstance(data.get("config") or {}, dict):
            return data
        rest = {key: value for key, value in data.items() if key != "url"}
        return rest | {"config": {"url": data["url"], **(data.get("config") or {})}}
