"""The `mcp_servers` section."""

from pathlib import Path
from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from app.config.base import Section
from app.config.http import HeaderName, Text
from app.config.paths import ConfigPath
from app.config.policy import Seconds
from app.config.toolsets import Environment, ToolSource, without_harmless_keys
from app.domain.records import Effect

_STDIO_KEYS = {"command", "args", "env", "working_directory"}
_HTTP_KEYS = {"url", "headers", "ca_file"}


class McpConnection(Section):
    mode: Literal["stdio", "streamable-http", "sse"]
    url: str = ""
    headers: dict[HeaderName, Text] = Field({})
    ca_file: ConfigPath | None = None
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
