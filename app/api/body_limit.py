"""The middleware that limits the size of a request's body."""

import asyncio

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.domain.errors import BodyTooLarge, InvalidRequest
from app.domain.files import MAX_FILE_BYTES, TOO_LARGE
from app.domain.json_values import MOST_VALUES, has_too_many_values

MAX_BODY_BYTES = 8 * 2**20
_TOO_LONG = "The body is larger than 8 MiB"

UPLOAD_PATH = "/v1/artifacts"
# With room for the form around the file.
_MAX_UPLOAD_BYTES = MAX_FILE_BYTES + 2**16
_UPLOAD_TOO_LONG = f"The file is {TOO_LARGE}"
_STALLED_UPLOAD_SECONDS = 60


class BodyLimit:
    """Refuses a body as soon as it is known to be too large, with a problem: FastAPI's limit sends plain text."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] == "GET":
            return await self._app(scope, receive, send)
        if scope["path"] == UPLOAD_PATH:
            return await self._app(scope, _within_upload_limit(scope, receive), send)
        declared, received = int(Headers(scope=scope).get("content-length", 0)), bytearray()

        async def receive_within_limit() -> Message:
            if declared > MAX_BODY_BYTES:
                raise BodyTooLarge(_TOO_LONG)
            message = await receive()
            received.extend(message.get("body", b""))
            if len(received) > MAX_BODY_BYTES:
                raise BodyTooLarge(_TOO_LONG)
            if not message.get("more_body"):
                # Parsing and checking cost by the value, and 8 MiB can hold millions.
                if has_too_many_values(bytes(received)):
                    raise BodyTooLarge(f"The body holds more than {MOST_VALUES:,} keys and values")
                received.clear()
            return message

        return await self._app(scope, receive_within_limit, send)


def _within_upload_limit(scope: Scope, receive: Receive) -> Receive:
    """Only counts, since an upload is spooled to disk. One that stalls must give up its place."""
    declared, received = int(Headers(scope=scope).get("content-length", 0)), 0

    async def receive_within_limit() -> Message:
        nonlocal received
        if declared > _MAX_UPLOAD_BYTES:
            raise BodyTooLarge(_UPLOAD_TOO_LONG)
        try:
            message = await asyncio.wait_for(receive(), _STALLED_UPLOAD_SECONDS)
        except TimeoutError:
            raise InvalidRequest(f"The upload sent nothing for {_STALLED_UPLOAD_SECONDS} seconds") from None
        received += len(message.get("body", b""))
        if received > _MAX_UPLOAD_BYTES:
            raise BodyTooLarge(_UPLOAD_TOO_LONG)
        return message

    return receive_within_limit
