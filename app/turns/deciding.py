"""Applying people's decisions and clients' results to a paused turn: all of a request, or none of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID, uuid4

import orjson

from app.domain import events
from app.domain.approvers import GivenApproval, approvals_missing
from app.domain.callers import Caller
from app.domain.errors import AlreadyDecided, Forbidden, InvalidRequest, NotAsShown, NotPending
from app.domain.giving_way import giving_way
from app.domain.json_types import Json
from app.domain.records import Attempt, FollowUp
from app.store import attempts
from app.store.commit.parts import NewRememberedApproval
from app.tools.admission import Checked, Refusal
from app.tools.arguments import call_digest, holds_unstorable_text
from app.turns.editing import consider, require_standing
from app.turns.engine import results, transitions
from app.turns.engine.call_routing import CallRouter, remembered_digest
from app.turns.engine.commit import commit
from app.turns.engine.runtime import Runtime
from app.turns.engine.state import TurnState
from app.turns.following import Cursor
from app.turns.reading import visible_turn
from app.turns.worker.maintenance import expire_if_overdue

_MOST_FOLLOW_UPS = 100


@dataclass(frozen=True)
class Decision:
    tool_call_id: str
    approved: bool
    feedback: str | None = None
    arguments: Json | None = None
    remember: bool = False
    # The id of the plan that the approver saw.
    plan_id: str | None = None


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
    # Only other deciders can change a paused turn, so a retry means that one of them has got through.
    while True:
        state = await visible_turn(runtime, caller, turn_id)
        _authorise(caller, state, answers)
        if transitions.is_overdue(state):
            await expire_if_overdue(runtime, turn_id)
            continue
        before = state.turn.last_event_id
        with runtime.snapshot.in_use() as snapshot:
            await _Deciding(runtime, await CallRouter.for_turn(runtime, snapshot, state), caller, state).apply(answers)
        if not state.changed:
            return Cursor.from_now(state)
        if await commit(runtime, state):
            return Cursor(state, after=before)


def _authorise(caller: Caller, state: TurnState, answers: Answers) -> None:
    if answers.decisions:
        caller.require("approve", "Deciding a call")
    if answers.results:
        caller.require_own(state.turn.requested_by, "Posting results to this turn")


class _Deciding:
    """Applies one request's answers to the state in memory, which is dropped if any of them is refused."""

    def __init__(self, runtime: Runtime, router: CallRouter, caller: Caller, state: TurnState) -> None:
        self._runtime = runtime
        self._router = router
        self._snapshot = router.snapshot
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
        async for decision in giving_way(answers.decisions):
            await self._decide(known.get(decision.tool_call_id), decision)
        async for result in giving_way(answers.results):
            await self._take_result(known.get(result.tool_call_id), result)
        if answers.ask and not named and state.turn.status != "paused":
            raise NotPending(f"The turn is {state.turn.status}, so nothing waits that `ask` could follow")
        if answers.ask and (state.changed or not named):
            self._add_follow_up(answers.ask, comes_with_an_answer=state.changed)
        elif not state.changed:
            return
        if transitions.pending_approvals(state.batch) or transitions.pending_client_calls(state.batch):
            state.emit_again(transitions.what_waits(state))
        else:
            transitions.enqueue(state)

    def _add_follow_up(self, ask: str, *, comes_with_an_answer: bool) -> None:
        if not comes_with_an_answer:
            self._caller.require("ask", "Adding a question without a decision")
        progress = self._state.turn.progress
        if len(progress.follow_ups) >= _MOST_FOLLOW_UPS:
            raise InvalidRequest(f"ask: {_MOST_FOLLOW_UPS} questions already wait for this pause to end")
        progress.follow_ups += (FollowUp(ask=self._snapshot.redactor.hide(ask), by=self._caller.name),)

    async def _decide(self, attempt: Attempt | None, decision: Decision) -> None:
        if attempt and decision.approved:
            self._refuse_self_approval(attempt)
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
        await require_standing(self._router, self._caller, attempt)
        if not decision.approved:
            self._conclude(attempt, decision)
        elif not _is_edit(attempt, decision) or await self._edit(attempt, decision):
            self._approve(attempt, decision)

    def _refuse_self_approval(self, attempt: Attempt) -> None:
        """The requester may be the second person for arguments that someone else wrote."""
        is_own = self._caller.name in self._state.turn.askers and attempt.edited_by is None
        if is_own and not self._snapshot.config.approvals.allow_self_approval:
            raise Forbidden("A second person must approve the calls of your own turn, or one that you steered")

    async def _edit(self, attempt: Attempt, decision: Decision) -> bool:
        """False if the call was refused instead, because its target had moved."""
        edit = await consider(self._router, attempt, decision.arguments)
        if decision.plan_id is None:
            # The approver saw only the earlier plan, and the new one must not quietly take in what has moved since.
            call = await self._router.recheck(attempt)
            earlier = await self._router.plan_again(attempt, call) if isinstance(call, Checked) else call
            if isinstance(earlier, Refusal):
                self._sign(attempt)
                self._router.refuse(attempt, earlier)
                return False
        edit.apply_to(attempt, self._caller.name)
        await require_standing(self._router, self._caller, attempt)
        self._state.touch(attempt)
        return True

    def _approve(self, attempt: Attempt, decision: Decision) -> None:
        _require_as_shown(attempt, decision)
        if self._router.drop_withdrawn_approvals(attempt):
            self._state.touch(attempt)
        caller, before = self._caller, attempt.approvals
        if all(approval.by != caller.name for approval in before):
            given = GivenApproval(
                by=caller.name,
                at=transitions.now(),
                groups=tuple(sorted(caller.groups)),
                by_key=caller.by_key,
                via=caller.via,
            )
            attempt.approvals = [*before, given]
        if self._router.is_approved(attempt):
            self._conclude(attempt, decision)
        elif not approvals_missing(attempt.quorums, attempt.approvals):
            # It is the editor's, which may count among several but is never enough alone.
            attempt.approvals = before
        if attempt.approved is None and (attempt.approvals != before or attempt.id in self._state.touched):
            self._keep_feedback(attempt, decision)
            self._state.touch(attempt)

    def _conclude(self, attempt: Attempt, decision: Decision) -> None:
        """Records the denial, or the approval that completes those needed."""
        state, name, moment = self._state, self._caller.name, self._sign(attempt)
        attempt.approved = decision.approved
        self._keep_feedback(attempt, decision)
        state.emit(events.CallDecided(attempt.tool_call_id, decision.approved, name, attempt.feedback))
        if not decision.approved:
            transitions.finish(state, attempt, "denied", results.DENIED, "denied")
            return
        attempt.status = "approved"
        state.touch(attempt)
        if decision.remember:
            digest = remembered_digest(attempt)
            state.add(
                NewRememberedApproval(
                    uuid4(),
                    attempt.tool_name,
                    attempt.arguments,
                    digest,
                    name,
                    moment,
                    attempt.requested_by,
                    self._caller.by_key,
                    self._caller.via,
                )
            )

    def _sign(self, attempt: Attempt) -> datetime:
        attempt.decided_by, attempt.decided_via = self._caller.name, self._caller.via
        attempt.decided_at = transitions.now()
        return attempt.decided_at

    def _keep_feedback(self, attempt: Attempt, decision: Decision) -> None:
        if decision.feedback:
            attempt.feedback = "\n".join(
                filter(None, [attempt.feedback, self._snapshot.redactor.hide(decision.feedback)])
            )

    async def _take_result(self, attempt: Attempt | None, given: ClientResult) -> None:
        result = given.result if isinstance(given.result, str) else orjson.dumps(given.result).decode()
        result = await self._snapshot.redactor.long_result(result)
        if attempt and attempt.status == "awaiting_client":
            transitions.finish(self._state, attempt, "succeeded", result)
        elif not (attempt and attempt.for_client and attempt.status == "succeeded"):
            raise _not_pending(given.tool_call_id, attempt, "result")
        elif attempt.result != result:
            raise AlreadyDecided(
                f"{attempt.tool_call_id} already has another result", tool_call_id=attempt.tool_call_id
            )


