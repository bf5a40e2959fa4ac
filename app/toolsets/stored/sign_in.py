"""A person's OAuth sign-in to their stored MCP server. The SDK runs the flow, and Postgres holds its state."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import httpx2
from mcp.client.oauth import (
    OAuthApp,
    OAuthError,
    PreRegistrationRequiredError,
    RegisteredClient,
    ServerSettings,
    StoreKey,
)

from app.config.mcp import McpOAuth
from app.domain.errors import InvalidRequest
from app.toolsets.stored.vault import Identity, Vault


class _Records:
    """The SDK's store. With its compare-and-set, one replica at a time spends a code or a refresh token."""

    def __init__(self, vault: Vault, toolset: Identity) -> None:
        self._vault, self._toolset = vault, toolset

    async def get(self, key: StoreKey, /) -> str | None:
        return await self._vault.record(self._toolset, str(key))

    async def compare_and_set(self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None, /) -> bool:
        return await self._vault.set_record(self._toolset, str(key), expected, value, ttl)


class SignIn:
    """Any replica can finish what another began, but only for the toolset that it was begun for."""

    def __init__(
        self, url: str, oauth: McpOAuth, toolset: Identity, vault: Vault, new_client: Callable[[], httpx2.AsyncClient]
    ) -> None:
        client = None
        if oauth.issuer and oauth.client_id:
            secret = oauth.client_secret.get_secret_value() if oauth.client_secret else None
            client = RegisteredClient(issuer=oauth.issuer, client_id=oauth.client_id, client_secret=secret)
        settings = ServerSettings(client=client, issuer=oauth.issuer, scopes=oauth.scopes)
        self._id = str(toolset.id)
        self._app = OAuthApp(
            "Inquest", store=_Records(vault, toolset), server_settings={url: settings}, http_client_factory=new_client
        )
        self.auth = self._app.auth(url, user_id=self._id)

    async def is_done(self) -> bool:
        with _explained():
            return (await self.auth.status()).state == "authorized"

    async def begin(self, redirect_uri: str) -> str:
        """The page at which the person signs in."""
        with _explained():
            return (await self.auth.start_authorization(session_id=self._id, redirect_uri=redirect_uri)).url

    async def finish(self, callback_url: str) -> None:
        with _explained():
            await self._app.finish_authorization(callback_url, user_id=self._id, session_id=self._id)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except PreRegistrationRequiredError as error:
        raise InvalidRequest(
            f"{error.issuer} does not register clients by itself. Register one there with the redirect URI "
            f"{error.redirect_uri}, and give its `issuer` and `client_id` under `config.oauth`."
        ) from None
    except (OAuthError, ValueError) as error:
        cause = f": {error.__cause__}" if isinstance(error.__cause__, httpx2.ConnectError) else ""
        raise InvalidRequest(f"The sign-in failed: {error}{cause}") from None
