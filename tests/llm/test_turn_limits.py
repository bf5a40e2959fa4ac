"""The window, budgets and response formats, through a real service."""

import re
import threading
import time

import pytest

from tests.support.histories import text_of
from tests.support.provider import Call, Reply

USAGE = {"prompt_tokens": 1_000, "completion_tokens": 100, "prompt_tokens_details": {"cached_tokens": 400}}
SCHEMA = {"type": "object", "properties": {"cause": {"type": "string"}}, "required": ["cause"]}
FORMAT = {"type": "json_schema", "json_schema": {"name": "verdict", "schema": SCHEMA}}
NOISE = "2026-01-01 INFO request served in 12 ms\n"
BUDGET_SECONDS = 4


@pytest.fixture(scope="module")
def budgeted(launch_for_module, provider):
    prices = {"input": 2, "output": 10, "cached_input": 0.5}
    models = {
        "main": provider.model(),
        "priced": provider.model(prices=prices),
        "small": provider.model(context_window=16_000, max_output_tokens=1_000, prices=prices),
        "flaky": provider.model(max_retries=0, fallbacks=["priced"]),
    }
    limits = {"max_turn_tokens": 500_000, "max_turn_cost": 1, "max_failed_steps": 2}
    return launch_for_module(models=models, limits=limits).api


def is_summary(request):
    return "tools" not in request


def test_each_step_is_counted_and_the_turn_adds_them_up(budgeted, provider, target):
    script = provider.script(Reply(calls=[target.probe().call("write")], usage=USAGE), Reply("Done.", usage=USAGE))
    before = budgeted.ask(script.ask, model="priced")
    after = budgeted.decide(before.last("approval_required"))
    for events in (before, after):
        (count,) = (data["metadata"] for data in events.all("token_count"))
        assert (count["usage"]["prompt_tokens"], count["max_tokens"], count["max_output_tokens"]) == (
            1000,
            128000,
            4000,
        )
    usage = budgeted.turn(after.last("ai_answer_end")["turn_id"])["usage"]
    expected = {"prompt_tokens": 2_000, "completion_tokens": 200, "cached_tokens": 800, "cost": pytest.approx(0.0048)}
    assert {key: usage[key] for key in expected} == expected


def test_a_price_is_null_if_unknown_and_that_of_the_model_that_answered(budgeted, provider):
    def cost(model, *failures):
        script = provider.script(Reply("Done.", usage=USAGE, failures=list(failures)))
        return budgeted.turn(budgeted.ask(script.ask, model=model).last("ai_answer_end")["turn_id"])["usage"]["cost"]

    assert cost("flaky") is None
    assert cost("flaky", 503) == pytest.approx(0.0024)


@pytest.mark.parametrize(
    ("model", "tokens", "limit"), [("main", 300_000, "max_turn_tokens"), ("priced", 60_000, "max_turn_cost")]
)
def test_a_spent_budget_ends_the_turn_and_leaves_a_valid_history(budgeted, provider, target, model, tokens, limit):
    usage = {"prompt_tokens": 1, "completion_tokens": tokens}
    script = provider.script(*(Reply(calls=[target.probe().call("read")], usage=usage) for _ in range(2)))
    events = budgeted.ask(script.ask, model=model)
    assert (events.last("error")["code"], len(script.requests)) == ("budget_exceeded", 2)
    assert limit in events.last("error")["msg"]
    assert budgeted.ask("Go on.", conversation_id=events.all("turn_started")[0]["conversation_id"]).text == "Done."


def test_only_failed_steps_in_a_row_count(budgeted, provider, target):
    script = provider.script(Call("missing"), target.probe().call("read"), Call("absent"), Call("lost"))
    error = budgeted.ask(script.ask).last("error")
    assert (error["code"], len(script.requests)) == ("budget_exceeded", 4)


def test_time_counts_while_running_but_not_while_paused(launch, provider, target):
    api = launch(limits={"max_turn_seconds": BUDGET_SECONDS}).api
    api.ask(provider.script().ask)
    pause = api.pause(provider.script(target.probe().call("write")).ask)
    paused_at, gate = time.monotonic(), threading.Event()
    error = api.ask(provider.script(Reply("Never ends", gate=gate)).ask).last("error")
    gate.set()
    assert (error["code"], "max_turn_seconds" in error["msg"]) == ("budget_exceeded", True)
    assert time.monotonic() - paused_at >= BUDGET_SECONDS
    api.decide(pause).last("ai_answer_end")


def test_max_steps_counts_across_a_pause(api, provider, target):
    script = provider.script(target.probe().call("write"), target.probe().call("read"), "My best guess.")
    assert api.decide(api.pause(script.ask, max_steps=3)).text == "My best guess."
    assert [request.get("tool_choice") for request in script.requests] == [None, None, "none"]


