"""Results of many similar lines, through a real service."""

import json
import re

import pytest

from tests.support.histories import text_of
from tests.support.provider import Call

LINES = [f"10:{n // 60:02}:{n % 60:02} INFO served order {n}" for n in range(600)]
LOG = "\n".join([*LINES[:300], "10:05:00 ERROR pool empty", *LINES[300:]])
PODS = "\n".join(["NAME STATUS", *(f"web-{n} {'Evicted' if n == 2_000 else 'Running'}" for n in range(6_000))])


def first_result(api, provider, target, text):
    script = provider.script(target.probe(text).call("read"))
    api.ask(script.ask).last("ai_answer_end")
    return script.results()[0]


def test_a_log_comes_folded_and_can_still_be_read_whole(api, provider, target):
    def respond(request):
        results = [text_of(message) for message in request["messages"] if message["role"] == "tool"]
        if len(results) != 1:
            return "Done." if results else target.probe(LOG).call("read")
        call_id = re.search(r'read_result\(tool_call_id="(.+?)"', results[0])[1]
        ways = [{}, {"patterns": True}, {"patterns": True, "search": "POOL"}, {"patterns": True, "offset": 2}]
        return [Call("read_result", {"tool_call_id": call_id, **way}) for way in ways]

    script = provider.script(respond=respond)
    api.ask(script.ask).last("ai_answer_end")
    folded, page, patterns, searched, past_the_end = script.results()
    assert len(folded) < 2_500 and folded.startswith(LINES[0]) and folded.endswith(LINES[-1])
    assert patterns in folded and "[1x] 10:05:00 ERROR pool empty\n[600x, last 10:09:59] 10:00:00" in patterns
    assert page.startswith(LOG[:15_000]) and "pool empty" in searched and "served" not in searched
    assert "only 2" in past_the_end


def test_a_table_too_long_to_show_keeps_its_heading_and_its_odd_row(api, provider, target):
    shown = first_result(api, provider, target, PODS)
    assert shown.startswith("NAME STATUS\n") and "[1x] web-2000 Evicted" in shown


@pytest.mark.parametrize(
    "text",
    [PODS[:10_000], "\n".join(LINES[:200]), json.dumps([{"id": n} for n in range(5_000)], indent=2)],
    ids=["a table that fits", "a short log", "a document"],
)
def test_other_results_keep_their_lines(api, provider, target, text):
    assert first_result(api, provider, target, text).startswith(text[:10_000])


def test_a_result_that_only_says_what_was_searched_is_no_data(api, provider, target):
    events = api.ask(provider.script(target.probe("Nothing found: no lines.").call("read")).ask)
    assert (events.results[0]["status"], events.results[0]["data"]) == ("no_data", "Nothing found: no lines.")
