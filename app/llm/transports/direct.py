"""The `direct` transport: OpenAI's chat completions over aiohttp."""

import asyncio
import json
from contextlib import suppress
from typing import Any
from urllib.request import getproxies, proxy_bypass

import aiohttp
import orjson
from yarl import URL

from app.domain.json_types import Json
from app.llm.faults import Fault, fault_of_status, reason_in
from app.llm.profile import Profile
from app.llm.stream.assembler import MOST_REPLY_CHARS, Assembler
from app.llm.transports.sse import EventDecoder

_OPENAI = "https://api.openai.com/v1"
_CONNECT_SECONDS = 30
_ERROR_BYTES = 64_000
_END_OF_BODY_SECONDS = 0.25
# Some servers leave it off their last event.
_END_OF_EVENT = b"\n\n"


def new_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        # `worker.max_running_turns` is what bounds the connections.
        connector=aiohttp.TCPConnector(limit=0),
        timeout=aiohttp.ClientTimeout(total=None, sock_connect=_CONNECT_SECONDS),
        cookie_jar=aiohttp.DummyCookieJar(),
    )


class DirectTransport:
    """Posts a chat completion and reads its stream."""

    def __init__(self, profile: Profile, session: aiohttp.ClientSession) -> None:
        config = profile.config
        base = URL(profile.api_base or _OPENAI)
        path = base.path.rstrip("/").removesuffix("/chat/completions")
        self._url = base.with_path(f"{path}/chat/completions", keep_query=True)
        # Looked up once: aiohttp's `trust_env` would do it in a thread for every request.
        self._proxy = None if proxy_bypass(base.host or "") else getproxies().get(base.scheme)
        self._session = session
        self._model = profile.model
        self._headers = {"Content-Type": "application/json"}
        if config.api_key:
            self._headers["Authorization"] = f"Bearer {config.api_key.get_secret_value()}"
        self._headers |= config.extra_headers

    async def prepare(self) -> None:
        pass

    async def stream(self, payload: Json, assembler: Assembler) -> None:
        body = {"model": self._model, **payload}
        body |= body.pop("extra_body", None) or {}
        try:
            async with self._session.post(
                self._url, data=orjson.dumps(body), headers=self._headers, proxy=self._proxy, allow_redirects=False
            ) as response:
                if response.status != 200:
                    reason = reason_in(await _read_up_to(response, _ERROR_BYTES))
                    raise fault_of_status(response.status, reason, response.headers)
                if response.content_type == "application/json":
                    assembler.feed(_parse(await _read_up_to(response, MOST_REPLY_CHARS)))
                    if not assembler.finish_reason:
                        raise Fault("the answer is not a chat completion; check api_base")
                else:
                    await _read_events(response, assembler)
        except aiohttp.ClientSSLError as error:
            raise Fault(f"TLS failed: {error}") from error
        except aiohttp.ClientError as error:
            cause = error.message if isinstance(error, aiohttp.ClientResponseError) else error
            raise Fault(f"the connection failed: {cause}", transient=True) from error


async def _read_events(response: aiohttp.ClientResponse, assembler: Assembler) -> None:
    events = EventDecoder()
    pending_bytes = 0
    data: bytes | None = None
    while data != b"":
        data = await response.content.readany()
        pending_bytes += len(data)
        if pending_bytes > MOST_REPLY_CHARS:
            raise Fault(f"an event is longer than {MOST_REPLY_CHARS} bytes")
        for event in events.feed(data or _END_OF_EVENT):
            if event == b"[DONE]":
                await _spare_connection(response)
                return
            pending_bytes = 0
            assembler.feed(_parse(event))
    if not assembler.finish_reason:
        where = "before the reply did" if assembler.chunks else f"with no event in it ({response.content_type})"
        raise Fault(f"the stream ended {where}", transient=True)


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
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError:
        try:
            # orjson refuses half a surrogate pair, whose other half may be in the next chunk.
            text = data.decode("utf-8-sig", "replace")
            return json.loads(text, parse_int=lambda digits: int(digits) if len(digits) < 19 else float(digits))
        except (ValueError, RecursionError):
            raise Fault("the provider sent something that is not JSON", transient=True) from None
