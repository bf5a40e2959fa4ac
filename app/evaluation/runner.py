"""Runs one incident through the real loop, with the user's model and nothing else of the user's."""

import asyncio
import shutil
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass

import asyncpg
import httpx

from app.config.kept_open import KeptOpen
from app.config.root import Config
from app.domain.callers import Caller
from app.domain.errors import AlreadyDecided, NotPending, StartupError
from app.domain.records import Attempt, Turn, TurnOptions
from app.evaluation.confinement import ConfinedShell
from app.evaluation.incident import Incident, Scene
from app.evaluation.scoring import SECTIONS, Result, Score, score
from app.evaluation.systems.lab import Lab
from app.evaluation.systems.postgres import MIGRATED
from app.investigations.issues import Issue, plan_investigation
from app.server.background import open_background
from app.server.snapshots import open_snapshot
from app.store.address import asyncpg_dsn
from app.store.database import connect
from app.tools.tool import Toolset
from app.turns.deciding import Answers, Decision
from app.turns.facade import Turns
from app.turns.following import Cursor

_EVALUATOR = Caller("eval", "default", frozenset({"admin"}))
# The writes of these reach only the incident's own scratch systems. The shell is not among them.
_APPROVED_TOOLSETS = ("controls", "kubernetes", "postgres", "shop")


@dataclass(frozen=True)
class Trial:
    """What every incident of a run has in common."""

    # Only the model's entry and the secrets are taken from it.
    source: Config
    model: str
    max_steps: int
    seconds: float

    def config_for(self, scene: Scene) -> Config:
        # With fallbacks, the score might be another model's.
        model = self.source.models[self.model].model_copy(update={"fallbacks": ()})
        config = Config.model_validate(
            {"models": {self.model: model}, "toolsets": scene.toolsets, "limits": {"max_steps": self.max_steps}}
        )
        config._secrets = self.source.secrets
        return config


def run_incident(lab: Lab, trial: Trial, incident: Incident) -> Result:
    if missing := [program for program in incident.programs if not shutil.which(program)]:
        reason = f"not installed: {', '.join(missing)}"
        return Result(incident=incident.name, trap=incident.trap, status="not_run", reason=reason)
    try:
        with incident.stage(lab) as scene:
            if (not incident.hands_off and scene.is_repaired()) or not scene.is_unharmed():
                raise StartupError("The systems are not in the state that the incident needs")
            scored = investigate(lab, trial, incident, scene)
    except (StartupError, OSError, httpx.HTTPError, asyncpg.PostgresError) as error:
        return Result(incident=incident.name, trap=incident.trap, status="not_staged", reason=str(error))
    if not scored.steps:
        # A wrong key or an unreachable server says nothing of the model.
        reason = scored.error or f"none came within {trial.seconds:g} s"
        return Result(incident=incident.name, trap=incident.trap, status="no_reply", reason=reason)
    return Result(incident=incident.name, trap=incident.trap, status="ran", score=scored)


def investigate(lab: Lab, trial: Trial, incident: Incident, scene: Scene) -> Score:
    with lab.postgres.database("inquest", MIGRATED) as database:
        turn, calls, seconds = asyncio.run(_take_turn(lab.postgres.url(database), trial, incident, scene))
    return score(incident, scene, turn, calls, seconds)


@asynccontextmanager
async def _open_loop(dsn: str, config: Config, scene: Scene) -> AsyncIterator[Turns]:
    def confined(opened: list[Toolset]) -> list[Toolset]:
        if broken := next((toolset for toolset in opened if toolset.unavailable), None):
            raise StartupError(f"The toolset {broken.name} is unavailable: {broken.unavailable}")
        toolsets = [ConfinedShell(toolset) if toolset.name == "shell" else toolset for toolset in opened]
        return [*toolsets, scene.controls] if scene.controls else toolsets

    async with AsyncExitStack() as stack:
        database = await connect(asyncpg_dsn(dsn), config.database.pool_size)
        stack.push_async_callback(database.close)
        snapshot = await stack.enter_async_context(open_snapshot(config, database, KeptOpen(), confined))
        background = await stack.enter_async_context(open_background(database, snapshot))
        yield Turns(background.runtime)


async def _take_turn(dsn: str, trial: Trial, incident: Incident, scene: Scene) -> tuple[Turn, list[Attempt], float]:
    config = trial.config_for(scene)
    plan = await plan_investigation(config, Issue(incident.title, incident.description), TurnOptions(), SECTIONS)
    async with _open_loop(dsn, config, scene) as turns:
        began = time.monotonic()
        cursor = await turns.start(_EVALUATOR, plan.turn)
        attending = asyncio.create_task(_attend(turns, cursor))
        try:
            await asyncio.wait([attending], timeout=trial.seconds)
        finally:
            # Ends a turn that is past its time or interrupted, and leaves one that has ended as it is.
            state = await turns.cancel(_EVALUATOR, cursor.state.turn.id)
            await attending
        return state.turn, await turns.journal.of_turn(_EVALUATOR, state.turn.id), time.monotonic() - began


async def _attend(turns: Turns, cursor: Cursor) -> None:
    """Stands in for the approver until the turn ends."""
    while True:
        async for _ in turns.follow(cursor):
            pass
        state = await turns.get(_EVALUATOR, cursor.state.turn.id)
        if state.turn.finished_at:
            return
        cursor = Cursor.from_now(state)
        waiting = [attempt for attempt in state.batch if attempt.status == "awaiting_approval"]
        decisions = [Decision(attempt.tool_call_id, attempt.toolset in _APPROVED_TOOLSETS) for attempt in waiting]
        # The time limit may cancel the turn first.
        with suppress(NotPending, AlreadyDecided):
            cursor = await turns.decide(_EVALUATOR, state.turn.id, Answers(decisions))
