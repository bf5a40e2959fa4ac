"""Reports what turns and calls do to the logs, metrics and traces."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from functools import partial
from typing import assert_never
from uuid import UUID

from app.config.models import ModelConfig
from app.domain import events
from app.domain.records import Attempt, Turn
from app.llm.model import ModelError, Reply, Usage
from app.telemetry import logs, metrics, tracing
from app.telemetry.traceparent import TraceParent
from app.turns.engine import spans
from app.turns.engine.execution import Execution
from app.turns.engine.state import TurnState

log = logging.getLogger(__name__)

_Observed = events.TurnStarted | events.CallDecided | events.CallFinished | events.Resting
_running: ContextVar[Turn] = ContextVar("running_turn")


def traceparent_for(header: str | None) -> str | None:
    """What a new turn stores: its caller's trace, or else a new one if tracing is on."""
    parent = TraceParent.parse(header)
    if parent and parent.span_id:
        return str(parent)
    return str(tracing.tracer.new_trace()) if tracing.tracer else None


def trace_id(turn: Turn) -> str | None:
    parent = TraceParent.parse(turn.options.traceparent)
    return f"{parent.trace_id:032x}" if parent else None


@contextmanager
def turn_run(turn: Turn) -> Iterator[None]:
    """Marks the logs and spans of a block as belonging to this turn."""
    token = _running.set(turn)
    try:
        with logs.about(**_subject(turn)):
            yield
    finally:
        _running.reset(token)


@contextmanager
def model_call(config: ModelConfig, turn: Turn) -> Iterator[Callable[[Reply], None]]:
    replies: list[Reply] = []
    began, error = datetime.now(UTC), None
    try:
        yield replies.append
    except BaseException as cause:
        error = (
            cause.code if isinstance(cause, ModelError) else "internal" if isinstance(cause, Exception) else "cancelled"
        )
        raise
    finally:
        ended, reply = datetime.now(UTC), replies[0] if replies else None
        model = reply.model if reply else turn.options.model
        metrics.MODEL_CALLS.labels(model, error or "ok").inc()
        metrics.MODEL_SECONDS.labels(model).observe(_seconds(began, ended))
        if reply:
            spent(model, reply.usage)
        spans.of_model_call(turn, config, (began, ended), reply, error)


def spent(model: str, usage: Usage) -> None:
    """Counted when it is spent, whether or not the reply is ever committed."""
    tokens = {"prompt": usage.prompt_tokens, "completion": usage.completion_tokens, "cached": usage.cached_tokens}
    for kind, count in tokens.items():
        metrics.TOKENS.labels(model, kind).inc(max(count, 0))
    if usage.cost is not None:
        metrics.COST.labels(model).inc(max(usage.cost, 0))


@contextmanager
def tool_call(attempt: Attempt) -> Iterator[Callable[[Execution], None]]:
    """Only within `turn_run`."""
    executions: list[Execution] = []
    began = datetime.now(UTC)
    try:
        with logs.about(attempt_id=attempt.id):
            yield executions.append
    finally:
        spans.of_tool_call(_running.get(), attempt, (began, datetime.now(UTC)), executions[0] if executions else None)


def took_over(turn_id: UUID) -> None:
    with logs.about(turn_id=turn_id):
        log.warning("Took over a turn whose worker went silent")
    metrics.TAKEOVERS.inc()


def observation(state: TurnState) -> Callable[[], None]:
    """What to call once the pending change has applied, so that a change that loses a race counts for nothing."""
    attempts = {attempt.tool_call_id: attempt for attempt in state.touched.values()}
    return partial(_observe, state.turn, [event for event in state.events if isinstance(event, _Observed)], attempts)


def _observe(turn: Turn, observed: list[_Observed], attempts: dict[str, Attempt]) -> None:
    for event in observed:
        with logs.about(**_subject(turn)):
            match event:
                case events.TurnStarted():
                    metrics.TURNS_STARTED.inc()
                    log.debug("The turn has started")
                case events.ApprovalRequired():
                    log.info("The turn has paused")
                case events.CallDecided():
                    _call_decided(turn, attempts[event.tool_call_id])
                case events.CallFinished():
                    _call_ended(turn, attempts[event.tool_call_id])
                case events.AnswerEnd() | events.TurnCancelled() | events.TurnFailed():
                    _turn_ended(turn)
                case _:
                    assert_never(event)


def _turn_ended(turn: Turn) -> None:
    code = turn.error.code if turn.error else ""
    metrics.TURNS_FINISHED.labels(turn.status, code).inc()
    metrics.TURN_SECONDS.observe(_seconds(turn.created_at, turn.finished_at))
    spans.of_turn(turn)
    if code:
        log.warning("The turn has failed: %s", code)
    else:
        log.info("The turn is %s", turn.status)


def _call_decided(turn: Turn, attempt: Attempt) -> None:
    outcome = "approved" if attempt.approved else "denied"
    log.info("%s %s the call %s to %s", attempt.decided_by, outcome, attempt.tool_call_id, _tool_label(attempt))
    # A remembered answer keeps nobody waiting.
    if attempt.expires_at:
        _wait_ended(turn, attempt, attempt.decided_at, outcome)


def _call_ended(turn: Turn, attempt: Attempt) -> None:
    tool = _tool_label(attempt)
    metrics.TOOL_CALLS.labels(tool, attempt.status).inc()
    if attempt.duration_ms is not None:
        metrics.TOOL_SECONDS.labels(tool).observe(attempt.duration_ms / 1_000)
    if attempt.status == "expired" and attempt.approved is None and not attempt.for_client:
        _wait_ended(turn, attempt, attempt.finished_at, "expired")
    if attempt.status == "outcome_unknown":
        metrics.UNKNOWN_OUTCOMES.inc()
        log.warning("The outcome of the call %s to %s is unknown", attempt.tool_call_id, tool)
    else:
        log.debug("The call %s to %s ended as %s", attempt.tool_call_id, tool, attempt.status)


def _wait_ended(turn: Turn, attempt: Attempt, ended: datetime | None, outcome: str) -> None:
    metrics.APPROVAL_SECONDS.labels(outcome).observe(_seconds(attempt.created_at, ended))
    spans.of_approval(turn, attempt, (attempt.created_at, ended or attempt.created_at), outcome)


def _tool_label(attempt: Attempt) -> str:
    """The tool's name for metrics. Names that a model or a client made up share one label, to bound the series."""
    return "(client)" if attempt.for_client else attempt.tool_name if attempt.toolset else "(unknown)"


def _subject(turn: Turn) -> dict[str, object]:
    return {"turn_id": turn.id, "conversation_id": turn.conversation_id, "trace_id": trace_id(turn)}


def _seconds(start: datetime, end: datetime | None) -> float:
    """The time between the two, and never less than zero, as two replicas' clocks may disagree."""
    return max(((end or start) - start).total_seconds(), 0)
