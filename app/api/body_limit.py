"""The middleware that limits the size of a request's body."""

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.domain.errors import BodyTooLarge
from app.domain.json_values import MOST_VALUES, has_too_many_values

MAX_BODY_BYTES = 8 * 2**20
_TOO_LONG = "The body is larger than 8 MiB"


class BodyLimit:
    """Refuses a body as soon as it is known to be too large, with a problem: FastAPI's limit sends plain text."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] == "GET":
            return await self._app(scope, receive, send)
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
