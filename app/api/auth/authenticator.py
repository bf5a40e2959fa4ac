"""Finds the `Caller` behind a request's API key, bearer token or session."""

import hashlib
import hmac
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from fastapi import Depends, Request, Security
from fastapi.security import APIKeyHeader, HTTPBearer

from app.config.access import DEFAULT_TENANT, NAME_CHARS, AuthConfig
from app.config.kept_open import KeptOpen
from app.config.root import Config
from app.domain.callers import Caller
from app.domain.errors import InvalidRequest, Unauthenticated
from app.domain.sessions import SessionStore
from app.slow_imports import load_module

if TYPE_CHECKING:
    from app.api.auth.sign_in.flow import SignIn

_KEYLESS_CALLER = Caller("local", DEFAULT_TENANT, frozenset({"admin"}))


class CredentialChecker:
    """Finds the caller among the config's keys, or else has its token verified or its session looked up."""

    def __init__(
        self,
        config: AuthConfig,
        verify_token: Callable[[str], Awaitable[Caller]] | None = None,
        sign_in: "SignIn | None" = None,
    ) -> None:
        self.sign_in = sign_in
        self._keyless = config.keyless
        self._verify_token = verify_token
        self._keys = [
            (
                _digest(key.key.get_secret_value().encode()),
                Caller(key.name, key.tenant, key.roles, key.tools, key.groups),
            )
            for key in config.keys
        ]

    async def caller(self, headers: Mapping[str, str]) -> Caller:
        """Raises a `Problem` unless the credential is good."""
        holder = await self._holder(headers)
        return holder if (person := headers.get("inquest-user")) is None else _spoken_for(holder, person)

    async def _holder(self, headers: Mapping[str, str]) -> Caller:
        if self._keyless:
            return _KEYLESS_CALLER
        scheme, _, rest = headers.get("authorization", "").partition(" ")
        bearer = rest.strip(" \t") if scheme.lower() == "bearer" else ""
        # X-API-Key comes first, because a proxy in front may fill Authorization for ends of its own.
        credential = headers.get("x-api-key", "").strip(" \t") or bearer
        if not credential:
            if self.sign_in and (caller := await self.sign_in.caller(headers)):
                return caller
            raise Unauthenticated("Send a key or token as `Authorization: Bearer ...` or as `X-API-Key`")
        if caller := self._owner(credential):
            return caller
        if self._verify_token and credential.count(".") == 2:
            return await self._verify_token(credential)
        raise Unauthenticated("The key is not known")

    def _owner(self, credential: str) -> Caller | None:
        """The caller whose key this is. It compares the digests of all keys, so its time tells nothing of any key."""
        # Latin-1 gives back the bytes that were sent.
        digest = _digest(credential.encode("latin-1"))
        owners = [caller for known, caller in self._keys if hmac.compare_digest(known, digest)]
        return owners[0] if owners else None


def _spoken_for(delegate: Caller, header: str) -> Caller:
    """A name is refused rather than cleaned, since cleaning could make two people one."""
    delegate.require("delegate", "Sending Inquest-User")
    name = header.encode("latin-1").decode(errors="surrogateescape").strip(" \t")
    if not (name.strip() and name.isprintable() and len(name) <= NAME_CHARS):
        raise InvalidRequest(f"Inquest-User must be 1 to {NAME_CHARS} printable characters, in UTF-8")
    return replace(delegate, name=name, roles=delegate.roles - {"delegate"}, via=delegate.name)


def _digest(key: bytes) -> bytes:
    return hashlib.sha256(key).digest()


@asynccontextmanager
async def open_authenticator(
    config: Config, sessions: SessionStore, kept: KeptOpen
) -> AsyncIterator[CredentialChecker]:
    if (oidc := config.auth.oidc) is None:
        yield CredentialChecker(config.auth)
        return
    async with AsyncExitStack() as stack:
        # PyJWT and Authlib are slow to import.
        tokens = await load_module("app.api.auth.oidc")
        # Kept, so that a reload while the issuer is down does not lose its keys.
        verifier = await stack.enter_async_context(kept.share(oidc, lambda: tokens.open_verifier(oidc)))
        sign_in = None
        if oidc.sign_in:
            flow = await load_module("app.api.auth.sign_in.flow")
            sign_in = await stack.enter_async_context(flow.open_sign_in(config, sessions, verifier))
        yield CredentialChecker(config.auth, verifier.caller, sign_in)


_BEARER = HTTPBearer(scheme_name="bearer", description="An API key or an OIDC token.", auto_error=False)
_API_KEY = APIKeyHeader(name="X-API-Key", scheme_name="api_key", auto_error=False)


async def _current_caller(
    request: Request, _bearer: Annotated[object, Security(_BEARER)], _api_key: Annotated[object, Security(_API_KEY)]
) -> Caller:
    """The guards have found the caller before any body was read. The two schemes are named here for OpenAPI."""
    caller: Caller = request.state.caller
    return caller


CurrentCaller = Annotated[Caller, Depends(_current_caller)]
