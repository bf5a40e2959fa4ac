"""Reads a turn's events as they are committed, holding no connection while it waits."""

import asyncio
from collections.abc import AsyncGenerator
from dataclasses import dataclass
from functools import partial
from uuid import UUID

from app.domain.events import ENDING_TAGS, RESTING_TAGS
from app.domain.records import StoredEvent
from app.store import turns
from app.store.database import patiently
from app.turns.engine.runtime import Runtime
from app.turns.engine.state import TurnState


@dataclass(frozen=True)
class Cursor:
    """A turn as a request left or found it, and the event after which its reply begins."""

    state: TurnState
    after: int

    @property
    def is_resting(self) -> bool:
        return self.state.turn.job is None

    @classmethod
    def from_now(cls, state: TurnState) -> "Cursor":
        """For a request that changed nothing. A turn at rest repeats its last event, which says why it rests."""
        return cls(state, state.turn.last_event_id - (state.turn.job is None))


async def follow(runtime: Runtime, cursor: Cursor, *, across_pauses: bool = False) -> AsyncGenerator[list[StoredEvent]]:
    """Ends with the event at which the turn rests. Only a shutdown or a deletion ends it sooner."""
    turn_id, known = cursor.state.turn.id, cursor.state.turn.last_event_id
    if cursor.after >= known and cursor.is_resting and not (across_pauses and cursor.state.turn.status == "paused"):
        return
    after = min(cursor.after, known)
    with runtime.hub.watch(turn_id) as feed:
        # A new feed has missed whatever came between loading the turn and watching it.
        may_have_missed = feed.notice is None
        while not feed.deleted:
            behind = after < max(known, feed.notice.last_event_id if feed.notice else 0)
            events = feed.after(after)
            if not events and (behind or may_have_missed):
                events = await patiently(partial(_read, runtime, turn_id, after))
                if behind and not events:
                    return
                may_have_missed = may_have_missed and bool(events)
            elif not events:
                if runtime.draining:
                    return
                await feed.changed()
            for count, event in enumerate(events, start=1):
                # A pause before `known` has been resumed since, so the stream goes on past it.
                if event.name in ENDING_TAGS or (
                    event.name in RESTING_TAGS and event.id >= known and not across_pauses
                ):
                    yield [event for event in events[:count] if event.id > cursor.after]
                    return
            if events:
                after = events[-1].id
                yield [event for event in events if event.id > cursor.after]


async def _read(runtime: Runtime, turn_id: UUID, after: int) -> list[StoredEvent]:
    """Shielded, so that a client that leaves does not interrupt a statement on a pooled connection."""
    reading = asyncio.create_task(turns.events_after(runtime.database, turn_id, after))
    # If the client has left, nobody else collects a failure.
    reading.add_done_callback(lambda task: task.cancelled() or task.exception())
    return await asyncio.shield(reading)
