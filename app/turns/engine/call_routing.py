"""Whether a call may run. The router's methods stand in the order in which a call meets them.

1. `check`: the tool exists, the arguments fit, no list or rule forbids it, and the model is not going in circles.
2. `plan`: a write says what it would change.
3. `route`: it is skipped, refused, left waiting for people, or free to run.
4. `clear_to_start`: all that once more, since the config and the target may have moved while it waited.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import orjson

from app.artifacts.texts import ConversationTexts
from app.domain.approvers import approvals_missing
from app.domain.callers import Role
from app.domain.giving_way import giving_way
from app.domain.records import Attempt, AttemptStatus
from app.llm.context.tokens import prompt_room
from app.llm.model import ProposedCall
from app.store import conversations
from app.store.database import patiently
from app.tools.admission import Admission, Checked, Refusal, Verdict
from app.tools.arguments import call_digest
from app.tools.catalogue import Catalogue, Entries, with_client_tools
from app.tools.listing import Listing, list_tools
from app.tools.planning import moved, plan_write
from app.tools.policy import ToolLists
from app.tools.tool import Call, Offline, Plan, PlanFailed, Planned, Preview
from app.turns.engine import results, transitions
from app.turns.engine.read_result_tool import READ_RESULT
from app.turns.engine.runtime import Runtime
from app.turns.engine.snapshot import Snapshot
from app.turns.engine.state import TurnState
from app.turns.engine.wait_tool import is_wait

_IDENTICAL_CALLS = 2


@dataclass(frozen=True)
class Cleared:
    """A call that may start now."""

    call: Checked
    plan: Plan | None = None
    rejoins: bool = False


class CallRouter:
    """Applies one snapshot's tools and policy to one turn's calls."""

    def __init__(self, runtime: Runtime, snapshot: Snapshot, catalogue: Catalogue, state: TurnState) -> None:
        self.snapshot = snapshot
        self.catalogue = catalogue
        self._database = runtime.database
        self._state = state
        self._latest: tuple[Entries, bool, Listing] | None = None
        # By call id: those that passed `check` under this snapshot, and so need not be previewed again.
        self._passed: dict[str, Checked] = {}

    @classmethod
    async def for_turn(cls, runtime: Runtime, snapshot: Snapshot, state: TurnState) -> "CallRouter":
        catalogue = await snapshot.toolsets.for_turn(state.turn.tenant, state.turn.requested_by)
        return cls(runtime, snapshot, catalogue, state)

    @property
    def admission(self) -> Admission:
        return self.listing.admission

    @property
    def listing(self) -> Listing:
        """The turn's policy and tools as they are now. It is built again when a toolset's list changes."""
        progress = self._state.turn.progress
        served, has_more = self.catalogue.current(), progress.result_was_cut or progress.has_text_files
        if self._latest is None or self._latest[0] is not served or self._latest[1] != has_more:
            self._latest = served, has_more, self._list(self._build_admission(served, has_more))
        return self._latest[2]

    # 1. Checking

    async def check(self, calls: Sequence[ProposedCall]) -> list[Checked | Refusal]:
        """Changes no state, so that a step that is cut short here leaves nothing behind."""
        admission, answers = self.admission, []
        unknown_calls = self._state.turn.progress.unknown_calls
        async for call in giving_way(calls):
            answers.append(
                await admission.check(call.name, call.arguments, truncated=call.truncated, unknown_calls=unknown_calls)
            )
            unknown_calls += call.name not in admission.entries
        self._passed.clear()
        return answers

    def take(self, attempt: Attempt, answer: Checked | Refusal, remembered: dict[str, str]) -> None:
        """Applies the check's answer to a new attempt. A read is routed at once, and a write once it is planned."""
        progress = self._state.turn.progress
        if isinstance(answer, Refusal):
            progress.unknown_calls += answer.code == "tool_not_found"
            return self.refuse(attempt, answer)
        digest = call_digest(attempt.tool_name, attempt.arguments)
        progress.repeats[digest] = progress.repeats.get(digest, 0) + 1
        if is_wait(attempt):
            progress.repeats = {}
        elif progress.repeats[digest] > _IDENTICAL_CALLS:
            return self.refuse(attempt, Refusal("repeated_call", results.REPEATED))
        self._passed[attempt.tool_call_id] = answer
        if attempt.effect == "read":
            self.route(attempt, answer, remembered)
        return None

    async def recheck(self, attempt: Attempt) -> Checked | Refusal:
        """The config or a server's tools may have changed since the call was proposed."""
        admission = self.admission
        entry = admission.entry_for(attempt.tool_name, attempt.arguments)
        if (passed := self._passed.get(attempt.tool_call_id)) and passed.entry is entry:
            return passed
        redefined = Refusal("tool_not_allowed", results.REDEFINED, "definition_changed")
        if entry and entry.tool.fingerprint != attempt.fingerprint:
            return redefined
        answer = await admission.check(attempt.tool_name, attempt.arguments)
        if isinstance(answer, Checked) and answer.preview.effect != attempt.effect:
            return replace(redefined, policy_source="effect_changed")
        return answer

    # 2. Planning

    async def plan(self, attempt: Attempt, call: Checked) -> Planned | Refusal:
        """Only reads the target, and changes no state."""
        if call.preview.effect == "read" or call.entry.toolset is None:
            return Planned()
        try:
            planned = await plan_write(
                call.entry.toolset, self.call_for(attempt, Cleared(call)), self.snapshot.redactor
            )
        except PlanFailed as error:
            if isinstance(error, Offline) and attempt.covers is not None:
                return Refusal("tool_failed", str(error))
            return Refusal("plan_failed", results.plan_failed(str(error)))
        if undo := attempt.undoes and self._state.turn.options.undo:
            elsewhere = [name for name, digest in undo.call.covers.items() if planned.covers.get(name) != digest]
            if elsewhere or attempt.toolset != undo.toolset:
                return Refusal("plan_failed", results.undo_elsewhere(elsewhere or ["the toolset"]))
        return planned

    async def plan_and_route(self, attempt: Attempt, remembered: dict[str, str]) -> None:
        call = await self.recheck(attempt)
        if isinstance(call, Refusal):
            return self.refuse(attempt, call)
        planned = await self.plan(attempt, call)
        if isinstance(planned, Refusal):
            return self.refuse(attempt, planned)
        attempt.plan, attempt.covers, attempt.inverse = planned.shown, planned.covers, planned.inverse
        self.route(attempt, call, remembered)
        return None

    # 3. Routing

    def route(self, attempt: Attempt, call: Checked, remembered: dict[str, str]) -> bool:
        """Whether the server may run the call now. If not, the attempt is left waiting or finished."""
        state, options = self._state, self._state.turn.options
        verdict = self._verdict(attempt, call, remembered)
        if verdict.action == "ask" and not attempt.executions:
            self.drop_withdrawn_approvals(attempt)
        asks = verdict.action == "ask" and not self.is_approved(attempt)
        state.touch(attempt)
        if verdict.action == "skip":
            transitions.finish(state, attempt, "skipped", results.skipped(attempt.plan))
        elif asks and attempt.executions and attempt.effect != "read":
            transitions.give_up(state, attempt, "Its worker stopped, and the policy now asks before a repeat.")
        elif options.approval_mode == "unattended" and (asks or (attempt.for_client and not options.client_attends)):
            self.refuse(attempt, Refusal("tool_not_allowed", results.UNATTENDED, "request.approval_mode"))
        elif asks:
            transitions.ask(state, attempt, self.snapshot.for_approver(call.preview.description), verdict.reason)
        elif attempt.for_client and attempt.tool_name in options.fixed_results:
            transitions.finish(state, attempt, "succeeded", options.fixed_results[attempt.tool_name])
        else:
            attempt.status = attempt.status if attempt.status == "running" else "approved"
            return not attempt.for_client
        return False

    def is_approved(self, attempt: Attempt) -> bool:
        """Whether its approvals meet its quorums and, if a second person is needed, are not just its author's."""
        if approvals_missing(attempt.quorums, attempt.approvals):
            return False
        authors = {attempt.edited_by} if attempt.edited_by else self._state.turn.askers
        return self.snapshot.config.approvals.allow_self_approval or any(a.by not in authors for a in attempt.approvals)

    def drop_withdrawn_approvals(self, attempt: Attempt) -> bool:
        """Takes out those whose key may no longer approve. True if there were any."""
        given = attempt.approvals
        standing = [
            approval for approval in given if self._still_has("approve", approval.by, approval.by_key, approval.via)
        ]
        if has_dropped := len(standing) < len(given):
            attempt.approvals = standing
        return has_dropped

    async def remembered(self) -> dict[str, str]:
        """Who approved each remembered call. Read anew each time, so that a revocation holds at once."""
        if not self._state.has_remembered:
            return {}
        turn, own_count = self._state.turn, self.snapshot.config.approvals.allow_self_approval
        found = await patiently(lambda: conversations.remembered_deciders(self._database, turn.conversation_id))
        return {
            digest: decider
            for digest, decider, by_key, via in found
            if (own_count or decider not in turn.askers) and self._still_has("approve", decider, by_key, via)
        }

    def _verdict(self, attempt: Attempt, call: Checked, remembered: dict[str, str]) -> Verdict:
        """Also notes on the attempt why it needs approval or needs none, and whose."""
        decider = remembered.get(remembered_digest(attempt)) if remembered else None
        verdict = self.admission.verdict(call, remembered_by=decider)
        if attempt.undoes:
            verdict = Verdict("ask", "An undo always asks.")
        elif verdict.action == "run" and call.entry.toolset and not self._requester_has("ask"):
            verdict = Verdict("ask", "The key that started this turn has been withdrawn.")
        if verdict.action == "ask":
            attempt.quorums = call.quorums
        if attempt.approved is None and verdict.action != "skip":
            attempt.reason = verdict.reason
            attempt.decided_by = decider if verdict.action == "run" else None
        return verdict

    # 4. Starting

    async def clear_to_start(self, attempt: Attempt) -> Cleared | None:
        """None if the call must not start. The attempt is then left waiting or finished."""
        call = await self.recheck(attempt)
        if isinstance(call, Refusal):
            self.refuse(attempt, call)
            return None
        if not self.route(attempt, call, {} if attempt.approved else await self.remembered()):
            return None
        planned = await self.plan_again(attempt, call)
        if isinstance(planned, Refusal):
            self.refuse(attempt, planned)
            return None
        return Cleared(call, planned.plan)

    def clear_to_rejoin(self, attempt: Attempt) -> Cleared | None:
        """For a write that an earlier worker sent to a runner. Nothing is checked, as nothing will be started."""
        entry = self.admission.entry_for(attempt.tool_name, attempt.arguments)
        if entry is None or entry.tool.runner != attempt.runner:
            transitions.give_up(self._state, attempt, "Its worker stopped, and its runner no longer offers the tool.")
            return None
        return Cleared(Checked(entry, attempt.arguments or {}, Preview(attempt.description, "write")), rejoins=True)

    async def plan_again(self, attempt: Attempt, call: Checked) -> Planned | Refusal:
        """Promise 7: refuses a write whose plan is no longer the one that was shown."""
        planned = await self.plan(attempt, call)
        if attempt.covers is None:
            # It was proposed by a release that made no plans.
            has_none = isinstance(planned, Planned) and planned.shown is None
            return planned if has_none else Refusal("stale_plan", results.NEVER_PLANNED)
        if isinstance(planned, Refusal):
            uncheckable = Refusal("stale_plan", f"{results.UNCHECKABLE}\n{planned.message}")
            return planned if planned.code == "tool_failed" else uncheckable
        if changes := moved(attempt.covers, planned.covers):
            return Refusal("stale_plan", results.stale(changes, attempt.plan, planned.shown))
        return planned

    # What the steps share

    def refuse(self, attempt: Attempt, refusal: Refusal) -> None:
        attempt.policy_source = refusal.policy_source
        status: AttemptStatus = "failed" if refusal.code == "tool_failed" else "rejected"
        transitions.stop(self._state, attempt, status, self.snapshot.redactor.result(refusal.message), refusal.code)

    def call_for(self, attempt: Attempt, cleared: Cleared) -> Call:
        turn, call = self._state.turn, cleared.call
        return Call(
            tool=call.entry.tool,
            # A copy, so that a tool or a hook cannot rewrite the journal.
            arguments=orjson.loads(orjson.dumps(call.arguments)),
            effect=call.preview.effect,
            attempt_id=attempt.id,
            turn_id=turn.id,
            conversation_id=turn.conversation_id,
            tenant=turn.tenant,
            requested_by=turn.requested_by,
            model=self.snapshot.model_of(turn).name,
            texts=ConversationTexts(self._database, turn.conversation_id, self._state.scope),
            plan=cleared.plan,
            covers=attempt.covers,
            approvals=attempt.approvals if attempt.approved else (),
            rejoins=cleared.rejoins,
            metadata=orjson.loads(orjson.dumps(attempt.metadata)),
        )

    def _still_has(self, role: Role, name: str, by_key: bool | None, via: str | None) -> bool:
        return self.snapshot.config.auth.still_has(role, name, self._state.turn.tenant, by_key, via)

    def _requester_has(self, role: Role) -> bool:
        turn, run = self._state.turn, self._state.turn.options.scheduled
        return bool(run and run.by_operator) or self._still_has(
            role, turn.requested_by, turn.options.by_key, turn.options.via
        )

    def _list(self, admission: Admission) -> Listing:
        turn, most = self._state.turn, self.snapshot.config.limits.max_listed_tools
        forced = choice["function"]["name"] if isinstance(choice := turn.options.tool_choice, dict) else None
        return list_tools(admission, most=most, room=prompt_room(self.snapshot.model_of(turn)), forced=forced)

    def _build_admission(self, served: Entries, has_more_to_read: bool) -> Admission:
        turn, config = self._state.turn, self.snapshot.config
        options = turn.options
        # Both the key's list at the turn's start and its list today apply, so narrowing a key reaches running turns.
        today = [key.tools for key in config.auth.keys_behind(turn.requested_by, turn.tenant, options.via)]
        lists = ToolLists(
            of_key=[options.key_tools, *([[glob for globs in today for glob in globs]] if today else [])],
            allowed=options.allowed_tools,
            disallowed=options.disallowed_tools,
            always_allowed=[READ_RESULT] if has_more_to_read else [],
        )
        entries = with_client_tools(served, options.client_tools)
        preapproved = (
            options.preapproved_tools if config.approvals.allow_self_approval and self._requester_has("approve") else ()
        )
        return Admission(
            entries, config.policy.rules, lists, preapproved, options.approval_mode, options.dry_run, turn.tenant
        )


def remembered_digest(attempt: Attempt) -> str:
    """A remembered approval covers the same tool and arguments, and only while they come to the same plan."""
    identity = (attempt.fingerprint or "") + (call_digest("", attempt.covers) if attempt.covers else "")
    return call_digest(identity, attempt.arguments)
