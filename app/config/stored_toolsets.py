"""The key `stored_toolsets`: the bounds within which people may connect APIs and MCP servers of their own."""

from pydantic import Field, IPvAnyNetwork, PositiveInt

from app.config.base import Section
from app.config.builtin import AllowedHost
from app.config.paths import ConfigPath


class StoredToolsetsConfig(Section):
    allowed_hosts: tuple[AllowedHost, ...] = Field(min_length=1)
    # Where an allowed name may lead, besides public addresses.
    private_networks: tuple[IPvAnyNetwork, ...] = ()
    ca_file: ConfigPath | None = None
    max_per_person: PositiveInt = 20
    max_shared: int = Field(20, ge=0)
