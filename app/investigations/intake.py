"""Turns notifications into turns: one for each episode, and no faster than the storm cap allows."""

from dataclasses import replace
from uuid import UUID

from app.investigations.alerts import Alert, Notification
from app.investigations.issues import plan_investigation
from app.store.records import TurnOptions
from app.turns.caller import Caller
from app.turns.service import Turns


async def take_in(turns: Turns, caller: Caller, notification: Notification) -> list[UUID]:
    """Gives the turn of each firing alert."""
    caller.require("ask", "Posting alerts")
    return [await _start(turns, caller, alert) for alert in notification.episodes("firing").values()]


async def _start(turns: Turns, caller: Caller, alert: Alert) -> UUID:
    config, issue = turns.runtime.config, alert.issue()
    options = TurnOptions.model_validate(config.alerts.model_dump(exclude={"storm"}, exclude_none=True))
    plan = await plan_investigation(config, issue, options)
    facts = {"fingerprint": alert.identity, "starts_at": alert.starts_at.isoformat(), **issue.subject}
    new = replace(plan.turn, metadata={"alert": facts}, idempotency_key=alert.episode)
    return (await turns.start(caller, new)).state.turn.id
