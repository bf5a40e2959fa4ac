"""Applying people's decisions and clients' results to a paused turn: all of a request, or none of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from uuid import UUID, uuid4

import orjson

from app.domain import events
from app.domain.callers import Caller
from app.domain.errors import AlreadyDecided, Forbidden, InvalidRequest, NotPending
from app.domain.json_types import Json
from app.domain.records import Attempt
from app.store import attempts
from app.store.commit.parts import NewRememberedApproval
from app.tools.admission import Refusal
from app.tools.arguments import call_digest, holds_unstorable_text
from app.turns.engine import results, transitions
from app.turns.engine.call_routing import CallRouter, remembered_digest
from app.turns.engine.commit import commit
from app.turns.engine.runtime import Runtime
from app.turns.engine.snapshot import Snapshot
from app.turns.engine.state import TurnState
from app.turns.following import Cursor
from app.turns.reading import visible_turn
from app.turns.worker.maintenance import expire_if_overdue


@dataclass(frozen=True)
class Decision:
    tool_call_id: str
    approved: bool
    feedback: str | None = None
    arguments: Json | None = None
    remember: bool = False


@dataclass(frozen=True)
class ClientResult:
    tool_call_id: str
    result: object


@dataclass(frozen=True)
class Answers:
    decisions: Sequence[Decision] = ()
    results: Sequence[ClientResult] = ()
    ask: str | None = None


async def decide(runtime: Runtime, caller: Caller, turn_id: UUID, answers: Answers) -> Cursor:
    # Only other deciders can change a paused turn, and each at most once per call, so the retries end.
    while True:
        state = await visible_turn(runtime, caller, turn_id)
        _authorise(runtime, caller, state, answers)
        if transitions.is_overdue(state):
            await expire_if_overdue(runtime, turn_id)
            continue
        before = state.turn.last_event_id
        with runtime.snapshot.in_use() as snapshot:
            await _Deciding(runtime, snapshot, caller, state).apply(answers)
        if not state.changed:
            return Cursor.from_now(state)
        if await commit(runtime, state):
            return Cursor(state, after=before)


def _authorise(runtime: Runtime, caller: Caller, state: TurnState, answers: Answers) -> None:
    requested_by = state.turn.requested_by
    if answers.decisions:
        caller.require("approve", "Deciding a call")
    if answers.results:
        caller.require_own(requested_by, "Posting results to this turn")
    approves_own = caller.name == requested_by and any(decision.approved for decision in answers.decisions)
    if approves_own and not runtime.snapshot.config.approvals.allow_self_approval:
        raise Forbidden("A second person must approve the calls of your own turn")


class _Deciding:
    """Changes only the state in memory, which is dropped if any part of the request is refused."""

    def __init__(self, runtime: Runtime, snapshot: Snapshot, caller: Caller, state: TurnState) -> None:
        self._runtime = runtime
        self._snapshot = snapshot
        self._caller = caller
        self._state = state

    async def apply(self, answers: Answers) -> None:
        state = self._state
        named = [*(d.tool_call_id for d in answers.decisions), *(r.tool_call_id for r in answers.results)]
        known = {attempt.tool_call_id: attempt for attempt in state.batch}
        if earlier := [call_id for call_id in named if call_id not in known]:
            found = await attempts.of_turn(self._runtime.database, state.turn.id, earlier)
            # These were read later than the turn, and a call of a pause that has begun since must not be decided.
            known |= {attempt.tool_call_id: attempt for attempt in found if attempt.finished_at}
        for decision in answers.decisions:
            await self._decide(known.get(decision.tool_call_id), decision)
        for result in answers.results:
            self._take_result(known.get(result.tool_call_id), result)
        if answers.ask and not named and state.turn.status != "paused":
            raise NotPending(f"The turn is {state.turn.status}, so nothing waits that `ask` could follow")
        if answers.ask and (state.changed or not named):
            state.turn.progress.follow_ups += (self._snapshot.redactor.hide(answers.ask),)
        elif not state.changed:
            return
        if transitions.pending_approvals(state.batch) or transitions.pending_client_calls(state.batch):
            transitions.announce_pending(state)
        else:
            transitions.enqueue(state)

    async def _decide(self, attempt: Attempt | None, decision: Decision) -> None:
        if attempt and attempt.approved is not None:
            if not _repeats(attempt, decision):
                verdict = "approved" if attempt.approved else "denied"
                raise AlreadyDecided(
                    f"{attempt.decided_by} has already {verdict} {attempt.tool_call_id}, and this decision differs",
                    tool_call_id=attempt.tool_call_id,
                )
            return
        if attempt is None or attempt.status != "awaiting_approval":
            raise _not_pending(decision.tool_call_id, attempt, "approval")
        if decision.approved and decision.arguments is not None:
            await self._edit(attempt, decision.arguments)
        state = self._state
        attempt.approved, attempt.decided_by, attempt.decided_at = (
            decision.approved,
            self._caller.name,
            transitions.now(),
        )
        attempt.feedback = decision.feedback and self._snapshot.redactor.hide(decision.feedback)
        state.emit(
            events.CallDecided(attempt.tool_call_id, decision.approved, self._caller.name, attempt.feedback or None)
        )
        if not decision.approved:
            transitions.finish(state, attempt, "denied", results.DENIED, "denied")
            return
        attempt.status = "approved"
        state.touch(attempt)
        if decision.remember:
            digest = remembered_digest(attempt)
            state.add(
                NewRememberedApproval(
                    uuid4(), attempt.tool_name, attempt.arguments, digest, self._caller.name, transitions.now()
                )
            )

    async def _edit(self, attempt: Attempt, arguments: Json) -> None:
        router = await CallRouter.for_turn(self._runtime, self._snapshot, self._state)
        answer = await router.admission.check(attempt.tool_name, arguments)
        if isinstance(answer, Refusal):
            raise InvalidRequest(
                f"The arguments for {attempt.tool_call_id} are refused: {self._snapshot.redactor.hide(answer.message)}",
                tool_call_id=attempt.tool_call_id,
                error_code=answer.code,
            )
        attempt.arguments, attempt.effect = arguments, answer.preview.effect
        if answer.entry.tool.instance_of:
            attempt.toolset, attempt.fingerprint = answer.entry.tool.toolset, answer.entry.tool.fingerprint
        attempt.description = self._snapshot.for_approver(answer.preview.description)

    def _take_result(self, attempt: Attempt | None, given: ClientResult) -> None:
        result = given.result if isinstance(given.result, str) else orjson.dumps(given.result).decode()
        result = self._snapshot.redactor.result(result)
        if attempt and attempt.status == "awaiting_client":
            transitions.finish(self._state, attempt, "succeeded", result)
        elif not (attempt and attempt.for_client and attempt.status == "succeeded"):
            raise _not_pending(given.tool_call_id, attempt, "result")
        elif attempt.result != result:
            raise AlreadyDecided(
                f"{attempt.tool_call_id} already has another result", tool_call_id=attempt.tool_call_id
            )


def _repeats(attempt: Attempt, decision: Decision) -> bool:
    if not (attempt.approved and decision.approved):
        return attempt.approved == decision.approved
    meant = attempt.proposed_arguments if decision.arguments is None else decision.arguments
    return not holds_unstorable_text(meant) and call_digest("", meant) == call_digest("", attempt.arguments)


def _not_pending(tool_call_id: str, attempt: Attempt | None, awaited: str) -> NotPending:
    why = f"it is {attempt.status}" if attempt else "this turn has no such call"
    return NotPending(f"{tool_call_id} awaits no {awaited}: {why}", tool_call_id=tool_call_id)
