"""A database that the release wrote opens whole in this version, and its unfinished work goes on."""

import asyncio
import json
import re
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import asyncpg
import pytest
from standardwebhooks import Webhook

from tests.compatibility.deployment import ALERTS, CONFIG, KEYED_TURN, KEYS, RELEASED, SUMMARY, answer_to, deploy
from tests.support.api import verdicts
from tests.support.programs import require_program
from tests.support.provider import Call
from tests.support.receiver import running_receiver
from tests.support.target import running_target
from tests.support.waiting import eventually

RECORDING = (RELEASED / "recording.json").read_text()
TURNS = json.loads(RECORDING)["turns"]
STARTED = datetime.fromisoformat(json.loads(RECORDING)["started"])
TIME = re.compile(r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d:\d\d")


def moved(text, start):
    """The text as if the recording had begun at `start`. Earlier times came from a caller, and stay."""

    def move(match):
        time = datetime.fromisoformat(match[0])
        return (start + (time - STARTED)).isoformat(match[1]) if time >= STARTED else match[0]

    return TIME.sub(move, text)


async def restore(database, dump):
    connection = await asyncpg.connect(database)
    try:
        await connection.execute(dump)
    finally:
        await connection.close()


@pytest.fixture(scope="module")
def upgrade(launch_for_module, postgres, provider):
    """Two copies: in `fresh` nothing is due yet, and in `later` the held alerts and the webhook are."""
    now = datetime.now(UTC).replace(microsecond=0, tzinfo=None)
    with running_target() as target, running_receiver() as receiver:

        def copy(name, start):
            database = postgres.new_database()
            asyncio.run(restore(database, moved((RELEASED / "database.sql").read_text(), start)))
            service = deploy(launch_for_module, database, provider, target, f"{receiver.url}/{name}")
            return SimpleNamespace(service=service, **json.loads(moved(RECORDING, start)))

        fresh, later = copy("fresh", now - timedelta(minutes=5)), copy("later", now - timedelta(hours=3))
        with (
            fresh.service.wait_until_ready().as_key(KEYS["oncall"]) as fresh.oncall,
            later.service.wait_until_ready().as_key(KEYS["oncall"]) as oncall,
            later.service.as_key(KEYS["asker"]) as asker,
        ):
            yield SimpleNamespace(fresh=fresh, later=later, oncall=oncall, asker=asker, target=target, hooks=receiver)


def released_part(today, released):
    """`today` without the keys that were added since."""
    if isinstance(today, dict) and isinstance(released, dict):
        return {key: released_part(today[key], released[key]) for key in released if key in today}
    if isinstance(today, list) and isinstance(released, list) and len(today) == len(released):
        return [released_part(*pair) for pair in zip(today, released, strict=True)]
    return today


def runs(upgrade, key):
    """How often the call with this key has run since the upgrade."""
    if file := {"command": "command_calls", "python": "python_calls", "mcp": "calls"}.get(key):
        path = upgrade.later.service.home / file
        return len(path.read_text().splitlines()) if path.exists() else 0
    return sum(request.arguments.get("key") == key for request in upgrade.target.requests)


def last_request(provider, scene):
    """The messages that the model last got in that scene's conversation."""
    texts = (json.dumps(request["messages"]) for request in reversed(provider.unscripted.requests))
    return next(text for text in texts if f"Play the scene {scene}." in text)


def continuing(upgrade, scene):
    return {"conversation_id": upgrade.asker.turn(TURNS[scene])["conversation_id"]}


def test_every_answer_is_as_it_was(upgrade):
    for path, released in upgrade.fresh.answers.items():
        assert released_part(answer_to(upgrade.fresh.oncall, path), released) == released, path


@pytest.mark.parametrize("kind", ["http", "command", "python", "mcp"])
def test_a_pending_write_runs_once_when_it_is_approved(upgrade, kind):
    api, turn = upgrade.oncall, upgrade.oncall.turn(TURNS[kind])
    assert runs(upgrade, kind) == 0

    events = api.decide(turn)
    assert api.post_decision(turn).json()["status"] == "completed"

    (attempt,) = api.attempts(turn["id"])
    assert (attempt["status"], attempt["error_code"], attempt["executions"]) == ("succeeded", None, 1)
    assert (runs(upgrade, kind), events[0].id) == (1, turn["last_event_id"] + 1)


@pytest.mark.parametrize("toolset", ["shell", "kubernetes"])
def test_a_pending_built_in_write_is_refused_with_the_reason(upgrade, toolset):
    if toolset == "kubernetes":
        require_program("kubectl")
    api = upgrade.oncall

    api.decide(api.turn(TURNS[toolset]))

    (attempt,) = api.attempts(TURNS[toolset])
    assert (api.turn(TURNS[toolset])["status"], attempt["status"], attempt["executions"]) == (
        "completed",
        "rejected",
        0,
    )
    assert "Propose it again" in attempt["result"]


def test_a_pending_client_call_takes_its_result(upgrade, provider):
    turn = upgrade.asker.turn(TURNS["client"])
    results = [{"tool_call_id": turn["pending_client_calls"][0]["tool_call_id"], "result": "Rack 12"}]

    upgrade.asker.decide(turn, tool_results=results).last("ai_answer_end")

    assert "Rack 12" in last_request(provider, "client")


def test_a_half_decided_turn_keeps_its_decisions_and_its_follow_up(upgrade, provider):
    api, turn = upgrade.oncall, upgrade.oncall.turn(TURNS["half_decided"])
    assert len(verdicts(turn)) == 1

    api.decide(turn).last("ai_answer_end")

    attempts = api.attempts(turn["id"])
    assert [(each["status"], each["executions"]) for each in attempts] == [
        ("succeeded", 1),
        ("denied", 0),
        ("succeeded", 1),
    ]
    assert [runs(upgrade, each["arguments"]["key"]) for each in attempts] == [1, 0, 1]
    assert "Then check the queue." in last_request(provider, "half_decided")


def test_a_remembered_approval_covers_its_call_and_no_other(upgrade, provider):
    steps = iter([Call("by_http", {"key": "remembered"}), Call("by_http", {"key": "another"})])
    script = provider.script(respond=lambda _: next(steps))

    pause = upgrade.asker.pause(script.ask, **continuing(upgrade, "remembered"))

    assert upgrade.asker.statuses(pause["turn_id"]) == ["succeeded", "awaiting_approval"]
    assert (runs(upgrade, "remembered"), runs(upgrade, "another")) == (1, 0)


@pytest.mark.parametrize(
    ("scene", "history"),
    [
        ("completed", "All is well."),
        ("failed", "no_such_tool"),
        ("cancelled", "by_http"),
        ("compacted", SUMMARY),
        ("settled", "may have taken effect"),
    ],
)
def test_a_conversation_goes_on_with_its_history(upgrade, provider, scene, history):
    script = provider.script(respond=lambda _: "Nothing new.")

    upgrade.asker.ask(script.ask, **continuing(upgrade, scene)).last("ai_answer_end")

    assert history in json.dumps(script.requests[0]["messages"][1:])


def test_an_unknown_outcome_can_be_settled_and_is_not_run_again(upgrade):
    (attempt,) = upgrade.oncall.attempts(TURNS["unsettled"])

    settled = upgrade.oncall.post(f"/v1/tool-call-attempts/{attempt['id']}/settlement", json={"happened": False}).json()

    assert (settled["status"], settled["settlement"]["happened"]) == ("outcome_unknown", False)
    assert runs(upgrade, attempt["arguments"]["key"]) == 0


def test_a_repeated_request_finds_its_turn(upgrade):
    assert upgrade.asker.post("/v1/turns", **KEYED_TURN).json().get("id") == TURNS["keyed"]
    repeated = upgrade.asker.post("/v1/hooks/alertmanager", json={"alerts": ALERTS}).json()
    assert set(repeated["turn_ids"]) == {TURNS["alert"], TURNS["held_alert"], TURNS["last_held_alert"]}


@pytest.mark.parametrize("scene", ["held_alert", "last_held_alert"])
def test_a_held_alert_starts_when_it_is_due(upgrade, scene):
    assert "Key Findings" in upgrade.oncall.wait_for(TURNS[scene], "completed")["sections"]
    assert upgrade.fresh.oncall.turn(TURNS[scene])["status"] == "queued"


def test_the_queued_webhook_is_delivered_and_signed(upgrade):
    (post,) = eventually(lambda: upgrade.hooks.posts["/later"])

    assert Webhook(CONFIG["webhooks"][0]["secret"]).verify(post.body, dict(post.headers)) == upgrade.later.webhook
