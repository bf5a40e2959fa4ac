"""What the config file and the files that it includes may both define."""

from fnmatch import fnmatchcase
from typing import Annotated, TypeVar

from pydantic import AfterValidator, Field, PlainValidator, model_validator

from app.config.base import Section
from app.config.builtin import BuiltinConfig
from app.config.investigations import RunbookRule
from app.config.mcp import McpServerConfig
from app.config.paths import ConfigPath
from app.config.toolsets import ToolsetConfig, ToolSource, validate_toolsets
from app.domain.records import Effect

_Entry = TypeVar("_Entry", bound=ToolSource | BuiltinConfig)


def _needs_no_person(server: McpServerConfig) -> McpServerConfig:
    if server.config.oauth and server.config.oauth.grant != "client_credentials":
        raise ValueError("`config.oauth` needs `client_secret` here; a person can sign in only to a stored toolset")
    return server


class Includable(Section):
    toolsets: Annotated[dict[str, ToolsetConfig | BuiltinConfig], PlainValidator(validate_toolsets)] = Field({})
    mcp_servers: dict[str, Annotated[McpServerConfig, AfterValidator(_needs_no_person)]] = Field({})
    runbooks: tuple[RunbookRule, ...] = ()

    @property
    def own_toolsets(self) -> dict[str, ToolsetConfig]:
        """Those that are enabled and not built in."""
        return {name: own for name, own in self.toolsets.items() if isinstance(own, ToolsetConfig) and own.enabled}


class Include(Section):
    path: ConfigPath
    # For the file's toolsets and servers that state none.
    effect: Effect | None = None
    # Globs on their names.
    only: tuple[str, ...] = Field(("*",), min_length=1)

    @model_validator(mode="before")
    @classmethod
    def _from_bare_path(cls, data: object) -> object:
        return {"path": data} if isinstance(data, str) else data

    def takes(self, name: str) -> bool:
        return any(fnmatchcase(name, glob) for glob in self.only)

    def with_effect(self, entry: _Entry) -> _Entry:
        if isinstance(entry, ToolSource) and entry.effect is None:
            return entry.model_copy(update={"effect": self.effect})
        return entry
