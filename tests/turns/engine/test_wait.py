import pytest

from tests.support.provider import Call
from tests.support.waiting import eventually


def wait(seconds=0.1):
    return Call("wait", {"seconds": seconds})


def offered(api, provider, **options):
    script = provider.script("Nothing to do.")
    api.ask(script.ask, **options)
    return {tool["function"]["name"]: tool["function"] for tool in script.requests[0].get("tools", ())}


def test_after_a_wait_the_same_read_runs_again(api, provider, target):
    probe = target.probe()
    events = api.ask(provider.script(*(probe.call("read") for _ in range(2)), [wait(), probe.call("read")]).ask)
    assert [result["error_code"] for result in events.results] == [None] * 4
    assert probe.count == 3


def test_calls_run_in_order_around_a_wait(api, provider, target):
    probe = target.probe()
    script = provider.script([probe.call("write"), wait(1), probe.call("read")])
    turn_id = api.ask(script.ask, preapproved_tools=["write"]).last("ai_answer_end")["turn_id"]
    assert [request.method for request in probe.requests] == ["POST", "GET"]
    assert api.attempts(turn_id)[1]["duration_ms"] >= 1_000


def test_a_waiting_turn_holds_no_worker_outlives_a_crash_and_can_be_cancelled(launch, provider):
    service = launch(worker={"max_running_turns": 1})
    api = service.api
    long, short = (api.start(provider.script(wait(seconds)).ask) for seconds in (3_600, 3))
    eventually(lambda: api.statuses(long["id"]) == ["running"] and api.statuses(short["id"]))
    api.ask(provider.script("Served meanwhile.").ask).last("ai_answer_end")
    service.kill()
    service.start()

    api.wait_for(short["id"], "completed")
    assert api.statuses(long["id"]) == ["running"]
    api.post(f"/v1/turns/{long['id']}/cancel")
    assert api.statuses(long["id"]) == ["cancelled"]


@pytest.mark.parametrize(
    ("options", "is_offered"),
    [
        ({}, True),
        ({"disallowed_tools": ["*write"]}, False),
        ({"disallowed_tools": ["wait"]}, False),
        ({"allowed_tools": ["write"]}, False),
    ],
)
def test_it_is_offered_beside_a_write_and_obeys_the_lists(api, provider, options, is_offered):
    assert ("wait" in offered(api, provider, **options)) == is_offered
    assert (api.ask(provider.script(wait()).ask, **options).results[0]["error_code"] is None) == is_offered


def test_it_takes_an_hour_at_most(api, provider):
    assert api.ask(provider.script(wait(3_601)).ask).results[0]["error_code"] == "invalid_arguments"


def test_it_yields_to_a_clients_or_an_operators_tool(api, launch, provider, target):
    assert (
        offered(api, provider, client_tools=[{"name": "wait", "description": "Ours"}])["wait"]["description"] == "Ours"
    )
    own, probe = launch(toolsets={"inquest": {"tools": [target.tool("wait", "read")]}}).api, target.probe()
    own.ask(provider.script(probe.call("wait")).ask)
    assert probe.count == 1
