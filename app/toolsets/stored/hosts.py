"""Holds a stored toolset's connections to the allowed hosts, by name and by the address that the name leads to."""

import asyncio
import socket
import ssl
from collections.abc import AsyncIterator
from contextlib import suppress
from ipaddress import IPv6Address, ip_address

import httpx2
from aiohttp.abc import AbstractResolver, ResolveResult
from yarl import URL

from app.config.stored_toolsets import StoredToolsetsConfig
from app.tools.tool import InvalidArguments
from app.toolsets.builtin.web.hosts import allowed_url

MOST_REPLY_BYTES = 2_000_000
_LOOKUP_SECONDS = 3


class OutsideAllowedHosts(OSError):
    """No connection was made. The message says why."""


class Hosts(AbstractResolver):
    """The addresses that are checked are those that are dialled, so a name cannot change its answer in between."""

    def __init__(self, config: StoredToolsetsConfig) -> None:
        self._config = config

    def check_name(self, url: URL | str) -> None:
        try:
            allowed_url(str(url), self._config.allowed_hosts)
        except InvalidArguments as error:
            raise OutsideAllowedHosts(str(error)) from None

    async def check(self, origin: URL) -> None:
        """For whoever saves a toolset. A name that has no address at the moment passes."""
        self.check_name(origin)
        with suppress(socket.gaierror, TimeoutError):
            await asyncio.wait_for(self.resolve(origin.raw_host or "", origin.port or 0), _LOOKUP_SECONDS)

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_UNSPEC
    ) -> list[ResolveResult]:
        found = await asyncio.get_running_loop().getaddrinfo(host, port, family=family, type=socket.SOCK_STREAM)
        if not all(self.admits(host, str(address[0])) for *_, address in found):
            raise OutsideAllowedHosts(
                f"{host} leads to a private address that `stored_toolsets.private_networks` does not list"
            )
        numeric = socket.AI_NUMERICHOST | socket.AI_NUMERICSERV
        return [
            ResolveResult(hostname=host, host=str(address[0]), port=port, family=kind, proto=proto, flags=numeric)
            for kind, _, proto, _, address in found
        ]

    def admits(self, host: str, written: str) -> bool:
        """Whether a host that is allowed by name may have this address."""
        address = ip_address(written)
        if host == written or (host == "localhost" and address.is_loopback):
            return True
        if isinstance(address, IPv6Address):
            address = address.ipv4_mapped or address.sixtofour or address
        is_public = address.is_global and not (address.is_reserved or address.is_multicast)
        return is_public or any(address in network for network in self._config.private_networks)

    async def close(self) -> None:
        pass


class GuardedTransport(httpx2.AsyncBaseTransport):
    """For MCP and OAuth, whose servers choose some of the URLs. It also bounds what a reply costs to parse."""

    def __init__(self, hosts: Hosts, tls: ssl.SSLContext) -> None:
        self._hosts = hosts
        # No connection is used twice, so none that was verified for one name serves another of the same address.
        limits = httpx2.Limits(max_connections=None, max_keepalive_connections=0)
        self._inner = httpx2.AsyncHTTPTransport(verify=tls, limits=limits, trust_env=False)

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        host = request.url.raw_host.decode()
        try:
            self._hosts.check_name(f"{request.url.scheme}://{request.url.netloc.decode()}")
            *others, last = [found["host"] for found in await self._hosts.resolve(host)]
        except OSError as error:
            raise httpx2.ConnectError(str(error)) from None
        for address in others:
            with suppress(httpx2.ConnectError, httpx2.ConnectTimeout):
                return await self._send(request, host, address)
        return await self._send(request, host, last)

    async def _send(self, request: httpx2.Request, host: str, address: str) -> httpx2.Response:
        headers = request.headers.copy()
        headers["Accept-Encoding"] = "identity"
        pinned = httpx2.Request(
            request.method,
            request.url.copy_with(host=address),
            headers=headers,
            stream=request.stream,
            extensions={**request.extensions, "sni_hostname": host},
        )
        response = await self._inner.handle_async_request(pinned)
        # What is not unpacked cannot grow past the limit.
        response.headers.pop("Content-Encoding", None)
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        response.stream = _Capped(response.stream)
        return response

    async def aclose(self) -> None:
        await self._inner.aclose()


class _Capped(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            if (size := size + len(chunk)) > MOST_REPLY_BYTES:
                raise httpx2.ReadError(f"its reply is over {MOST_REPLY_BYTES:,} bytes")
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
