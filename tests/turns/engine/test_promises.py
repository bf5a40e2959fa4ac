"""The promises, under any order of turns, decisions, cancels, drift, crashes, zombies and lost commits."""

import asyncio
import json
from collections import Counter
from contextlib import suppress

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from app.domain.callers import Caller
from app.domain.errors import Problem
from app.store import attempts
from app.store.migrate import migrate
from app.turns.deciding import Answers, Decision
from app.turns.engine import transitions
from app.turns.engine.commit import revise
from app.turns.facade import Turns
from app.turns.starting import NewTurn
from tests.support.histories import request_faults
from tests.turns.engine.rig import FlakyDatabase, World

ADMIN = Caller("admin", "default", frozenset({"admin"}))
which = st.integers(0, 5)
calls = st.lists(st.sampled_from(["read", "write", "write", "idempotent_write", "missing"]), max_size=3)
outcomes = st.sampled_from(["success", "failure", "uncertain"])


def pick(items, index):
    return items[-1 - index % len(items)] if items else None


class Promises(RuleBasedStateMachine):
    def __init__(self, runner, database, reached):
        super().__init__()
        self.run, self.database, self.reached = runner.run, database, reached
        self.world = World(database)
        self.runtime = self.world.replica()
        self.api = Turns(self.runtime)
        self.turn = None
        self.turn_ids, self.jobs, self.sent, self.seen_events = [], [], [], {}
        # The calls whose target moved while they waited.
        self.overtaken = set()

    def act(self, action):
        async def until_settled():
            with suppress(Problem):
                await action()
            await self.world.settle()
            if self.turn:
                self.turn = (await self.runtime.load(self.turn.id, "pending")).turn

        self.run(until_settled())

    def pick_up_job(self):
        if self.turn.job:
            self.jobs.append(self.turn.job)
            self.world.work_on(self.turn.job)

    @initialize()
    def first_turn(self):
        self.ask()

    @rule()
    def ask(self):
        async def start():
            self.database.lose = None
            new = NewTurn("Why?", conversation_id=self.turn and self.turn.conversation_id)
            self.turn = (await self.api.start(ADMIN, new)).state.turn
            self.turn_ids.append(self.turn.id)
            self.pick_up_job()

        self.act(start)

    @rule(names=calls, outcome=outcomes, approved=st.booleans(), moves=st.integers(1, 4))
    def go_on(self, names, outcome, approved, moves):
        """The next things that would happen with no fault, so that runs get deep."""
        for _ in range(moves):
            if self.turn.finished_at:
                self.ask()
            elif self.turn.status == "paused":
                self.decide(0, approved, False)
            elif self.turn.status == "queued":
                self.take_current_job()
            elif self.world.tool_calls:
                self.tool_returns(0, outcome)
            else:
                self.model_replies(0, names)

    @rule()
    def take_current_job(self):
        """Of a running turn, this is a takeover, and its old worker lives on as a zombie."""

        async def take():
            self.pick_up_job()

        self.act(take)

    @rule(index=which)
    def deliver_an_old_job_again(self, index):
        async def deliver():
            self.world.work_on(pick(self.jobs, index))

        self.act(deliver)

    @rule(index=which, names=calls)
    def model_replies(self, index, names):
        self.release(self.world.model_calls, index, names)

    @rule(index=which, outcome=outcomes)
    def tool_returns(self, index, outcome):
        self.release(self.world.tool_calls, index, outcome)

    def release(self, waiting, index, value):
        async def release():
            if (call := pick(waiting, index)) and not call.done():
                call.set_result(value)

        self.act(release)

    @rule(index=which, approved=st.booleans(), edited=st.booleans())
    def decide(self, index, approved, edited):
        async def decide():
            journal = await attempts.of_turn(self.database, self.turn.id)
            waiting = [attempt for attempt in journal if attempt.status == "awaiting_approval"]
            if attempt := pick(waiting or journal, index):
                decision = Decision(attempt.tool_call_id, approved, arguments={"n": index} if edited else None)
                self.sent.append((attempt.id, approved, decision.arguments or attempt.proposed_arguments))
                twins = [self.api.decide(ADMIN, self.turn.id, Answers([decision])) for _ in range(2)]
                for answer in await asyncio.gather(*twins, return_exceptions=True):
                    assert isinstance(answer, Problem) or not isinstance(answer, Exception), answer

        self.act(decide)

    @rule(then_approve=st.booleans(), edited=st.booleans())
    def drift(self, then_approve, edited):
        waiting = self.rows(
            "SELECT id FROM tool_call_attempts WHERE turn_id = ANY($1) AND status = 'awaiting_approval'"
        )
        self.overtaken |= {attempt["id"] for attempt in waiting}
        self.world.version += 1
        for _ in waiting if then_approve else ():
            self.decide(0, True, edited)
        if waiting and self.turn.status == "queued":
            self.take_current_job()

    @rule()
    def cancel(self):
        self.act(lambda: self.api.cancel(ADMIN, self.turn.id))

    @rule()
    def expire(self):
        def expire(state):
            if state.turn.status == "paused":
                transitions.expire(state, self.world)

        self.act(lambda: revise(self.runtime, self.turn.id, expire))

    @rule(index=which)
    def crash(self, index):
        if task := pick([task for task in self.world.tasks if not task.done()], index):
            self.act(lambda: self.world.crash(task))

    @rule(what=st.sampled_from(["commit", "acknowledgement"]))
    def lose_the_next(self, what):
        self.database.lose = what

    def rows(self, query):
        return self.run(self.database.fetch(query, self.turn_ids))

    @invariant()
    def a_write_starts_once_and_only_as_approved(self):
        assert not self.world.faults
        for attempt in self.rows("SELECT * FROM tool_call_attempts WHERE turn_id = ANY($1)"):
            starts = self.world.started[attempt["id"]]
            self.reached.update([attempt["status"], attempt["error_code"]])
            assert not (starts and attempt["id"] in self.overtaken), "a write ran although its plan had gone stale"
            if attempt["effect"] == "write" and starts:
                assert starts == 1 or attempt["idempotent"]
                assert (attempt["id"], True, self.world.ran_with[attempt["id"]]) in self.sent
                assert attempt["status"] in ("running", "succeeded", "failed", "outcome_unknown")

    @invariant()
    def events_are_gapless_and_never_change(self):
        events = {(e["turn_id"], e["id"]): e for e in self.rows("SELECT * FROM events WHERE turn_id = ANY($1)")}
        assert all(number == 1 or (turn_id, number - 1) in events for turn_id, number in events)
        assert self.seen_events.items() <= events.items()
        self.seen_events = events

    @invariant()
    def an_active_turn_has_its_job(self):
        lost = "job IS NOT NULL AND NOT EXISTS (SELECT FROM pgqueuer WHERE payload = convert_to(job, 'UTF8'))"
        assert not self.rows(f"SELECT FROM turns WHERE id = ANY($1) AND {lost}")

    def teardown(self):
        try:
            if self.turn:
                self.finish_and_check_the_history()
        finally:
            for task in self.world.tasks:
                self.run(self.world.crash(task))

    def finish_and_check_the_history(self):
        for _ in range(100):
            if self.turn.finished_at:
                break
            for task in self.world.tasks if not (self.world.tool_calls or self.world.model_calls) else ():
                self.run(asyncio.wait([task], timeout=0.2))
            if self.turn.status == "running" and all(task.done() for task in self.world.tasks):
                self.take_current_job()
            self.go_on([], "success", True, 0 if self.turn.finished_at else 1)
        assert self.turn.finished_at, "the turn is stuck"
        assert not self.turn.error or "lost its worker" in self.turn.error.message
        self.a_write_starts_once_and_only_as_approved()
        self.events_are_gapless_and_never_change()
        history = self.run(self.api.conversations.messages_up_to(ADMIN, self.turn))
        request = {"messages": [*history, {"role": "user", "content": "?"}], "tools": [{"function": {"name": "read"}}]}
        assert not list(request_faults(request))
        journal = self.rows("SELECT tool_call_id FROM tool_call_attempts WHERE turn_id = ANY($1) ORDER BY seq")
        call_ids = [attempt["tool_call_id"] for attempt in journal]
        assert [message["tool_call_id"] for message in history if message["role"] == "tool"] == call_ids
        told = [json.loads(e["data"]) for e in self.seen_events.values() if e["name"] == "tool_calling_result"]
        assert sorted(result["tool_call_id"] for result in told) == sorted(call_ids)


def test_the_promises_hold(database):
    reached = Counter()
    with asyncio.Runner() as runner:
        pool = FlakyDatabase(database, 5, behind_pooler=False, uptime_seconds=0)
        try:
            runner.run(migrate(pool))
            run_state_machine_as_test(
                lambda: Promises(runner, pool, reached), settings=settings(max_examples=40, stateful_step_count=25)
            )
        finally:
            runner.run(pool.close())
    assert {"succeeded", "denied", "cancelled", "outcome_unknown", "stale_plan"} <= reached.keys()
