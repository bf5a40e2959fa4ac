"""Joins a definition to its credentials and to the guarded network."""

import asyncio
import ssl
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import TypeVar, TypeVarTuple
from urllib.parse import quote

import httpx2
from pydantic import SecretStr

from app.config.mcp import McpServerConfig
from app.config.root import Config
from app.config.secrets import with_bare_forms
from app.config.toolsets import ToolsetConfig
from app.domain.errors import StartupError
from app.domain.stored_toolsets import StoredToolset
from app.helper_processes import TooCostly, run_apart
from app.redaction.redactor import Redactor
from app.store import stored_toolsets
from app.store.database import Database
from app.telemetry import logs
from app.tools.tool import Toolset
from app.toolsets.declared.building import build_toolset
from app.toolsets.declared.openapi import fetch_description
from app.toolsets.declared.openapi.document import Unusable
from app.toolsets.http_client import HttpClient, open_http_client
from app.toolsets.mcp.link import Unreachable
from app.toolsets.mcp.transports import Transport
from app.toolsets.stored.definition import Definition, Discovered, Refused, described_tools, listed_tools
from app.toolsets.stored.hosts import GuardedTransport, Hosts
from app.toolsets.stored.remote_mcp import RemoteMcp
from app.toolsets.stored.sign_in import SignIn
from app.toolsets.stored.templates import CREDENTIAL
from app.toolsets.stored.toolset import OwnedToolset
from app.toolsets.stored.vault import Vault
from app.toolsets.supplies import Supplies

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")

_READING_SECONDS = 10
_FILTERS_OF_A_TENANT = 4


