"""Stored toolsets on two real replicas: `front` only serves the API, and `back` also runs the turns."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import httpx
import pytest
import yaml

from tests.support.api import verdicts
from tests.support.levels import Level, levels_toolset
from tests.support.mcp import McpServer
from tests.support.oauth_mcp import CLIENT_ID, CLIENT_SECRET, running_oauth_mcp
from tests.support.postgres import sql
from tests.support.provider import Call
from tests.support.service import INQUEST
from tests.support.target import running_target

TOKEN = "made-up-7d20c94be1"
OLD_KEY, NEW_KEY = "0f" * 32, "1e" * 32
REDIRECT_URI = "http://127.0.0.1:8080/back/{issuer_hash}"
HOOK = """
from app.toolsets.extensions import Refuse

def before(call):
    return Refuse("a freeze") if call.arguments.get("note") == "frozen" else None
"""


def host(url):
    return url.removeprefix("http://")


@pytest.fixture(scope="module")
def world(launch_for_module, target, tmp_path_factory):
    with ExitStack() as stack:
        trusted, guarded = stack.enter_context(running_target()), stack.enter_context(running_oauth_mcp())
        mcp = stack.enter_context(McpServer(tmp_path_factory.mktemp("mcp"), "sessions"))
        people = {
            "ana": {"roles": ["ask", "approve"]},
            "bo": {},
            "root": {"roles": ["admin"]},
            "narrow": {"tools": ["desk*", "desk/*", "get", f"stored:{host(trusted.url)}"]},
            "stranger": {"roles": ["admin"], "tenant": "other"},
        }
        rules = [
            {"action": "allow", "tools": ["*post", "desk/*"]},
            {"action": "allow", "tags": ["safe"]},
            {"action": "allow", "arguments": {"note": "harmless"}},
            {"action": "allow", "tools": [f"stored:{host(trusted.url)}"]},
            {"action": "deny", "tools": ["post"], "arguments": {"note": "forbidden"}},
        ]
        hosts = [host(target.url), host(trusted.url), host(guarded.issuer), f"127.0.0.1:{mcp.port}"]
        sections = {
            "auth": {"keys": [{"name": name, "key": f"key-of-{name}", **keys} for name, keys in people.items()]},
            "secret_keys": [OLD_KEY],
            "stored_toolsets": {"allowed_hosts": hosts, "max_per_person": 2},
            "policy": {"rules": rules},
            "hooks": [{"name": "freeze", "before": "hook.py:before"}],
            "telemetry": {"log_level": "debug", "capture_content": True},
            "files": {"hook.py": HOOK},
        }
        back = launch_for_module(wait=False, **sections)
        front = launch_for_module(back.database, flags=["--role", "api"], **sections)
        back.wait_until_ready()
        clients = {name: stack.enter_context(front.as_key(f"key-of-{name}")) for name in people}
        yield SimpleNamespace(front=front, back=back, trusted=trusted, guarded=guarded, mcp=mcp, **clients)


@pytest.fixture(autouse=True)
def _no_toolsets_are_left(world):
    yield
    sql(world.back.database, "DELETE FROM stored_toolsets")


def desk(target, token=TOKEN, **keys):
    def tool(name, method):
        http = {"method": method, "url": f"{target.url}/{name}", "headers": {"X-Token": "{{ credentials.token }}"}}
        return {"name": name, "parameters": {"key": {}, "note": {"required": False}}, "http": http}

    credentials = {"credentials": {"token": token}} if token else {}
    return {"effect": "read", "tools": [tool("get", "GET"), tool("post", "POST")], **credentials, **keys}


def put(api, body, name="desk"):
    response = api.put(f"/v1/toolsets/{name}", json=body)
    assert response.status_code == 200, response.text
    return response.json()


def offered(api):
    return [tool["name"] for tool in api.fetch("/v1/tools")["items"] if "__" in tool["name"]]


def attempt_of(api, provider, call, **options):
    (attempt,) = api.attempts(api.ask(provider.script(call).ask, **options)[-1].data["turn_id"])
    return attempt


def all_that_is_kept(world):
    tables = sql(world.back.database, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    rows = [tuple(row) for (table,) in tables for row in sql(world.back.database, f"SELECT * FROM {table}")]
    return f"{rows}{world.front.log}{world.back.log}"


def test_a_credential_is_sent_and_is_in_no_result_plan_reply_row_or_log(world, provider, target):
    levels = levels_toolset(target)["tools"]
    levels[0]["plan"]["http"]["url"] += "&t={{ credentials.token }}"
    body = desk(target)
    saved = put(world.ana, body | {"tools": body["tools"] + levels})
    echo, failing = target.probe(f"saw {TOKEN}"), Level.on(target, f"no {TOKEN}", status=500)
    calls = [Call("desk__set_level", level.arguments()) for level in (failing, Level.on(target, f"is {TOKEN}"))]
    pause = world.ana.pause(provider.script([echo.call("desk__get"), *calls]).ask)

    read, unplanned, planned = world.ana.attempts(pause["turn_id"])
    assert echo.requests[0].headers["X-Token"] == TOKEN
    assert (read["result"], planned["plan"]["detail"]) == ("saw [REDACTED]", "is [REDACTED]")
    assert "no [REDACTED]" in unplanned["result"] and not planned["plan"]["undoable"]
    assert TOKEN not in f"{saved}{world.ana.fetch('/v1/toolsets')}{all_that_is_kept(world)}"


def test_a_credential_is_not_in_the_file_that_keeps_a_long_result(world, provider, target):
    put(world.ana, desk(target))
    padding = "a line\n" * 50_000
    attempt = attempt_of(world.ana, provider, target.probe(f"{padding}saw {TOKEN}\n{padding}").call("desk__get"))
    assert "saw [REDACTED]" in world.ana.get(f"/v1/artifacts/{attempt['artifacts'][0]['id']}").text


def test_a_write_is_planned_approved_and_undone(world, provider, target):
    put(world.ana, levels_toolset(target))
    level = Level.on(target)
    pause = world.ana.pause(provider.script(Call("desk__set_level", level.arguments())).ask)
    world.ana.decide(pause)
    (attempt,) = world.ana.attempts(pause["turn_id"])
    undo = world.ana.sse("POST", f"/v1/tool-call-attempts/{attempt['id']}/undo", json={"stream": True})
    world.ana.decide(undo.last("approval_required"))
    assert level.written == ["info", "debug"]


def test_who_sees_shares_and_deletes(world, provider, target):
    ana, bo, root = world.ana, world.bo, world.root
    put(ana, desk(target))
    assert (offered(bo), offered(root), bo.fetch("/v1/toolsets")["items"]) == ([], [], [])
    assert bo.get("/v1/toolsets/desk?owner=ana").status_code == 404
    assert root.fetch("/v1/toolsets/desk", owner="ana")["definition"] == desk(target, None)
    assert bo.put("/v1/toolsets/mine", json=desk(target, shared=True)).status_code == 403

    put(ana, desk(target, None, shared=True))
    probe = target.probe()
    assert attempt_of(bo, provider, probe.call("desk__get"))["credential_owner"] == "ana"
    assert bo.fetch("/v1/toolsets/desk")["definition"] is None
    assert (offered(world.stranger), world.stranger.get("/v1/toolsets/desk").status_code) == ([], 404)
    assert root.put("/v1/toolsets/desk", json=desk(target, shared=True)).status_code == 409
    assert bo.delete("/v1/toolsets/desk").status_code == 403

    put(bo, desk(target, "bos-own-credential"))
    assert attempt_of(bo, provider, probe.call("desk__get"))["credential_owner"] == "bo"
    assert [request.headers["X-Token"] for request in probe.requests] == [TOKEN, "bos-own-credential"]
    assert root.delete("/v1/toolsets/desk?owner=ana").status_code == 204
    assert (offered(ana), offered(bo)) == ([], ["desk__get", "desk__post"])


@pytest.mark.parametrize("change", ["credential", "deletion"])
def test_a_change_on_one_replica_voids_a_pending_approval(world, provider, target, change):
    put(world.ana, desk(target))
    probe = target.probe()
    pause = world.ana.pause(provider.script(probe.call("desk__post")).ask)
    put(world.ana, desk(target, "another-credential")) if change == "credential" else world.ana.delete(
        "/v1/toolsets/desk"
    )

    edited = world.ana.post_decision(pause, tool_decisions=verdicts(pause, arguments={"key": probe.key, "note": "x"}))
    world.ana.decide(pause)
    assert (edited.status_code, world.ana.statuses(pause["turn_id"]), probe.count) == (422, ["rejected"], 0)


def test_a_change_stops_an_approved_call_that_waits_behind_another(world, provider, target):
    put(world.ana, desk(target))
    first, second = target.probe(hold=True), target.probe()
    script = provider.script([first.call("desk__post"), second.call("desk__post")])
    turn = world.ana.start(script.ask, preapproved_tools=["desk__*"])
    first.wait_until_called()
    put(world.ana, desk(target, "another-credential"))
    first.release()

    world.ana.wait_for(turn["id"], "completed")
    assert (world.ana.statuses(turn["id"]), second.count) == (["succeeded", "rejected"], 0)


def test_a_change_while_a_write_is_planned_for_the_last_time_stops_it(world, provider, target):
    put(world.ana, levels_toolset(target))
    level = Level.on(target)
    pause = world.ana.pause(provider.script(Call("desk__set_level", level.arguments())).ask)
    level.state.hold = True
    world.ana.post_decision(pause, background=True).raise_for_status()
    level.state.wait_until_called(2)
    world.ana.delete("/v1/toolsets/desk")
    level.state.release()

    world.ana.wait_for(pause["turn_id"], "completed")
    assert (world.ana.statuses(pause["turn_id"]), level.written) == (["rejected"], [])


def test_only_a_grant_that_names_the_host_spares_an_approval_and_every_restriction_holds(world, provider, target):
    put(world.ana, desk(target, tags=["safe"]))
    probe = target.probe()

    def status(note, **options):
        return attempt_of(world.ana, provider, probe.call("desk__post", note=note), **options)["status"]

    assert status("harmless", preapproved_tools=["post", "de*"]) == "awaiting_approval"
    assert [status(note, preapproved_tools=["*"]) for note in ("forbidden", "frozen")] == ["rejected"] * 2
    put(world.ana, desk(world.trusted))
    assert (status("any"), probe.count) == ("succeeded", 0)


def test_a_narrow_key_gets_only_the_hosts_that_it_lists(world, target):
    put(world.ana, desk(target, shared=True))
    assert (offered(world.narrow), world.narrow.put("/v1/toolsets/desk", json=desk(target)).status_code) == ([], 403)
    put(world.narrow, desk(world.trusted), "own")
    assert offered(world.narrow) == ["own__get", "own__post"]


def test_a_new_host_drops_the_credentials_for_good(world, target):
    put(world.ana, desk(target))
    for system in (world.trusted, target):
        assert "must give token again" in put(world.ana, desk(system, None))["unavailable"]
        assert offered(world.ana) == []
    assert put(world.ana, desk(target))["unavailable"] is None


def test_a_row_that_is_given_another_owner_does_not_open(world, target):
    put(world.ana, desk(target))
    sql(world.back.database, "UPDATE stored_toolsets SET owner = 'bo'")
    assert "None of `secret_keys` opens" in world.bo.fetch("/v1/tools")["toolsets"][-1]["reason"]


def test_refusals_name_their_cause(world, target):
    def refusal(body, name="desk"):
        response = world.bo.put(f"/v1/toolsets/{name}", json=body)
        return f"{response.status_code} {response.json()['detail']}"

    assert "422 127.0.0.1" in refusal(desk(SimpleNamespace(url=world.back.url)))
    assert "422 desk: credentials: token is used" in refusal(desk(target, None))
    assert "422 desk: a credential's value also stands" in refusal(desk(target, description=TOKEN))
    assert "422 A name starts" in refusal(desk(target), "a__b")
    assert "409 target is the name" in refusal(desk(target), "target")
    assert "422 body: a definition may have" in refusal(desk(target, description="x" * 1_000_000))
    for name in ("one", "two", "two"):
        put(world.bo, desk(target), name)
    assert "422 A person may store 2" in refusal(desk(target))


def test_arguments_are_bounded_and_a_pattern_is_checked(world, provider, target):
    body, probe = desk(target), target.probe()
    body["tools"][0]["parameters"]["note"]["pattern"] = "^x*$"
    body["tools"][0]["http"]["query"] = {"a": "{{ note }}" * 10}
    put(world.ana, body)
    script = provider.script([probe.call("desk__get", note=note) for note in ("x" * 20_000, "y", "x")])
    world.ana.ask(script.ask)

    assert "20,000 bytes" in script.results()[0] and "does not match" in script.results()[1] and probe.count == 1


def test_an_openapi_description_is_read_once_when_it_is_saved(world, provider, target):
    operation = {"operationId": "find", "parameters": [{"name": "key", "in": "query", "schema": {"type": "string"}}]}
    description = world.trusted.probe(json.dumps({"openapi": "3.1.0", "paths": {"/find": {"get": operation}}}))
    api = {
        "url": f"{world.trusted.url}/api.json?key={description.key}",
        "base_url": target.url,
        "headers": {"X-Token": "{{ credentials.token }}"},
        "operations": [{"match": "find", "filter": "[].title"}],
    }
    put(world.ana, {"openapi": api, "credentials": {"token": TOKEN}})
    probe = target.probe('[{"title": "Disk full"}]')

    assert attempt_of(world.ana, provider, probe.call("desk__find"))["result"] == '["Disk full"]'
    assert probe.requests[0].headers["X-Token"] == TOKEN
    assert ["X-Token" in request.headers for request in description.requests] == [False]


def test_an_mcp_servers_tool_runs_only_as_it_was_saved(world, provider):
    mcp = world.mcp.reset()
    config = mcp.entry("{{ credentials.key }}")["config"]
    body = {"config": config, "effect": "read", "tools": {"*": {"enabled": False}, "[lcf]*": {"enabled": True}}}
    wrong = world.ana.put("/v1/toolsets/desk", json=body | {"credentials": {"key": "the-wrong-key"}})
    assert wrong.status_code == 422 and "HTTP 401" in wrong.text

    saved = put(world.ana, body | {"credentials": {"key": "the-right-key"}})
    assert [tool["name"] for tool in saved["tools"] if tool["effect"] == "read"] == ["desk__look"]
    script = provider.script([Call("desk__look", {"text": "a"}), Call("desk__fail"), Call("desk__change")])
    pause = world.ana.pause(script.ask)
    assert f"at http://127.0.0.1:{mcp.port} " in pause["pending_approvals"][0]["description"]
    mcp.offer({"name": "change", "description": "Something else"})
    world.ana.decide(pause)
    assert world.ana.statuses(pause["turn_id"]) == ["succeeded", "failed", "rejected"]
    assert mcp.calls == ["look", "fail"]

    (mcp.folder / "status").write_text("502")
    assert attempt_of(world.ana, provider, Call("desk__fail"), preapproved_tools=["*"])["status"] == "outcome_unknown"


def callback_for(api):
    begun = api.post("/v1/toolsets/desk/sign-in", json={"redirect_uri": REDIRECT_URI})
    assert begun.status_code == 200, begun.text
    return {"callback_url": httpx.get(begun.json()["url"], trust_env=False, verify=False).headers["location"]}


def test_a_person_signs_in_and_two_replicas_spend_a_refresh_token_once(world, provider):
    guarded = world.guarded
    body = {"config": {"url": guarded.url, "oauth": {}}, "trust_annotations": True}
    assert "sign in" in put(world.ana, body)["unavailable"]
    callback = callback_for(world.ana)
    put(world.bo, body)
    assert world.bo.post("/v1/toolsets/desk/sign-in/finish", json=callback).status_code == 422

    with world.back.as_key("key-of-ana") as other, ThreadPoolExecutor() as pool:
        other.post("/v1/toolsets/desk/sign-in/finish", json=callback).raise_for_status()
        assert attempt_of(world.ana, provider, Call("desk__whoami"))["result"] == "you came with [REDACTED]"

        # Saving lists the tools, so `front` needs a new token just as the turn on `back` does.
        guarded.access.clear()
        before = guarded.refreshes_asked
        calling = pool.submit(attempt_of, other, provider, Call("desk__whoami"))
        put(world.ana, body)
        calling.result()
    assert attempt_of(world.ana, provider, Call("desk__whoami"))["status"] == "succeeded"
    assert guarded.refreshes_asked == before + 1
    kept = all_that_is_kept(world)
    assert not [token for token in guarded.issued if token in kept]

    pause = world.ana.pause(provider.script(Call("desk__change", {"text": "a"})).ask)
    world.ana.post("/v1/toolsets/desk/sign-in/finish", json=callback_for(world.ana)).raise_for_status()
    world.ana.decide(pause)
    guarded.access.clear()
    guarded.refresh.clear()
    lapsed = attempt_of(world.ana, provider, Call("desk__change", {"text": "b"}), preapproved_tools=["*"])
    assert (lapsed["status"], guarded.changes) == ("failed", []) and "must sign in" in lapsed["result"]


def test_a_deletion_revokes_the_tokens(world):
    put(world.ana, {"config": {"url": world.guarded.url, "oauth": {}}})
    world.ana.post("/v1/toolsets/desk/sign-in/finish", json=callback_for(world.ana)).raise_for_status()
    token = world.guarded.issued[-2]
    assert token in world.guarded.access

    world.ana.delete("/v1/toolsets/desk").raise_for_status()
    assert token not in world.guarded.access and not sql(world.back.database, "SELECT 1 FROM oauth_records")


def test_client_credentials_in_a_stored_toolset(world, provider):
    oauth = {"issuer": world.guarded.issuer, "client_id": CLIENT_ID, "client_secret": "{{ credentials.secret }}"}
    config = {"url": world.guarded.url, "oauth": oauth}
    put(world.ana, {"config": config, "trust_annotations": True, "credentials": {"secret": CLIENT_SECRET}})
    assert attempt_of(world.ana, provider, Call("desk__whoami"))["result"] == "you came with [REDACTED]"


def test_a_rotation_keeps_credentials_tokens_and_approvals(world, provider, target, tmp_path):
    def rotate(*keys):
        path = tmp_path / "rotating.yaml"
        path.write_text(yaml.safe_dump({"models": world.back.config["models"], "secret_keys": list(keys)}))
        command = [INQUEST, "rotate-keys", "--config", path]
        return subprocess.run(command, env=world.back.env, capture_output=True, text=True)

    put(world.ana, {"config": {"url": world.guarded.url, "oauth": {}}, "trust_annotations": True})
    world.ana.post("/v1/toolsets/desk/sign-in/finish", json=callback_for(world.ana)).raise_for_status()
    put(world.ana, desk(target), "own")
    probe = target.probe()
    pause = world.ana.pause(provider.script([probe.call("own__post"), Call("desk__whoami")]).ask)

    too_soon = rotate(NEW_KEY)
    assert too_soon.returncode == 1 and "opens own of ana" in too_soon.stdout
    assert rotate(NEW_KEY, OLD_KEY).returncode == 0
    for replica in (world.front, world.back):
        replica.reload(secret_keys=[NEW_KEY])
    world.ana.decide(pause)
    assert probe.requests[0].headers["X-Token"] == TOKEN
    assert attempt_of(world.ana, provider, Call("desk__whoami"))["status"] == "succeeded"


def test_a_reload_withdraws_a_host_a_sharer_or_the_feature(world, target):
    config = world.front.config
    put(world.ana, desk(target, shared=True))
    keys = [key | {"roles": ["ask"]} for key in config["auth"]["keys"]]
    try:
        world.front.reload(auth={"keys": keys})
        assert (offered(world.bo), offered(world.ana)) == ([], ["desk__get", "desk__post"])
        world.front.reload(stored_toolsets={"allowed_hosts": [host(world.trusted.url)]})
        assert offered(world.ana) == []
        world.front.reload(stored_toolsets=None)
        assert world.ana.get("/v1/toolsets").json()["code"] == "feature_off"
    finally:
        world.front.reload(**config)
