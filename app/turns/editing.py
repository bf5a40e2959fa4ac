"""Lets an approver replace a pending call's arguments, or see first what other arguments would do."""

from dataclasses import dataclass

from app.domain.approvers import may_decide
from app.domain.callers import Caller
from app.domain.errors import Forbidden, InvalidRequest, NotPending
from app.domain.json_types import Json
from app.domain.records import Attempt
from app.tools.admission import Checked, Refusal
from app.tools.tool import Planned
from app.turns.engine import results
from app.turns.engine.call_routing import CallRouter
from app.turns.engine.runtime import Runtime
from app.turns.reading import visible_turn
from app.turns.views import EditPreview


@dataclass(frozen=True)
class Edit:
    """Arguments that have been admitted and planned."""

    call: Checked
    planned: Planned
    description: str

    def apply_to(self, attempt: Attempt, editor: str) -> None:
        tool, planned = self.call.entry.tool, self.planned
        attempt.arguments, attempt.description = self.call.arguments, self.description
        attempt.effect, attempt.toolset, attempt.fingerprint = self.call.preview.effect, tool.toolset, tool.fingerprint
        attempt.idempotent, attempt.credential_owner = tool.idempotent, tool.credential_owner
        attempt.plan, attempt.covers, attempt.inverse = planned.shown, planned.covers, planned.inverse
        attempt.runner, attempt.quorums = tool.runner, self.call.quorums
        attempt.edited_by, attempt.approvals = editor, ()


async def consider(router: CallRouter, attempt: Attempt, arguments: Json | None) -> Edit:
    """With no arguments, it plans the call as it stands. It changes nothing, and raises `InvalidRequest` to refuse."""
    call = await router.admission.check(attempt.tool_name, attempt.arguments if arguments is None else arguments)
    if isinstance(call, Checked) and attempt.credential_owner and call.entry.tool.fingerprint != attempt.fingerprint:
        # An edit of the arguments must not carry an approval over to what its owner has put in the tool's place.
        call = Refusal("tool_not_allowed", results.REDEFINED)
    planned = (
        call if isinstance(call, Refusal) else await router.plan(attempt.model_copy(update={"covers": None}), call)
    )
    if isinstance(planned, Refusal):
        raise InvalidRequest(
            f"The arguments for {attempt.tool_call_id} are refused: {router.snapshot.redactor.result(planned.message)}",
            tool_call_id=attempt.tool_call_id,
            error_code=planned.code,
        )
    assert isinstance(call, Checked)
    return Edit(call, planned, router.snapshot.for_approver(call.preview.description))


async def require_standing(router: CallRouter, caller: Caller, attempt: Attempt) -> None:
    """Refuses a caller who is in none of the groups that may decide the call, by the rules as they are now."""
    if (entry := router.admission.entry_for(attempt.tool_name, attempt.arguments)) and attempt.effect:
        by_rules = await router.admission.quorums(entry.tool, attempt.effect, attempt.arguments or {})
        attempt.quorums = [*by_rules, *(quorum for quorum in attempt.quorums if quorum.is_toolsets)]
    if not may_decide(attempt.quorums, caller.groups):
        groups = sorted({group for quorum in attempt.quorums for group in quorum.groups})
        raise Forbidden(f"Only a member of {' or '.join(groups)} may decide {attempt.tool_call_id}")


async def preview_edit(runtime: Runtime, caller: Caller, attempt: Attempt, arguments: Json | None) -> EditPreview:
    caller.require("approve", "Planning an edit")
    if attempt.status != "awaiting_approval":
        raise NotPending(f"Only a call that awaits approval can be edited, and this one is {attempt.status}")
    state = await visible_turn(runtime, caller, attempt.turn_id)
    with runtime.snapshot.in_use() as snapshot:
        router = await CallRouter.for_turn(runtime, snapshot, state)
        await require_standing(router, caller, attempt)
        edit = await consider(router, attempt, arguments)
    return EditPreview(description=edit.description, plan=edit.planned.shown)