async def read_apart(tenant: str, function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
    """In a queue of its own, so that saving a toolset does not hold up the tenant's calls. Raises Refused."""
    try:
        return await run_apart(f"definitions of {tenant}", _READING_SECONDS, function, *arguments)
    except TooCostly as error:
        raise Refused(f"The toolset cannot be read, as {error}") from None


class Connector:
    """Every request that a stored toolset makes is made with what this hands out. Its methods raise Refused."""

    def __init__(self, config: Config, database: Database, hosts: Hosts, http: HttpClient, tls: ssl.SSLContext) -> None:
        self.hosts, self.vault = hosts, Vault(config.secret_keys, database)
        self._database, self._http, self._tls = database, http, tls
        self._filters: dict[str, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(_FILTERS_OF_A_TENANT))

    async def toolset(self, row: StoredToolset, definition: Definition) -> OwnedToolset:
        def build() -> OwnedToolset:
            credentials, redactor = self._secrets(row)
            config = definition.config
            try:
                inner: Toolset = (
                    self._remote_mcp(row, config, credentials, redactor)
                    if isinstance(config, McpServerConfig)
                    else build_toolset(row.name, config, self._supplies(row, definition, credentials, redactor))
                )
                is_current = partial(stored_toolsets.is_current, self._database, row.id, row.revision)
                return OwnedToolset(row, inner, redactor, is_current)
            except (StartupError, ValueError) as error:
                raise Refused(redactor.hide(str(error)).removeprefix("toolsets.")) from None

        return await asyncio.to_thread(build)

    async def discover(self, row: StoredToolset, definition: Definition) -> Discovered:
        """Asks its server, or reads its description, for its tools."""
        config = definition.config
        credentials, redactor = await asyncio.to_thread(self._secrets, row)
        try:
            with logs.hiding(redactor.hide):
                if isinstance(config, McpServerConfig):
                    listing = await self._remote_mcp(row, config, credentials, redactor).listing()
                    return await read_apart(row.tenant, listed_tools, row.name, config, listing)
                return await self._described(row, config, definition, credentials, redactor)
        except Unreachable as error:
            raise Refused(f"{row.name}: its MCP server gave no tools: {redactor.hide(str(error))}") from None
        except (Refused, Unusable, ValueError) as error:
            raise Refused(redactor.hide(str(error))) from None

    async def _described(
        self,
        row: StoredToolset,
        config: ToolsetConfig,
        definition: Definition,
        credentials: dict[str, str],
        redactor: Redactor,
    ) -> Discovered:
        if (api := config.openapi) is None:
            return Discovered([], [])
        fetched = b""
        if api.url and definition.description_origin:
            supplies = Supplies(credentials, redactor, self._http.confined_to(definition.description_origin, self._tls))
            try:
                fetched = await fetch_description(api.url, api, config, supplies)
            except Unusable as error:
                raise Refused(f"{row.name}: openapi.url: {error}") from None
        found = await read_apart(row.tenant, described_tools, row.name, config, fetched)
        return Discovered(*await asyncio.to_thread(redactor.hide_in, [found.tools, found.omissions]))

    def sign_in(self, row: StoredToolset, definition: Definition) -> SignIn | None:
        """None unless its owner signs in with OAuth."""
        config = definition.config
        if not isinstance(config, McpServerConfig):
            return None
        return self._sign_in(row, _filled(config, self.vault.unseal(row, row.credentials)))

    def _sign_in(self, row: StoredToolset, filled: McpServerConfig) -> SignIn | None:
        if not (oauth := filled.config.oauth) or oauth.grant != "authorization_code":
            return None

        def new_client() -> httpx2.AsyncClient:
            return httpx2.AsyncClient(transport=GuardedTransport(self.hosts, self._tls), trust_env=False)

        return SignIn(filled.config.url, oauth, row, self.vault, new_client)

    def _secrets(self, row: StoredToolset) -> tuple[dict[str, str], Redactor]:
        credentials = self.vault.unseal(row, row.credentials)
        return credentials, Redactor(with_bare_forms(credentials.values()))

    def _supplies(
        self, row: StoredToolset, definition: Definition, credentials: dict[str, str], redactor: Redactor
    ) -> Supplies:
        http = self._http.confined_to(definition.origin, self._tls)
        return Supplies(credentials, redactor, http, self._filters[row.tenant], definition.most_argument_bytes)

    def _remote_mcp(
        self, row: StoredToolset, config: McpServerConfig, credentials: dict[str, str], redactor: Redactor
    ) -> RemoteMcp:
        filled = _filled(config, credentials)
        sign_in, network = self._sign_in(row, filled), partial(GuardedTransport, self.hosts, self._tls)
        auth = sign_in.auth if sign_in else None
        transport = Transport(row.name, filled, self._tls, redactor, auth=auth, network=network)
        return RemoteMcp(row.name, config, row.discovered, transport, redactor)


def _filled(server: McpServerConfig, credentials: dict[str, str]) -> McpServerConfig:
    def fill(text: str, encode: Callable[[str], str] = str) -> str:
        return CREDENTIAL.sub(lambda found: encode(credentials.get(found[1], "")), text)

    connection, oauth = server.config, server.config.oauth
    if oauth and oauth.client_secret:
        oauth = oauth.model_copy(update={"client_secret": SecretStr(fill(oauth.client_secret.get_secret_value()))})
    changes = {
        "url": fill(connection.url, partial(quote, safe="")),
        "headers": {name: fill(value) for name, value in connection.headers.items()},
        "oauth": oauth,
    }
    return server.model_copy(update={"config": connection.model_copy(update=changes)})


@asynccontextmanager
async def open_connector(config: Config, database: Database) -> AsyncIterator[Connector]:
    """Raises StartupError."""
    settings = config.stored_toolsets
    assert settings
    try:
        tls = await asyncio.to_thread(ssl.create_default_context, cafile=settings.ca_file)
    except OSError as error:
        raise StartupError(f"stored_toolsets.ca_file: it holds no usable certificate: {error.strerror}") from None
    hosts = Hosts(settings)
    async with open_http_client(hosts) as http:
        yield Connector(config, database, hosts, http, tls)
