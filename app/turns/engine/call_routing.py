"""Admission as it applies to one turn, and what its answers do to an attempt."""

from app.domain.records import Attempt
from app.store import conversations
from app.store.database import patiently
from app.tools.admission import Admission, Checked, Refusal
from app.tools.arguments import call_digest
from app.tools.catalogue import Catalogue, Entries, client_entry
from app.tools.policy import ToolLists
from app.turns.engine import results, transitions
from app.turns.engine.read_result_tool import READ_RESULT
from app.turns.engine.runtime import Runtime
from app.turns.engine.snapshot import Snapshot
from app.turns.engine.state import TurnState

_UNATTENDED = "This call needs a person, and nobody attends this turn. Nothing ran. Say in your answer what you advise."


def remembered_digest(attempt: Attempt) -> str:
    return call_digest(attempt.fingerprint or "", attempt.arguments)


class CallRouter:
    """Applies one snapshot's tools and policy to one turn's calls."""

    def __init__(self, runtime: Runtime, snapshot: Snapshot, catalogue: Catalogue, state: TurnState) -> None:
        self.snapshot = snapshot
        self.catalogue = catalogue
        self._runtime = runtime
        self._state = state
        self._client_entries = {
            entry.tool.name: (entry,) for entry in map(client_entry, state.turn.options.client_tools)
        }
        self._latest: tuple[Entries, bool, Admission] | None = None

    @classmethod
    async def for_turn(cls, runtime: Runtime, snapshot: Snapshot, state: TurnState) -> "CallRouter":
        catalogue = await snapshot.toolsets.for_turn(state.turn.tenant, state.turn.requested_by)
        return cls(runtime, snapshot, catalogue, state)

    @property
    def admission(self) -> Admission:
        """Of the tools as they are now."""
        served, was_cut = self.catalogue.current(), self._state.turn.progress.result_was_cut
        if self._latest is None or self._latest[0] is not served or self._latest[1] != was_cut:
            self._latest = served, was_cut, self._build(served, was_cut)
        return self._latest[2]

    async def remembered(self) -> dict[str, str]:
        """Who approved each remembered call. Read anew each time, so that a revocation holds at once."""
        if not self._state.has_remembered:
            return {}
        turn, database = self._state.turn, self._runtime.database
        own_count = self.snapshot.config.approvals.allow_self_approval
        found = await patiently(lambda: conversations.remembered_deciders(database, turn.conversation_id))
        return {digest: decider for digest, decider in found if own_count or decider != turn.requested_by}

    def refuse(self, attempt: Attempt, refusal: Refusal) -> None:
        attempt.policy_source = refusal.policy_source
        transitions.stop(self._state, attempt, "rejected", self.snapshot.redactor.result(refusal.message), refusal.code)

    def route(self, attempt: Attempt, call: Checked, remembered: dict[str, str]) -> bool:
        """Whether the server may run the call now. If not, the attempt is left waiting or finished."""
        options = self._state.turn.options
        decider = remembered.get(remembered_digest(attempt)) if remembered else None
        verdict = self.admission.verdict(call, remembered_by=decider)
        if attempt.approved is None and verdict.action != "skip":
            attempt.reason = verdict.reason
            attempt.decided_by = decider if verdict.action == "run" else None
        asks = verdict.action == "ask" and not attempt.approved
        self._state.touch(attempt)
        if verdict.action == "skip":
            transitions.finish(self._state, attempt, "skipped", results.SKIPPED)
        elif asks and attempt.executions and attempt.effect != "read":
            transitions.give_up(self._state, attempt, "Its worker stopped, and the policy now asks before a repeat.")
        elif options.approval_mode == "unattended" and (asks or (attempt.for_client and not options.client_attends)):
            self.refuse(attempt, Refusal("tool_not_allowed", _UNATTENDED, "request.approval_mode"))
        elif asks:
            attempt.status, attempt.description = "proposed", self.snapshot.for_approver(call.preview.description)
        elif attempt.for_client and attempt.tool_name in options.fixed_results:
            transitions.finish(self._state, attempt, "succeeded", options.fixed_results[attempt.tool_name])
        else:
            attempt.status = attempt.status if attempt.status == "running" else "approved"
            return not attempt.for_client
        return False

    def _build(self, served: Entries, result_was_cut: bool) -> Admission:
        turn, config = self._state.turn, self.snapshot.config
        options = turn.options
        # The key's list as it was, and as it is: narrowing it reaches turns that have already begun.
        today = [key.tools for key in config.auth.keys if (key.name, key.tenant) == (turn.requested_by, turn.tenant)]
        lists = ToolLists(
            of_key=[options.key_tools, *([[glob for globs in today for glob in globs]] if today else [])],
            allowed=options.allowed_tools,
            disallowed=options.disallowed_tools,
            always_allowed=[READ_RESULT] if result_was_cut else [],
        )
        entries = {**served, **{name: own for name, own in self._client_entries.items() if name not in served}}
        rules = config.policy.rules
        return Admission(entries, rules, lists, options.preapproved_tools, options.approval_mode, options.dry_run)
