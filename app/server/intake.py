"""Opens what starts turns without a person's request."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from fastapi import FastAPI

from app.intake.alerts import AlertIntake
from app.intake.inbound_hooks import HookIntake
from app.intake.schedules.declared import declare
from app.intake.schedules.keeping import Schedules
from app.intake.schedules.scheduler import LOOK_SECONDS, Scheduler
from app.intake.slack.deliveries import SlackIntake
from app.intake.slack.socket_mode import SocketKeeper
from app.server.background import Background
from app.store.faults import DatabaseUnavailable


@asynccontextmanager
async def open_intake(app: FastAPI, background: Background) -> AsyncIterator[None]:
    turns, database = app.state.turns, background.runtime.database
    app.state.alert_intake = AlertIntake(turns, database)
    app.state.hook_intake = HookIntake(turns, database)
    app.state.schedules = Schedules(turns, database)
    app.state.slack_intake = slack = SlackIntake(turns, database, background.runtime.hub.on_job)
    if background.role != "worker":
        background.keep_running(SocketKeeper(turns, slack).keep())
    with suppress(DatabaseUnavailable):
        await declare(database, background.runtime.snapshot)
    scheduler = Scheduler(turns, database)
    background.repeat(LOOK_SECONDS, scheduler.start_due)
    try:
        yield
    finally:
        scheduler.stop()
