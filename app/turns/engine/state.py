"""A turn in memory, with the changes that are not committed yet."""

import json
import secrets
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from itertools import groupby
from operator import itemgetter
from typing import Literal
from uuid import UUID

from app.domain.encoding import encode
from app.domain.events import MessageDelta
from app.domain.json_types import Json
from app.domain.records import Attempt, Event, Turn
from app.llm.context.tokens import new_message
from app.llm.model import Message
from app.store.commit.commit_statement import TURN_DOCUMENTS, TURN_STATE, Change, Notice
from app.store.turns import MessageRow, TurnRows

_TITLE_CHARS = 120


class TurnState:
    def __init__(self, turn: Turn, batch: Sequence[Attempt] = (), *, new: bool = False) -> None:
        self.turn = turn
        # The attempts of the open step, in the model's order.
        self.batch = list(batch)
        # What the model is sent. Only a worker loads it.
        self.history: list[Message] = []
        self.has_remembered = False
        self.events: list[Event] = []
        self.touched: dict[UUID, Attempt] = {}
        self._new = new
        self._held_epoch = turn.epoch
        self._held_progress = encode(turn.progress)
        self._deltas: list[tuple[Literal["content", "reasoning"], str]] = []
        self._rows: defaultdict[str, list[Json]] = defaultdict(list)

    @classmethod
    def from_rows(cls, rows: TurnRows) -> "TurnState":
        state = cls(rows.turn, rows.batch)
        state.history = [_message(row) for row in (*(rows.compacted or ()), *(rows.recent or ()))]
        state.has_remembered = rows.has_remembered
        return state

    @property
    def changed(self) -> bool:
        return bool(self.events or self._deltas or self.touched or self._rows or self.turn.epoch != self._held_epoch)

    def emit(self, name: str, data: Mapping[str, object]) -> None:
        self._join_deltas()
        self.turn.last_event_id += 1
        self.events.append(Event(self.turn.last_event_id, name, encode(data)))

    def emit_delta(self, kind: Literal["content", "reasoning"], text: str) -> None:
        """Deltas that are committed together become one event."""
        self._deltas.append((kind, text))

    def touch(self, attempt: Attempt) -> None:
        self.touched[attempt.id] = attempt

    def add_message(self, body: Json, replay: Json | None = None) -> None:
        message = new_message(body, replay)
        self.history.append(message)
        self.add_row("new_messages", position=self.turn.message_count, **_stored(message))
        self.turn.message_count += 1

    def compact(self, messages: Sequence[Message]) -> None:
        self.history = list(messages)
        self._rows.pop("new_compactions", None)
        self.add_row("new_compactions", message_count=self.turn.message_count, messages=[*map(_stored, messages)])

    def add_job(self, entrypoint: str, payload: str, priority: int = 0, not_before: datetime | None = None) -> None:
        self.add_row("jobs", entrypoint=entrypoint, payload=payload, priority=priority, not_before=not_before)

    def add_row(self, part: str, **columns: object) -> None:
        self._rows[part].append({"turn_id": self.turn.id, "conversation_id": self.turn.conversation_id, **columns})

    def take_change(self) -> Change:
        """Freezes what is pending. From here on the state assumes that the change will apply."""
        self._join_deltas()
        turn, held_stamp = self.turn, self.turn.stamp
        turn.stamp = secrets.randbits(63)
        if self._new:
            self._rows["started"].append(vars(turn))
            if turn.number == 1:
                title = " ".join(turn.ask[: _TITLE_CHARS * 4].strip().partition("\n")[0].split())[:_TITLE_CHARS]
                owner = {"tenant": turn.tenant, "requested_by": turn.requested_by}
                self.add_row(
                    "new_conversations", id=turn.conversation_id, title=title, created_at=turn.created_at, **owner
                )
        else:
            row = {name: getattr(turn, name) for name in ("id", *TURN_STATE, *TURN_DOCUMENTS)}
            if (progress := encode(turn.progress)) == self._held_progress:
                del row["progress"]
            self._held_progress = progress
            self._rows["changed"].append({**row, "held_epoch": self._held_epoch, "held_stamp": held_stamp})
        self._rows["new_events"] = [{"turn_id": turn.id, **event._asdict()} for event in self.events]
        self._rows["journal"] = [vars(attempt) for attempt in self.touched.values()]
        notice = Notice(turn.id, turn.status, turn.epoch, turn.last_event_id, enqueued="jobs" in self._rows)
        rows = {part: encode(items)[1:-1] for part, items in self._rows.items() if items}
        change = Change(notice, turn.stamp, self.events, rows)
        self.events, self.touched, self._new, self._held_epoch = [], {}, False, turn.epoch
        self._rows.clear()
        return change

    def _join_deltas(self) -> None:
        if self._deltas:
            deltas, self._deltas = self._deltas, []
            for kind, run in groupby(deltas, itemgetter(0)):
                text = "".join(map(itemgetter(1), run))
                self.emit(
                    "ai_message_delta",
                    MessageDelta(content=text) if kind == "content" else MessageDelta(reasoning=text),
                )


def _stored(message: Message) -> Json:
    return {
        "body": message.body,
        "tokens": message.tokens,
        "replay": (message.replay and json.dumps(message.replay)) or None,
    }


def _message(row: MessageRow) -> Message:
    return Message(row.body, row.tokens, json.loads(row.replay) if row.replay else None)
