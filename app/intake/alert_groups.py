"""Gives the alerts of one Alertmanager group one turn, and those that join it later as few more as will do."""

import asyncio
import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from uuid import UUID

from app.domain.errors import NotFound, Overloaded, Superseded
from app.intake.alert_turns import Sender
from app.intake.alertmanager import Alert, Notification
from app.intake.group_reports import group_issue, joining_report
from app.investigations.runbook_rules import matching_rules
from app.store import alert_members, alert_slots
from app.turns.facade import Turns

# Each try that fails was lost to another replica, which took some of the alerts or changed the held turn.
_MOST_TRIES = 10


class GroupDelivery:
    """The handling of one notification's alerts as a group."""

    def __init__(self, turns: Turns, sender: Sender, notification: Notification) -> None:
        self._turns = turns
        self._sender = sender
        self._notification = notification
        self._id = _digest([notification.group_key or ""])
        self._slot_prefix = f"group:{self._id}:"
        self._owner = sender.caller.tenant, sender.caller.name

    async def take(self, firing: Mapping[str, Alert], found: dict[str, UUID]) -> dict[str, UUID]:
        """The turns of the firing episodes, of which some are already `found`. One that found no room is left out."""
        for _ in range(_MOST_TRIES):
            if not (new := {episode: alert for episode, alert in firing.items() if episode not in found}):
                break
            try:
                turn_id = await self._join_held_turn(new) or await self._start(new, taken_earlier=len(found))
            except (Superseded, NotFound):
                found = await alert_slots.turns_of(*self._sender.scope, [*firing])
            else:
                return found | (dict.fromkeys(new, turn_id) if turn_id else {})
        return found

    async def _join_held_turn(self, new: Mapping[str, Alert]) -> UUID | None:
        """A turn's instructions are fixed, so alerts join only one that has all their runbook rules."""
        if not (held := await alert_members.held_turns(*self._sender.scope, self._slot_prefix)):
            return None
        caller, alerts = self._sender.caller, [*new.values()]
        rules = await matching_rules(self._sender.snapshot.config.runbooks, *(alert.facts for alert in alerts))
        for turn_id in held:
            turn = (await self._turns.get(caller, turn_id)).turn
            if all(name in turn.progress.runbooks for name, _ in rules):
                report = await asyncio.to_thread(joining_report, alerts, turn.message_count - 1)
                claim = partial(alert_members.claim, *self._owner, [*new], None)
                await self._turns.unstarted.add_to_question(caller, turn_id, report, claim)
                return turn_id
        return None

    async def _start(self, new: Mapping[str, Alert], taken_earlier: int) -> UUID | None:
        sender, alerts = self._sender, [*new.values()]
        # A peer's copy asks for the same slot.
        slot = self._slot_prefix + _digest(sorted(new))
        slots = await alert_slots.reserve(*sender.scope, [slot], sender.snapshot.config.alerts.storm, self._slot_prefix)
        if slot not in slots:
            return None
        truncated = self._notification.truncated_alerts or 0
        issue = await asyncio.to_thread(group_issue, self._id, alerts, taken_earlier=taken_earlier, truncated=truncated)
        turn = await sender.turn_for(issue, min(alert.starts_at for alert in alerts), slots[slot])
        claim = partial(alert_members.claim, *self._owner, [*new], slot)
        try:
            return (await self._turns.start(sender.caller, replace(turn, claim=claim))).state.turn.id
        except (Superseded, Overloaded) as error:
            await alert_members.release_unused(*sender.scope, slot)
            if isinstance(error, Superseded):
                raise
            return None


async def cancel_resolved_groups(turns: Turns, sender: Sender, firing: Sequence[str], resolved: Sequence[str]) -> None:
    """Cancels each held turn whose alerts have all resolved."""
    give_up = partial(alert_members.give_up, sender.caller.tenant, sender.caller.name)
    for turn_id in await alert_members.note_states(*sender.scope, firing=firing, resolved=resolved):
        with suppress(Superseded, NotFound):
            await turns.unstarted.cancel(sender.caller, turn_id, "its alerts resolved before it began", give_up)


def _digest(texts: Sequence[str]) -> str:
    return hashlib.sha256("\n".join(texts).encode()).hexdigest()[:16]
