"""Turns notifications into turns: one for each episode or group, and no faster than the storm cap allows."""

import asyncio
import logging
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import ClassVar
from uuid import UUID
from weakref import WeakValueDictionary

from app.domain.callers import Caller
from app.domain.errors import NotFound, Overloaded, Unavailable
from app.intake.alert_groups import GroupDelivery, cancel_resolved_groups
from app.intake.alert_turns import Sender
from app.intake.alertmanager import Alert, Notification
from app.store import alert_slots
from app.store.database import Database
from app.turns.facade import Turns

log = logging.getLogger(__name__)

_STARTED_AT_ONCE = 20
_NOTIFICATIONS_AT_ONCE = 2


class AlertStorm(Unavailable):
    """Some alerts found no room to wait. It is a 503, because Alertmanager retries after a 5xx but not a 429."""

    code = "alert_storm"
    headers: ClassVar[dict[str, str]] = {"Retry-After": "30"}


class AlertIntake:
    """Starts the investigations that Alertmanager's notifications call for.

    It handles few at a time, and one of each tenant's, so that a storm leaves connections for everyone else.
    """

    def __init__(self, turns: Turns, database: Database) -> None:
        self._turns = turns
        self._database = database
        self._places = asyncio.Semaphore(_NOTIFICATIONS_AT_ONCE)
        self._tenants: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def take(self, caller: Caller, notification: Notification) -> list[UUID]:
        caller.require("ask", "Posting alerts")
        async with self._tenants.setdefault(caller.tenant, asyncio.Lock()), self._places:
            with self._turns.snapshot.in_use() as snapshot:
                return await _Delivery(self._turns, Sender(caller, snapshot, self._database)).take(notification)


class _Delivery:
    """The handling of one notification, as its sender and under one config."""

    def __init__(self, turns: Turns, sender: Sender) -> None:
        self._turns = turns
        self._sender = sender
        self._caller = sender.caller
        self._config = sender.snapshot.config
        self._scope = sender.scope

    async def take(self, notification: Notification) -> list[UUID]:
        """Gives the turn of each firing alert, or raises once it has taken all that it can."""
        if count := notification.truncated_alerts:
            log.warning("Alertmanager left %d alerts out of a notification; raise its max_alerts", count)
        firing = notification.episodes("firing")
        if self._config.alerts.storm.cancel_resolved:
            resolved = [*notification.episodes("resolved")]
            await cancel_resolved_groups(self._turns, self._sender, [*firing], resolved)
            await self._cancel_waiting(resolved)
        found = await alert_slots.turns_of(*self._scope, list(firing))
        if self._config.alerts.group and notification.group_key:
            found = await GroupDelivery(self._turns, self._sender, notification).take(firing, found)
        elif new := [episode for episode in firing if episode not in found]:
            slots = await alert_slots.reserve(*self._scope, new, self._config.alerts.storm)
            if held := sum(due is not None for due in slots.values()):
                log.warning("The storm cap holds back %d of a notification's alerts", held)
            found |= await self._start_all(firing, slots)
        turn_ids = [found[episode] for episode in firing if episode in found]
        if refused := len(firing) - len(turn_ids):
            raise AlertStorm(
                f"{refused} of {len(firing)} alerts found no room under alerts.storm.max_waiting or"
                " limits.max_queued_turns; send them again",
                turn_ids=turn_ids,
            )
        return turn_ids

    async def _cancel_waiting(self, episodes: list[str]) -> None:
        if episodes and (waiting := await alert_slots.still_waiting(*self._scope, episodes)):
            for turn_id in (await alert_slots.turns_of(*self._scope, waiting)).values():
                with suppress(NotFound):
                    await self._turns.cancel(self._caller, turn_id)
            # Only now, or a crash in between would leave a turn that starts without a slot.
            await alert_slots.release(*self._scope, waiting)

    async def _start_all(self, alerts: Mapping[str, Alert], slots: Mapping[str, datetime | None]) -> dict[str, UUID]:
        started: dict[str, UUID] = {}
        pending = iter(slots.items())

        async def start_until_full() -> None:
            with suppress(Overloaded):
                for episode, due in pending:
                    started[episode] = await self._start(alerts[episode], due)

        workers = (start_until_full() for _ in range(min(len(slots), _STARTED_AT_ONCE)))
        for outcome in await asyncio.gather(*workers, return_exceptions=True):
            if outcome is not None:
                raise outcome
        return started

    async def _start(self, alert: Alert, due: datetime | None) -> UUID:
        new = await self._sender.turn_for(alert.issue(), alert.starts_at, due)
        # With no request digest, a copy whose annotations differ still finds this turn.
        return (await self._turns.start(self._caller, replace(new, idempotency_key=alert.episode))).state.turn.id