def test_the_middle_of_a_huge_result_can_be_searched_and_paged(api, provider, target):
    log = f"first line\n{NOISE * 2_000}FATAL pool exhausted\n{NOISE * 200_000}last line"

    def respond(request):
        results = [text_of(message) for message in request["messages"] if message["role"] == "tool"]
        if len(results) != 1:
            return "Done." if results else target.probe(log).call("read")
        call_id, offset = re.search(r'read_result\(tool_call_id="(.+?)", offset=(\d+)', results[0]).groups()
        ways = [{"search": "fatal"}, {"offset": int(offset)}]
        return [Call("read_result", {"tool_call_id": call_id, **way}) for way in ways]

    script = provider.script(respond=respond, max_request_chars=64_000)
    api.ask(script.ask, model="small").last("ai_answer_end")
    cut, found, page = script.results()
    assert ("first line" in cut, "last line" in cut, "FATAL" in cut) == (True, True, True)
    assert "FATAL pool exhausted" in found
    assert log.startswith(cut.partition("\n[... truncated")[0] + page[:500])
    call_id = re.search(r'tool_call_id="(.+?)"', cut)[1]
    stranger = api.ask(provider.script(Call("read_result", {"tool_call_id": call_id})).ask)
    assert stranger.results[0]["status"] == "error"


@pytest.mark.parametrize("summaries_fail", [False, True])
def test_a_long_turn_with_pauses_and_denials_is_compacted(budgeted, provider, target, summaries_fail):
    approved, denied = target.probe(), target.probe()
    reads = [[target.probe(NOISE * 100).call("read") for _ in range(2)] for _ in range(8)]
    plan = iter([[approved.call("write")], [denied.call("write")], *reads])

    def respond(request):
        if is_summary(request):
            return Reply("The logs are clean.", failures=[400] * summaries_fail, usage=USAGE)
        calls = next(plan, [])
        return Reply("" if calls else "Finished.", calls, usage=USAGE)

    script = provider.script(respond=respond, max_request_chars=64_000)
    second_pause = budgeted.decide(budgeted.pause(script.ask, model="small")).last("approval_required")
    events = budgeted.decide(second_pause, approved=False)
    end = events.last("ai_answer_end")

    assert events.text == "Finished."
    sizes = events.all("conversation_history_compacted")[0]["metadata"]
    assert sizes["compacted_tokens"] < sizes["initial_tokens"]
    _, notes, question, *_ = map(text_of, script.requests[-1]["messages"])
    assert question == script.ask
    assert ("The logs are clean." in notes) != summaries_fail
    assert re.search(f"{approved.key}.*: succeeded\n.*{denied.key}.*: denied", notes)
    answered = [request for request in script.requests if not (summaries_fail and is_summary(request))]
    assert budgeted.turn(end["turn_id"])["usage"]["prompt_tokens"] == 1_000 * len(answered)
    stored = budgeted.fetch(f"/v1/conversations/{end['conversation_id']}")["messages"]
    assert sum(message["role"] == "tool" for message in stored) == 18


def test_when_the_provider_finds_a_request_too_long_it_is_compacted_harder(api, provider, target):
    script = provider.script(target.probe(NOISE * 800).call("read"), "Finished.", max_request_chars=30_000)
    events = api.ask(script.ask)
    assert events.last("ai_answer_end")["analysis"] == "Finished."
    assert len(events.all("conversation_history_compacted")) == 1


@pytest.mark.parametrize(("model", "number"), [("small", "16000"), ("main", "128000")])
def test_a_question_that_cannot_fit_gives_the_numbers(api, provider, model, number):
    script = provider.script(max_request_chars=30_000)
    events = api.ask(script.ask + " word" * 20_000, model=model)
    error = events.last("error")
    assert error["code"] == "context_overflow"
    assert re.search(rf"about \d+ tokens.* {number}", error["msg"])


def test_a_conversation_goes_on_after_a_question_that_did_not_fit(api, provider):
    failed = api.ask("word " * 20_000, model="small")
    script = provider.script(respond=lambda request: "Fine.", max_request_chars=64_000)
    conversation_id = failed.all("turn_started")[0]["conversation_id"]
    assert api.ask(script.ask, model="small", conversation_id=conversation_id).text == "Fine."


def test_an_answer_that_does_not_fit_its_format_is_asked_for_again(api, provider):
    script = provider.script('{"cause": 7}', '```json\n{"cause": "a bad release"}\n```')
    assert api.ask(script.ask, response_format=FORMAT).last("ai_answer_end")["analysis"] == '{"cause": "a bad release"}'
    assert script.requests[0]["response_format"] == FORMAT
    assert "cause" in text_of(script.requests[1]["messages"][-1])


def test_an_answer_that_never_fits_is_an_error(api, provider):
    error = api.ask(provider.script().ask, response_format=FORMAT).last("error")
    assert (error["code"], "response_format" in error["msg"]) == ("provider_error", True)
