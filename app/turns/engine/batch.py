"""A step's calls, from the model's proposal to their results."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from uuid import UUID, uuid4

import orjson

from app.domain import events
from app.domain.encoding import storable_json
from app.domain.json_types import Json
from app.domain.records import Attempt, call_id
from app.llm.model import ProposedCall
from app.llm.transports.history import legal_name
from app.redaction.hygiene import shorten
from app.store import attempts
from app.store.database import patiently
from app.tools.admission import Checked, Refusal, plain_description
from app.tools.arguments import call_digest, shape_fault
from app.tools.catalogue import Entry
from app.tools.tool import Call
from app.turns.engine import observing, results, transitions
from app.turns.engine.call_routing import CallRouter
from app.turns.engine.execution import Execution, execute
from app.turns.engine.lease import TurnLease
from app.turns.engine.runtime import Runtime
from app.turns.engine.state import TurnState

_READS_AT_ONCE = 64
_IDENTICAL_CALLS = 2
# Reads that finish within this time of each other share a commit.
_RESULT_LINGER_SECONDS = 0.025
_NAME_CHARS = 128
_REFUSED_CHARS = 2_000

Proposal = tuple[ProposedCall, Checked | Refusal]


class Batch:
    """Journals the calls of a turn's open step, and runs those that the router lets through."""

    def __init__(self, runtime: Runtime, state: TurnState, lease: TurnLease, router: CallRouter) -> None:
        self.router = router
        self._runtime = runtime
        self._state = state
        self._lease = lease
        # Calls that this run admitted itself, and so need not admit again.
        self._admitted: dict[UUID, Entry] = {}
        self._last_write: tuple[UUID, asyncio.Task[Execution]] | None = None

    async def check(self, calls: Sequence[ProposedCall]) -> list[Proposal]:
        admission, proposals = self.router.admission, []
        unknown_calls = self._state.turn.progress.unknown_calls
        for call in calls:
            answer = await admission.check(
                call.name, call.arguments, truncated=call.truncated, unknown_calls=unknown_calls
            )
            unknown_calls += call.name not in admission.entries
            proposals.append((call, answer))
        return proposals

    def open(
        self, content: str, replay: Json | None, proposals: Sequence[Proposal], remembered: dict[str, str]
    ) -> None:
        """Adds the assistant message and an attempt per call. It never waits, so one commit holds them all."""
        state = self._state
        state.turn.open_step = state.turn.progress.steps
        state.batch = [self._new_attempt(call, answer) for call, answer in proposals]
        calls = [history_call(attempt.tool_call_id, attempt.tool_name, attempt.arguments) for attempt in state.batch]
        state.add_message({"role": "assistant", "content": content or None, "tool_calls": calls}, replay)
        for attempt in state.batch:
            state.touch(attempt)
            started = events.CallStarted(
                id=attempt.tool_call_id,
                tool_name=attempt.tool_name,
                params=attempt.arguments or {},
                description=attempt.description,
            )
            state.emit(started)
        self._admitted.clear()
        for attempt, (_, answer) in zip(state.batch, proposals, strict=True):
            if isinstance(answer, Refusal):
                state.turn.progress.unknown_calls += answer.code == "tool_not_found"
                self.router.refuse(attempt, answer)
            elif self._count_call(attempt) > _IDENTICAL_CALLS:
                self.router.refuse(attempt, Refusal("repeated_call", results.REPEATED))
            elif self.router.route(attempt, answer, remembered):
                self._admitted[attempt.id] = answer.entry

    def ready(self, effect: str) -> list[Attempt]:
        """Between runs, `running` marks a call that a crash interrupted and that may be repeated."""
        batch = self._state.batch
        return [a for a in batch if a.effect == effect and a.status in ("approved", "running") and not a.for_client]

    async def run_reads(self, reads: Sequence[Attempt]) -> None:
        cleared = [(attempt, entry) for attempt in reads[:_READS_AT_ONCE] if (entry := await self._readmit(attempt))]
        for attempt, _ in cleared:
            transitions.start(self._state, attempt)
        await self._lease.save()

        async def run(attempt: Attempt, entry: Entry) -> None:
            self._record(attempt, await self._execute(attempt, entry))

        async with asyncio.TaskGroup() as group:
            for attempt, entry in cleared:
                group.create_task(run(attempt, entry))

    async def run_write(self, attempt: Attempt) -> None:
        if not (entry := await self._readmit(attempt)):
            return
        progress, digest = self._state.turn.progress, call_digest(attempt.tool_name, attempt.arguments)
        progress.repeats = {digest: progress.repeats.get(digest, 1)}
        transitions.start(self._state, attempt)
        await self._lease.save()  # Write-ahead: without this commit, nothing starts.
        running = asyncio.create_task(self._execute(attempt, entry))
        self._last_write = attempt.id, running
        # Shielded, so that a worker that loses the turn can still learn what its write did.
        self._record(attempt, await asyncio.shield(running))

    def interrupt_write(self) -> None:
        if self._last_write:
            self._last_write[1].cancel()

    async def keep_late_result(self) -> None:
        """Waits for the last write. If its outcome was given up meanwhile, stores it for whoever settles that."""
        if not self._last_write:
            return
        attempt_id, running = self._last_write
        await asyncio.wait([running])
        if not running.cancelled() and (execution := running.result()).status != "outcome_unknown":
            late = f"{execution.status}: {execution.result}"
            await patiently(lambda: attempts.keep_late_result_unless_known(self._runtime.database, attempt_id, late))

    def _new_attempt(self, call: ProposedCall, answer: Checked | Refusal) -> Attempt:
        turn, attempt_id = self._state.turn, uuid4()
        name = storable_json(call.name[:_NAME_CHARS])
        if isinstance(answer, Checked):
            entry: Entry | None = answer.entry
            arguments: Json | None = answer.arguments
        else:
            entry = self.router.admission.entry_for(call.name, call.arguments)
            arguments = None if call.truncated or shape_fault(call.arguments) else storable_json(call.arguments)
        # The journal shows what the model wrote even where that was not usable.
        raw = shorten(storable_json(call.raw_arguments), _REFUSED_CHARS) if arguments is None else None
        description = (
            answer.preview.summary or answer.preview.description
            if answer.preview
            else shorten(plain_description(name, arguments or {}), _REFUSED_CHARS)
        )
        return Attempt(
            id=attempt_id,
            tenant=turn.tenant,
            turn_id=turn.id,
            conversation_id=turn.conversation_id,
            step=turn.progress.steps,
            tool_call_id=call_id(attempt_id),
            provider_call_id=storable_json(call.provider_id),
            tool_name=name,
            toolset=entry.tool.toolset if entry else None,
            effect=answer.preview.effect if answer.preview else entry.tool.effect if entry else None,
            fingerprint=entry.tool.fingerprint if entry else None,
            idempotent=bool(entry and entry.tool.idempotent),
            for_client=bool(entry and entry.toolset is None),
            description=self.router.snapshot.for_approver(description),
            arguments=arguments,
            proposed_arguments=arguments,
            status="proposed",
            diagnostic=raw,
            requested_by=turn.requested_by,
            created_at=transitions.now(),
            trace_id=observing.trace_id(turn),
        )

    def _count_call(self, attempt: Attempt) -> int:
        repeats, digest = self._state.turn.progress.repeats, call_digest(attempt.tool_name, attempt.arguments)
        repeats[digest] = repeats.get(digest, 0) + 1
        return repeats[digest]

    async def _readmit(self, attempt: Attempt) -> Entry | None:
        """The config or a server's tools may have changed since the call was admitted or approved."""
        admission = self.router.admission
        entry = admission.entry_for(attempt.tool_name, attempt.arguments)
        if entry and self._admitted.get(attempt.id) is entry:
            return entry
        redefined = Refusal("tool_not_allowed", results.REDEFINED, "definition_changed")
        unchanged = entry is None or entry.tool.fingerprint == attempt.fingerprint
        answer = await admission.check(attempt.tool_name, attempt.arguments) if unchanged else redefined
        if isinstance(answer, Refusal):
            self.router.refuse(attempt, answer)
        elif answer.preview.effect != attempt.effect:
            self.router.refuse(attempt, replace(redefined, policy_source="effect_changed"))
        elif self.router.route(attempt, answer, {} if attempt.approved else await self.router.remembered()):
            return answer.entry
        return None

    async def _execute(self, attempt: Attempt, entry: Entry) -> Execution:
        assert entry.toolset and attempt.effect and attempt.arguments is not None
        turn = self._state.turn
        call = Call(
            tool=entry.tool,
            # A copy, so that a tool or a hook cannot rewrite the journal.
            arguments=orjson.loads(orjson.dumps(attempt.arguments)),
            effect=attempt.effect,
            attempt_id=attempt.id,
            turn_id=turn.id,
            conversation_id=turn.conversation_id,
            tenant=turn.tenant,
            requested_by=turn.requested_by,
            model=self.router.snapshot.model_of(turn).name,
        )
        # In use here too, since a write goes on after its worker has lost the turn.
        with self.router.snapshot.in_use() as snapshot, observing.tool_call(attempt) as report:
            execution = await execute(entry.toolset, call, snapshot.redactor, is_repeat=attempt.executions > 1)
            report(execution)
        return execution

    def _record(self, attempt: Attempt, execution: Execution) -> None:
        progress, outcome = self._state.turn.progress, execution.outcome
        attempt.diagnostic, attempt.policy_source = execution.diagnostic, outcome.policy_source
        if outcome.end_turn:
            progress.end_reason = self.router.snapshot.redactor.result(outcome.end_turn)
        if outcome.runbook and outcome.runbook not in progress.runbooks:
            progress.runbooks += (outcome.runbook,)
        transitions.finish(self._state, attempt, execution.status, execution.result, execution.code)
        self._lease.save_within(_RESULT_LINGER_SECONDS)


def history_call(tool_call_id: str, name: str, arguments: Json | None) -> Json:
    """Providers refuse a history with an illegal name or broken JSON in it, even from their own model."""
    function = {"name": legal_name(name), "arguments": orjson.dumps(arguments or {}).decode()}
    return {"id": tool_call_id, "type": "function", "function": function}
