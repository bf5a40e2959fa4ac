"""Inquest's own transports: one POST over aiohttp, whose reply streams in a provider's wire format."""

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import aiohttp
import orjson

from app.config.proxies import proxy_for
from app.domain.json_types import Json
from app.domain.json_values import MOST_VALUES, has_too_many_values
from app.llm.faults import MOST_ERROR_CHARS, Fault, fault_of_status, reason_in
from app.llm.profile import Profile
from app.llm.stream.assembler import Assembler
from app.llm.transports.formats.anthropic import Anthropic
from app.llm.transports.formats.chat import Chat
from app.llm.transports.formats.gemini import Gemini
from app.llm.transports.formats.responses import Responses
from app.llm.transports.formats.wire_format import WireFormat
from app.llm.transports.sse import EventDecoder

_FORMATS: dict[str, type[WireFormat]] = {
    "direct": Chat,
    "responses": Responses,
    "anthropic": Anthropic,
    "gemini": Gemini,
}
_CONNECT_SECONDS = 30
_MOST_EVENT_BYTES = 16_000_000
_END_OF_BODY_SECONDS = 0.25
# Waking for a token costs more than reading it, so very many streams are each read several tokens at a time.
_UNPACED_STREAMS = 100
_READS_PER_SECOND = 4_000
_LONGEST_PAUSE_SECONDS = 0.25
# Some servers leave it off their last event.
_END_OF_EVENT = b"\n\n"


def new_session(*middlewares: aiohttp.ClientMiddlewareType) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        # `worker.max_running_turns` is what bounds the connections.
        connector=aiohttp.TCPConnector(limit=0),
        timeout=aiohttp.ClientTimeout(total=None, sock_connect=_CONNECT_SECONDS),
        cookie_jar=aiohttp.DummyCookieJar(),
        middlewares=middlewares,
    )


class HttpTransport:
    """Posts a request, and feeds the reply's events to the assembler."""

    def __init__(self, profile: Profile, session: aiohttp.ClientSession) -> None:
        self._profile = profile
        self._session = session
        self._streams = 0
        self._format = _FORMATS[profile.transport]
        wire, config = self._format(profile), profile.config
        self._url = wire.url()
        # Looked up once: aiohttp's `trust_env` would do it in a thread for every request.
        self._proxy = proxy_for(self._url)
        self._headers = {"content-type": "application/json", **wire.fixed_headers}
        if config.api_key:
            self._headers |= wire.key_headers(config.api_key.get_secret_value())
        self._headers |= {name.lower(): value for name, value in config.extra_headers.items()}

    async def prepare(self) -> None:
        pass

    async def stream(self, payload: Json, assembler: Assembler) -> None:
        wire = self._format(self._profile)
        body = wire.body(payload)
        self._streams += 1
        try:
            async with self._session.post(
                self._url, data=orjson.dumps(body), headers=self._headers, proxy=self._proxy, allow_redirects=False
            ) as response:
                if response.status != 200:
                    reason = reason_in(await _read_up_to(response, MOST_ERROR_CHARS))
                    raise fault_of_status(response.status, reason, response.headers)
                if response.content_type == "application/json":
                    _feed(await _read_up_to(response, _MOST_EVENT_BYTES), wire, assembler)
                    if not assembler.finish_reason:
                        raise Fault(f"the answer is not a {wire.title} stream; check api_base")
                else:
                    await _read_events(response, wire, assembler, lambda: self._streams)
        except aiohttp.ClientSSLError as error:
            raise Fault(f"TLS failed: {error}") from error
        except aiohttp.ClientError as error:
            cause = error.message if isinstance(error, aiohttp.ClientResponseError) else error
            through = " through the proxy" if self._proxy else ""
            raise Fault(f"the connection{through} failed: {cause}", transient=True) from error
        finally:
            self._streams -= 1


async def _read_events(
    response: aiohttp.ClientResponse, wire: WireFormat, assembler: Assembler, streams: Callable[[], int]
) -> None:
    events = EventDecoder()
    pending_bytes = 0
    data: bytes | None = None
    while data != b"" and not wire.ended:
        data = await response.content.readany()
        pending_bytes += len(data)
        if pending_bytes > _MOST_EVENT_BYTES:
            raise Fault(f"an event is longer than {_MOST_EVENT_BYTES} bytes")
        for event in events.feed(data or _END_OF_EVENT):
            if event == b"[DONE]":
                await _spare_connection(response)
                return
            pending_bytes = 0
            _feed(event, wire, assembler)
        if streams() > _UNPACED_STREAMS and not wire.ended and not response.content.is_eof():
            await asyncio.sleep(min(streams() / _READS_PER_SECOND, _LONGEST_PAUSE_SECONDS))
    if not assembler.finish_reason:
        where = "before the reply did" if assembler.chunks else f"with no event in it ({response.content_type})"
        raise Fault(f"the stream ended {where}", transient=True)
    await _spare_connection(response)


def _feed(event: bytes, wire: WireFormat, assembler: Assembler) -> None:
    try:
        chunk = wire.chunk(_parse(event))
    except (AttributeError, LookupError, TypeError) as error:
        raise Fault(f"an event is not in the {wire.title} format ({error!r})", transient=True) from error
    if chunk is not None:
        assembler.feed(chunk)


async def _spare_connection(response: aiohttp.ClientResponse) -> None:
    """A connection is used again only if its body was read to the end."""
    if not response.content.is_eof():
        with suppress(TimeoutError, aiohttp.ClientError):
            async with asyncio.timeout(_END_OF_BODY_SECONDS):
                await response.content.wait_eof()


async def _read_up_to(response: aiohttp.ClientResponse, size: int) -> bytes:
    try:
        return await response.content.readexactly(size)
    except asyncio.IncompleteReadError as end:
        return end.partial


def _parse(data: bytes) -> Any:
    if len(data) >= MOST_VALUES and has_too_many_values(data):
        raise Fault(f"an event holds more than {MOST_VALUES} values")
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError:
        try:
            # orjson refuses half a surrogate pair, whose other half may be in the next chunk.
            text = data.decode("utf-8-sig", "replace")
            return json.loads(text, parse_int=lambda digits: int(digits) if len(digits) < 19 else float(digits))
        except (ValueError, RecursionError):
            raise Fault("the provider sent something that is not JSON", transient=True) from None