def _is_edit(attempt: Attempt, decision: Decision) -> bool:
    """Naming another plan for the same arguments counts too: it asks for the plan that a preview has just shown."""
    if _means_these_arguments(attempt, decision):
        return bool(attempt.plan and decision.plan_id not in (None, attempt.plan.id))
    return decision.arguments is not None


def _repeats(attempt: Attempt, decision: Decision) -> bool:
    if not (attempt.approved and decision.approved):
        return attempt.approved == decision.approved
    return _means_these_arguments(attempt, decision)


def _means_these_arguments(attempt: Attempt, decision: Decision) -> bool:
    """A decision that names no arguments is about the model's."""
    return _same(attempt.proposed_arguments if decision.arguments is None else decision.arguments, attempt.arguments)


def _require_as_shown(attempt: Attempt, decision: Decision) -> None:
    """An approval that crosses someone's edit must not count for arguments or a plan that its sender never saw."""
    if not _means_these_arguments(attempt, decision):
        advice = "Look at it again, and send the `arguments` that you approve"
        raise NotAsShown(
            f"{attempt.edited_by} has edited {attempt.tool_call_id}. {advice}", tool_call_id=attempt.tool_call_id
        )
    if decision.plan_id is not None and decision.plan_id != (attempt.plan and attempt.plan.id):
        raise NotAsShown(
            f"The plan of {attempt.tool_call_id} is not the one that `plan_id` names. Look at it again",
            tool_call_id=attempt.tool_call_id,
        )


def _same(given: Json | None, stored: Json | None) -> bool:
    return not holds_unstorable_text(given) and call_digest("", given) == call_digest("", stored)


def _not_pending(tool_call_id: str, attempt: Attempt | None, awaited: str) -> NotPending:
    why = f"it is {attempt.status}" if attempt else "this turn has no such call"
    return NotPending(f"{tool_call_id} awaits no {awaited}: {why}", tool_call_id=tool_call_id)
