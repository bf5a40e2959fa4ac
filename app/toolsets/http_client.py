"""The HTTP client of every tool: one request, its redirects, and what its end says about whether it took effect."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import aiohttp
from aiohttp.abc import AbstractResolver
from yarl import URL

from app.artifacts.output import WholeOutput
from app.config.proxies import UnusableProxy, proxy_for
from app.domain.errors import StartupError
from app.domain.records import Effect
from app.redaction.capping import CappedOutput
from app.tools.tool import Outcome

MOST_REDIRECTS = 5
_CONNECT_SECONDS = 15
_YIELD_AFTER_BYTES = 64 * 1024
_REDIRECTS = (301, 302, 303, 307, 308)
_NOT_SENT = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.InvalidURL)
_NOT_RELAYED = (aiohttp.ClientProxyConnectionError, aiohttp.ClientHttpProxyError, UnusableProxy)
_DROPPED = (aiohttp.ClientOSError, aiohttp.ClientConnectionResetError, aiohttp.ServerDisconnectedError)

# Given a redirect's source and its `Location`: where to go next, or None to take it as the answer.
RedirectRule = Callable[[URL, str], URL | None]


@dataclass(frozen=True)
class Request:
    """What is sent, and how its server is reached."""

    method: str
    url: URL
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes | None = None
    # From `trusting`; by default the system's authorities.
    tls: ssl.SSLContext | Literal[True] = True
    # The value of a `proxy` key.
    proxy: str | None = None


def trusting(ca_file: Path | None) -> ssl.SSLContext | Literal[True]:
    try:
        return ssl.create_default_context(cafile=ca_file) if ca_file else True
    except OSError as error:
        raise StartupError(f"ca_file: {ca_file} holds no usable certificate: {error.strerror}") from None


class _Dropped(aiohttp.ClientError):
    """Stands in for the errors on which aiohttp would send a PUT, DELETE or GET again by itself."""


async def _never_resend(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    try:
        return await send(request)
    except _NOT_SENT:
        raise
    except _DROPPED as error:
        raise _Dropped(str(error)) from error


def _within_origin(source: URL, location: str) -> URL | None:
    """Another origin would be handed the request's headers."""
    try:
        target = source.join(URL(location))
        if _is_same_origin(target, source):
            return target.with_user(source.user).with_password(source.password)
    except ValueError:
        pass
    return None


def is_redirect(response: aiohttp.ClientResponse) -> bool:
    return response.status in _REDIRECTS and "Location" in response.headers


def _is_same_origin(one: URL, other: URL) -> bool:
    return (one.scheme, one.host, one.port) == (other.scheme, other.host, other.port)


