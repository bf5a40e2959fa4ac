import asyncio
import re

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from app.llm.context.compaction import compact, is_crowded
from app.llm.context.result_budget import share_room
from app.llm.context.tokens import prompt_room, request_tokens
from app.llm.model import Message, ModelError, Usage
from tests.llm.helpers import Summariser, assistant, payload_of, request_of, result, user
from tests.support.histories import request_faults

QUESTION = user("Why is checkout failing?")
WRITES = ["restart(service=cart): succeeded", "rollback(service=checkout): outcome_unknown"]


def steps(count, size=4_000):
    return [m for n in range(count) for m in (assistant(f"c{n}"), result(f"c{n}", f"head{n} {'x' * size} tail{n}"))]


async def compacted(model, *messages, question=QUESTION, writes=WRITES, **options):
    return await compact(model, request_of(*messages), question=question, writes=writes, **options)


async def test_older_steps_become_a_summary_beside_the_record_of_writes():
    model, history = Summariser(), [user("Earlier"), assistant(content="Earlier answer"), QUESTION, *steps(11)]
    assert is_crowded(model, request_of(*history))
    outcome = await compacted(model, *history, user("Leave the database alone."))
    notes, *kept = outcome.messages
    assert kept == [QUESTION, *history[-2:], user("Leave the database alone.")]
    assert all(text in notes.body["content"] for text in [model.summary, *WRITES])
    assert outcome.usage == Usage(100, 10)
    (asked,) = model.requests
    assert not asked.tools
    assert all(text in asked.messages[0].body["content"] for text in (QUESTION.body["content"], "c9", "Earlier answer"))


@pytest.mark.parametrize("summary", [None, " "])
async def test_without_a_summary_older_results_are_cut(summary):
    notes, *_ = (await compacted(Summariser(summary=summary), QUESTION, *steps(11))).messages
    assert all(f"{end}{n}" in notes.body["content"] for end in ("head", "tail") for n in range(10))
    assert notes.tokens < 7_500


async def test_compacting_harder_halves_a_history_that_seemed_to_fit():
    history = [QUESTION, *steps(1, size=7_000)]
    *_, latest = (await compacted(Summariser(), *history, harder=True)).messages
    assert latest.tokens < history[-1].tokens / 2
    assert 'read_result(tool_call_id="c0"' in latest.body["content"]


async def test_a_step_whose_calls_alone_do_not_fit_is_summarised_with_its_results():
    history = [QUESTION, assistant("a", arguments={"key": "x" * 100_000}), result("a")]
    assert [message.body["role"] for message in (await compacted(Summariser(), *history)).messages] == ["user", "user"]


async def test_a_question_that_cannot_fit_is_refused_with_the_numbers():
    model, question = Summariser(), user("word " * 20_000)
    assert is_crowded(model, request_of(question))
    with pytest.raises(ModelError, match=r"about 30\d\d\d tokens .* window of 16000 tokens, of which 1000") as caught:
        await compacted(model, question, question=question)
    assert caught.value.code == "context_overflow"
    assert not model.requests


@pytest.mark.parametrize("harder", [False, True])
async def test_of_too_many_writes_the_latest_are_listed_and_the_rest_counted(harder):
    model, writes = Summariser(), [f"restart(pod={n}): succeeded" for n in range(20_000)]
    messages = (await compacted(model, QUESTION, *steps(20), writes=writes, harder=harder)).messages
    heading, *listed = messages[0].body["content"].rpartition("\n\n")[2].splitlines()
    assert len(listed) > 100
    assert listed == writes[-len(listed) :]
    assert f"The {len(writes) - len(listed)} oldest writes are left out" in heading
    assert not is_crowded(model, request_of(*messages))


def test_a_long_question_does_not_make_every_step_crowded():
    assert not is_crowded(Summariser(), request_of(user("word " * 9_000), *steps(1, size=100)))


texts = st.builds(
    lambda unit, count: unit * count,
    st.sampled_from(["word ", "10.0.0.7:5432\n", "数据", "😀", '"\\']),
    st.sampled_from([0, 1, 40, 700, 30_000]),
)
calls = st.lists(
    st.tuples(st.sampled_from(["read", "approved", "denied"]), st.sampled_from([None, "call_0", "call_1"]), texts),
    min_size=1,
    max_size=12,
)


class Conversation(RuleBasedStateMachine):
    """Drives the window as the loop does, and checks every request that a model would get."""

    @initialize(window=st.sampled_from([8_000, 16_000, 128_000]))
    def begin(self, window):
        self.model = Summariser(window, window // 8)
        self.question, self.history, self.writes, self.calls = QUESTION, [QUESTION], [], 0

    def send(self, harder=False):
        self.model.requests.clear()
        if harder or is_crowded(self.model, request_of(*self.history)):
            compacting = compacted(self.model, *self.history, question=self.question, writes=self.writes, harder=harder)
            self.history = asyncio.run(compacting).messages
        for request in (*self.model.requests, request_of(*self.history)):
            assert request_tokens(request) <= prompt_room(self.model)
            assert not list(request_faults(payload_of(request)))
        assert self.question in self.history
        sent = str([message.body for message in self.history])
        left_out = int(counted[1]) if (counted := re.search(r"(\d+) oldest writes", sent)) else 0
        assert all(line.partition(":")[0] in sent for line in self.writes[left_out:])

    @rule(calls=calls, said=texts, thought=texts, follow_up=st.booleans(), refused_as_too_long=st.booleans())
    def step(self, calls, said, thought, follow_up, refused_as_too_long):
        ids = [f"ours_{self.calls + n}_" for n in range(len(calls))]
        self.calls += len(calls)
        states = [{"id": provider_id} for _, provider_id, _ in calls]
        replay = {"origin": "direct:openai/scripted", "message": {"reasoning_content": thought}, "calls": states}
        whole = []
        for call_id, (fate, _, text) in zip(ids, calls, strict=True):
            whole.append((call_id, "A person refused, and nothing ran." if fate == "denied" else text))
            self.writes += [f"{call_id}: {fate}"] if fate != "read" else []
        self.history = [*self.history, assistant(*ids, content=said, replay=replay)]
        self.history += map(result, ids, share_room(self.model, whole))
        self.history += [user("Try the cache instead.")] if follow_up else []
        self.send()
        if refused_as_too_long and self.history != [self.question]:
            self.send(harder=True)

    @rule()
    def pause_and_resume_from_the_rows(self):
        self.history = [Message(dict(message.body), message.tokens, message.replay) for message in self.history]
        self.send()

    @rule(answer=texts, words=st.integers(1, 1_500))
    def answer_and_ask_again(self, answer, words):
        self.question = user("why " * words)
        self.history = [*self.history, assistant(content=answer), self.question]
        self.send()

    @rule(summary=st.none() | texts)
    def change_what_summaries_say(self, summary):
        self.model.summary = summary


test_any_conversation_stays_valid_and_inside_the_window = Conversation.TestCase
test_any_conversation_stays_valid_and_inside_the_window.settings = settings(max_examples=60, stateful_step_count=15)
