"""Streams turns to a chat client, through the translator and one protocol's writer."""

import json
from collections.abc import AsyncGenerator, Iterable, Sequence
from contextlib import aclosing
from typing import Any, Protocol

from fastapi import Response
from pydantic_core import to_jsonable_python

from app.api.adapters.chat_ui.pieces import Broken, Held, Last, Piece
from app.api.adapters.chat_ui.translator import Translator
from app.api.replies import Replier
from app.domain.json_types import Json
from app.domain.records import Turn
from app.turns.engine.state import TurnState
from app.turns.following import Cursor


class Writer(Protocol):
    """Puts pieces into one protocol's events."""

    # What follows the last event on the wire.
    farewell: bytes

    def begin(self, turn: Turn) -> Iterable[Json]: ...

    def write(self, piece: Piece) -> Iterable[Json]: ...


def plain(value: object) -> Any:
    """Inquest's own records as JSON values."""
    return to_jsonable_python(value)


def ids_of(turn: Turn) -> Json:
    return {"turn_id": str(turn.id), "conversation_id": str(turn.conversation_id)}


def stream(replier: Replier, states: Sequence[TurnState], held: Held, writer: Writer) -> Response:
    """Only the last turn's pause or ending ends the reply."""

    async def chunks() -> AsyncGenerator[bytes]:
        yield _frames(writer.begin(states[-1].turn))
        for state in states:
            translator = Translator(state.turn, held)
            last: Piece = Broken()
            async with aclosing(replier.turns.follow(Cursor(state, after=0))) as batches:
                async for batch in batches:
                    pieces = translator.translate(batch)
                    if pieces and isinstance(pieces[-1], Last):
                        last = pieces.pop()
                    if frames := _frames(event for piece in pieces for event in writer.write(piece)):
                        yield frames
        yield _frames(writer.write(last)) + writer.farewell

    return replier.event_stream(chunks())


def _frames(events: Iterable[Json]) -> bytes:
    """In ASCII, since some clients split lines at more characters than SSE does."""
    return "".join(f"data: {json.dumps(event, separators=(',', ':'))}\n\n" for event in events).encode()