@dataclass(frozen=True)
class HttpClient:
    """Sends requests, and never a write twice. The caller applies the timeout."""

    _sessions: Mapping[Effect, aiohttp.ClientSession]
    _only_origin: URL | None = None
    _tls: ssl.SSLContext | None = None

    def confined_to(self, origin: URL, tls: ssl.SSLContext) -> "HttpClient":
        """One that sends nothing to any other origin, whatever a template or a redirect comes to."""
        return HttpClient(self._sessions, origin, tls)

    async def send(self, request: Request, effect: Effect, *, half_bytes: int | None = None) -> Outcome:
        return await self.exchange(request, effect, lambda response: outcome_of(response, effect, half_bytes))

    async def exchange(
        self,
        request: Request,
        effect: Effect,
        judge: Callable[[aiohttp.ClientResponse], Awaitable[Outcome]],
        redirects: RedirectRule = _within_origin,
    ) -> Outcome:
        """For a caller that reads the answer itself. Only a read follows redirects."""
        try:
            async with await self._respond(request, effect, redirects) as response:
                return await judge(response)
        except _NOT_RELAYED as error:
            # Not `str` of a refused tunnel, which holds the proxy's URL.
            said = f"HTTP {error.status} {error.message}" if isinstance(error, aiohttp.ClientHttpProxyError) else error
            return Outcome("failure", f"The proxy to {request.url.origin()} failed, so nothing was sent: {said}")
        except _NOT_SENT as error:
            cause = getattr(error, "os_error", None) or type(error).__name__
            return Outcome("failure", f"Could not connect to {request.url.origin()}, so nothing was sent: {cause}")
        except (aiohttp.ClientError, OSError) as error:
            # Not `str` of a response error, which holds the whole URL.
            cause = error.message if isinstance(error, aiohttp.ClientResponseError) else error
            text = f"The connection to {request.url.origin()} ended without a whole answer: {cause}"
            return Outcome("uncertain" if effect == "write" else "failure", text)

    async def _respond(self, request: Request, effect: Effect, redirects: RedirectRule) -> aiohttp.ClientResponse:
        method, url, body = request.method, request.url, request.body
        followed, may_resend = 0, effect == "read"
        while True:
            if self._only_origin and not _is_same_origin(url, self._only_origin):
                raise aiohttp.InvalidURL(url.origin())
            try:
                response = await self._sessions[effect].request(
                    method,
                    url,
                    headers=request.headers,
                    data=body,
                    ssl=self._tls or request.tls,
                    proxy=proxy_for(url, request.proxy),
                    allow_redirects=False,
                )
            except _Dropped:
                if not may_resend:
                    raise
                # The pooled connection may have been stale.
                may_resend = False
                continue
            if effect == "write" or followed == MOST_REDIRECTS or not is_redirect(response):
                return response
            with ExitStack() as unless_kept:
                unless_kept.callback(response.close)
                target = redirects(url, response.headers["Location"])
                if target is None:
                    unless_kept.pop_all()
                    return response
            url, followed = target, followed + 1
            if response.status == 303 and method != "HEAD":
                method, body = "GET", None


async def outcome_of(response: aiohttp.ClientResponse, effect: Effect, half_bytes: int | None = None) -> Outcome:
    """Judges the answer by its status. `half_bytes` replaces the default size of the body's head and tail."""
    text = await _read(response, CappedOutput(half_bytes) if half_bytes else CappedOutput())
    return _judge(response, text, effect)


async def whole_outcome_of(response: aiohttp.ClientResponse, effect: Effect) -> Outcome:
    """As `outcome_of`, but a body that is too long or is no text is kept as a file."""
    output = WholeOutput()
    outcome = _judge(response, await _read(response, output), effect)
    name = response.content_disposition.filename if response.content_disposition else None
    return output.completing(outcome, name or "", response.headers.get("Content-Type"))


async def _read(response: aiohttp.ClientResponse, output: CappedOutput) -> str:
    async for chunk in response.content.iter_any():
        output.feed(chunk)
        if len(chunk) >= _YIELD_AFTER_BYTES:
            # A highly compressed body is always ready, and would hold the event loop.
            await asyncio.sleep(0)
    try:
        return output.text(response.charset or "utf-8-sig")
    except (LookupError, ValueError):
        return output.text()


def _judge(response: aiohttp.ClientResponse, text: str, effect: Effect) -> Outcome:
    status = response.status
    if status < 400 and status not in _REDIRECTS:
        return Outcome("success", text)
    heading = f"HTTP {status} {response.reason or ''}".rstrip()
    if status in _REDIRECTS:
        heading += f": a redirect to {response.headers.get('Location', 'nowhere')}, which was not followed"
    kind: Literal["success", "failure", "uncertain"] = "failure"
    if effect == "write" and status == 303:
        kind = "success"
    # A gateway's error says nothing of the server behind it, and a 302 leads to a result as often as to a login page.
    elif effect == "write" and status in (302, 502, 504):
        kind = "uncertain"
    return Outcome(kind, f"{heading}\n{text}".rstrip())


def _session(connector: aiohttp.TCPConnector) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=connector,
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS),
        headers={"User-Agent": "inquest"},
        middlewares=(_never_resend,),
    )


@asynccontextmanager
async def open_http_client(resolver: AbstractResolver | None = None) -> AsyncIterator[HttpClient]:
    # Each write gets a new connection: on a pooled one that the server had just closed, its outcome would be unknown.
    async with (
        _session(aiohttp.TCPConnector(limit=0, resolver=resolver)) as reads,
        _session(aiohttp.TCPConnector(limit=0, resolver=resolver, force_close=True)) as writes,
    ):
        yield HttpClient({"read": reads, "write": writes})
