"""Who sees a turn, who wrote a message, and what a withdrawn key still grants."""

import json
from itertools import takewhile

import pytest

from tests.support.api import verdicts
from tests.support.waiting import eventually

ROLES = {"asker": ["ask"], "approver": ["approve"], "admin": ["admin"], "leaver": ["ask", "approve"]}


def keys(*without):
    return {"keys": [{"name": n, "key": n * 8, "roles": roles} for n, roles in ROLES.items() if n not in without]}


@pytest.fixture(scope="module")
def guarded(launch_for_module):
    return launch_for_module(auth=keys())


@pytest.fixture
def people(guarded):
    if guarded.config["auth"] != keys():
        guarded.reload(auth=keys())
    apis = {name: guarded.as_key(name * 8) for name in ROLES}
    yield apis
    for api in apis.values():
        api.close()


def test_a_turn_that_gives_404_shows_nowhere_else_not_even_to_the_model(people, provider, target):
    asker, admin = people["asker"], people["admin"]
    script = provider.script("Hello.", target.probe("for admins only").call("read"), "Private answer.")
    conversation = asker.ask(script.ask).last("ai_answer_end")["conversation_id"]
    hidden = admin.ask("Private question?", conversation_id=conversation).last("ai_answer_end")["turn_id"]

    assert asker.get(f"/v1/turns/{hidden}").status_code == 404
    paths = [f"/v1/conversations/{conversation}", "/v1/conversations", "/v1/tool-call-attempts"]
    seen = "".join(asker.get(path).text for path in paths)
    before = len(script.requests)
    asker.ask("What was said?", conversation_id=conversation)
    seen += json.dumps(script.requests[before])
    assert not [text for text in (hidden, "Private", "for admins only") if text in seen]
    assert "for admins only" in admin.get(paths[0]).text


def test_no_route_shows_a_hidden_turn_of_ones_own_conversation(people, provider, target):
    asker, admin = people["asker"], people["admin"]
    read, remembered, waiting = target.probe("Concealed result"), target.probe(), target.probe()
    steps = read.call("read"), *(probe.call("write", note="Concealed note") for probe in (remembered, waiting))
    own = asker.ask(provider.script("Hello.", *steps).ask, conversation_key="shared").last("ai_answer_end")
    file = admin.upload("Concealed.log", b"Concealed log")["id"]
    options = {"conversation_id": own["conversation_id"], "attachments": [file], "metadata": {"Concealed": "label"}}
    first = admin.pause("Concealed question?", **options)
    pause = admin.decide(first, tool_decisions=verdicts(first, remember=True)).last("approval_required")
    attempt = admin.attempts(pause["turn_id"])[0]["id"]
    ids = {"turn_id": pause["turn_id"], "attempt_id": attempt, "artifact_id": file, "chat_id": "shared"}
    ids |= {"conversation_id": own["conversation_id"], "schedule_id": file, "name": "target"}
    routes = [path for path, methods in admin.fetch("/openapi.json")["paths"].items() if "get" in methods]
    # The feed never ends, so it is read apart.
    paths = [route.format(**ids) for route in routes if route != "/v1/events"]
    tools = {
        "follow_investigation": {"turn_id": pause["turn_id"], "wait_seconds": 0},
        "read_tool_call": {"attempt_id": attempt},
        "list_investigations": {},
        "read_journal": {},
    }

    def all_that_is_shown(api):
        shown = {path: api.get(path).text for path in paths}
        for name, arguments in tools.items():
            call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
            shown[name] = api.post("/mcp", json=call, headers={"Accept": "application/json, text/event-stream"}).text
        return {where for where, text in shown.items() if "Concealed" in text or pause["turn_id"] in text}

    assert all_that_is_shown(asker) == set()
    assert all_that_is_shown(admin) > {*tools, "/v1/approvals", "/v1/remembered-approvals", f"/v1/artifacts/{file}"}
    for search in ({"q": "Concealed"}, {"metadata.Concealed": "label"}):
        assert "shared" not in asker.get("/v1/conversations", params=search).text
    last = asker.ask("And now?").last("ai_answer_end")["turn_id"]
    with asker.live("GET", "/v1/events", params={"after": 0}) as events:
        assert pause["turn_id"] not in takewhile(lambda each: each != last, (event.data["turn_id"] for event in events))


def test_every_message_has_its_author(people, provider, target):
    pause = people["asker"].pause(provider.script(target.probe().call("write")).ask)
    alone = people["approver"].post(f"/v1/turns/{pause['turn_id']}/decisions", json={"ask": "Also this."})
    assert alone.status_code == 403

    people["approver"].decide(pause, ask="Then check.").last("ai_answer_end")

    authors = people["asker"].fetch(f"/v1/conversations/{pause['conversation_id']}")["authors"]
    assert [f"{author['kind']} {author['name']}" for author in authors] == [
        *("person asker", "model main", "tool write", "person approver", "model main")
    ]


def test_a_withdrawn_key_preapproves_nothing_and_its_stream_ends(guarded, people, provider, target):
    read, write = target.probe(hold=True), target.probe()
    script = provider.script(read.call("read"), write.call("write"))
    body = {"ask": script.ask, "stream": True, "preapproved_tools": ["*"]}
    with people["leaver"].live("POST", "/v1/turns", json=body) as events:
        turn_id = next(events).data["turn_id"]
        read.wait_until_called()
        guarded.reload(auth=keys("leaver"))
        read.release()
        assert "tool_calling_result" not in [event.name for event in events]

    assert len(people["admin"].wait_for(turn_id, "paused")["pending_approvals"]) == 1
    assert write.count == 0


def test_a_withdrawn_keys_approvals_no_longer_count(guarded, people, provider, target):
    held, waiting = target.probe(hold=True), target.probe()
    pause = people["asker"].pause(provider.script([held.call("write"), waiting.call("write")]).ask)
    people["leaver"].post_decision(pause, background=True)
    held.wait_until_called()
    guarded.reload(auth=keys("leaver"))
    held.release()

    eventually(lambda: people["admin"].statuses(pause["turn_id"]) == ["succeeded", "awaiting_approval"])
    assert waiting.count == 0
