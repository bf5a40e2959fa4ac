"""The three ways to answer a request that sets a turn going: at once, when it rests, or as a stream."""

import hashlib
import time
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import aclosing
from dataclasses import replace
from typing import Annotated, Any

import orjson
from fastapi import Depends, Request, Response
from sse_starlette import EventSourceResponse

from app.api.auth.authenticator import CurrentCaller
from app.api.auth.guards import caller_of
from app.api.requests import ReplyMode, TurnSettings
from app.domain.callers import Caller
from app.domain.errors import InvalidRequest, Overloaded, Problem, Unauthenticated
from app.domain.fair_share import has_room
from app.turns.engine.state import TurnState
from app.turns.facade import Turns
from app.turns.following import Cursor
from app.turns.starting import NewTurn
from app.turns.views import TurnView, view

STUCK_READER_SECONDS = 120
_IDEMPOTENCY_KEY_CHARS = 255
_SESSION_CHECK_SECONDS = 1

EVENT_STREAM = {"text/event-stream": {"schema": {"$ref": "#/components/schemas/Event"}}}
# For a stream in another product's format.
FOREIGN_STREAM: dict[int | str, dict[str, Any]] = {200: {"content": {"text/event-stream": {}}}}
_KEY_SCHEMA = {"type": "string", "minLength": 1, "maxLength": _IDEMPOTENCY_KEY_CHARS}
IDEMPOTENT = {"parameters": [{"name": "Idempotency-Key", "in": "header", "schema": _KEY_SCHEMA}]}
TURN_REPLIES: dict[int | str, dict[str, Any]] = {
    200: {"model": TurnView, "description": "The turn once it pauses or ends, or its events", "content": EVENT_STREAM},
    202: {"model": TurnView, "description": "The turn at once: for `background`, or when this replica is stopping"},
}


def frame(name: str, data: str, event_id: int | None = None) -> str:
    if not data.isascii():
        # Legal in JSON and in SSE, but many clients split lines at these.
        data = data.replace("\x85", "\\u0085").replace("\u2028", "\\u2028").replace("\u2029", "\\u2029")
    return ("" if event_id is None else f"id: {event_id}\n") + f"event: {name}\ndata: {data}\n\n"


def turn_response(state: TurnState, status: int = 200) -> Response:
    headers = {"Location": f"/v1/turns/{state.turn.id}"} if status == 202 else None
    return Response(view(state).model_dump_json(), status, headers, "application/json")


class Replier:
    """Starts or resumes a turn for one request, and answers in the mode that the request chose."""

    def __init__(self, request: Request, caller: Caller) -> None:
        self.turns: Turns = request.app.state.turns
        self.caller = caller
        self.traceparent = request.headers.get("traceparent")
        self._request = request
        self._open: Counter[str] = request.app.state.open_streams
        self._has_slot = False
        self._checked_under = self.turns.config.auth
        self._checked_at = time.monotonic()

    @property
    def idempotency_key(self) -> str | None:
        key = self._request.headers.get("idempotency-key")
        if key is not None and not 0 < len(key) <= _IDEMPOTENCY_KEY_CHARS:
            raise InvalidRequest(f"Idempotency-Key must have 1 to {_IDEMPOTENCY_KEY_CHARS} characters")
        return key

    def take_stream_slot(self) -> None:
        """Counts this request against `limits.max_open_streams`. Call it first, so that a 429 means nothing changed."""
        if not has_room(limit := self.turns.config.limits.max_open_streams, self._open, self.caller.tenant):
            raise Overloaded(f"This replica has reached limits.max_open_streams ({limit})")
        self._open[self.caller.tenant] += 1
        self._has_slot = True

    def release(self) -> None:
        if self._has_slot:
            self._open -= Counter([self.caller.tenant])

    async def is_still_admitted(self) -> bool:
        """False once the request's session has ended, or a reload has withdrawn or narrowed its credential."""
        auth, now = self.turns.config.auth, time.monotonic()
        is_due = self.caller.by_session and now - self._checked_at > _SESSION_CHECK_SECONDS
        if not is_due and (auth is self._checked_under or auth == self._checked_under):
            self._checked_under = auth
            return True
        try:
            caller = await caller_of(self._request.scope, self._request.headers)
        except Problem:
            return False
        self._checked_under, self._checked_at = auth, now
        return caller.scope.covers_all_of(self.caller.scope)

    async def until_at_rest(self, cursor: Cursor) -> TurnState:
        state = await self.turns.until_at_rest(self.caller, cursor)
        if not await self.is_still_admitted():
            raise Unauthenticated("The credential was withdrawn while the turn ran")
        return state

    async def start(self, settings: TurnSettings, new: NewTurn) -> Response:
        """Completes `new` with the request's conversation and metadata."""
        whole = replace(
            new,
            conversation_id=settings.conversation_id,
            conversation_key=settings.conversation_key,
            metadata=new.metadata | (settings.metadata or {}),
        )
        return await self.start_once(settings, whole, lambda: _digest(settings))

    async def start_once(self, mode: ReplyMode, new: NewTurn, digest: Callable[[], str]) -> Response:
        """Completes `new` with the request's trace and idempotency key. `digest` stands for what was asked."""
        key = self.idempotency_key
        options = new.options.model_copy(update={"traceparent": self.traceparent})
        whole = replace(new, options=options, idempotency_key=key, request_digest=key and digest())
        return await self.reply(mode, lambda: self.turns.start(self.caller, whole))

    async def reply(self, mode: ReplyMode, act: Callable[[], Awaitable[Cursor]]) -> Response:
        if mode.background:
            return turn_response((await act()).state, 202)
        self.take_stream_slot()
        cursor = await act()
        if mode.stream:
            return self.stream(cursor)
        state = await self.until_at_rest(cursor)
        return turn_response(state, 202 if state.turn.job else 200)

    def stream(self, cursor: Cursor, *, across_pauses: bool = False) -> Response:
        async def chunks() -> AsyncGenerator[bytes]:
            async with aclosing(self.turns.follow(cursor, across_pauses=across_pauses)) as batches:
                async for events in batches:
                    yield "".join(frame(event.name, event.data, event.id) for event in events).encode()

        return self.event_stream(chunks())

    def event_stream(self, chunks: AsyncGenerator[bytes]) -> Response:
        async def while_admitted() -> AsyncIterator[bytes]:
            async with aclosing(chunks):
                async for chunk in chunks:
                    if not await self.is_still_admitted():
                        return
                    yield chunk

        heartbeat = self.turns.config.limits.heartbeat_seconds
        return EventSourceResponse(while_admitted(), ping=heartbeat, send_timeout=STUCK_READER_SECONDS, sep="\n")


def _digest(settings: TurnSettings) -> str:
    """Identifies a request for its idempotency key. Whether the reply is streamed is no part of that."""
    asked = settings.model_dump(mode="json", exclude={"stream", "background"}, exclude_defaults=True)
    return hashlib.sha256(orjson.dumps(asked, option=orjson.OPT_SORT_KEYS)).hexdigest()


async def _replier(request: Request, caller: CurrentCaller) -> AsyncIterator[Replier]:
    replier = Replier(request, caller)
    try:
        yield replier
    finally:
        replier.release()


CurrentReplier = Annotated[Replier, Depends(_replier)]
