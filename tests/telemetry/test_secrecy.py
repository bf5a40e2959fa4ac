"""Follows secrets and content through a real service, into everything that it stores or sends."""

import base64
import json

import pytest

from tests.support.postgres import sql
from tests.support.provider import Call, Reply
from tests.support.receiver import running_receiver
from tests.support.target import TARGET_TOKEN
from tests.support.waiting import eventually

API_KEY = "api-key-31d4d96e407a"
PROVIDER_KEY = "provider-key-0123"
FOUND_PASSWORD = "unconfigured-9f2c"
CONTENT = "customer-4711"
LEAKY_TOOL = {
    "name": "leaky",
    "description": "Prints its environment's token in several ways",
    "effect": "read",
    "script": 'echo "{{ env.TARGET_TOKEN }}"; echo "{{ env.TARGET_TOKEN }}" | base64; exit 3',
}


@pytest.fixture(scope="module")
def receiver():
    with running_receiver() as running:
        yield running


@pytest.fixture(scope="module")
def talkative(launch_for_module, receiver, target):
    return launch_for_module(
        env={"INQUEST_API_KEY": API_KEY, "OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url, "OTEL_BSP_SCHEDULE_DELAY": 50},
        toolsets={"target": target.toolset(), "local": {"description": "Local", "tools": [LEAKY_TOOL]}},
        telemetry={"log_level": "debug", "access_log": True},
        webhooks=[{"name": "pager", "url": f"{receiver.url}/hook", "secret": "QUJD" * 8}],
    )


def everything(service, receiver, api, script, turn_id):
    eventually(lambda: sum(turn_id.encode() in post.body for post in receiver.posts["/hook"]) == 2)
    eventually(
        lambda: any(b"invoke_agent" in p.body and turn_id.encode() in p.body for p in receiver.posts["/v1/traces"])
    )
    tables = [row[0] for row in sql(service.database, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'")]
    return {
        **{table: str([row[0] for row in sql(service.database, f"SELECT t::text FROM {table} t")]) for table in tables},
        "stream": str(api.events(turn_id)),
        "prompts": json.dumps(script.requests),
        "tools": api.get("/v1/tools").text,
        "webhooks": str(receiver.posts["/hook"]),
        "spans": str(receiver.posts["/v1/traces"]),
        "metrics": api.get("/metrics").text,
        "log": service.log,
    }


def test_secrets_go_nowhere_and_content_stays_out_of_telemetry(talkative, receiver, provider, target):
    echo = f"{CONTENT}: bad {TARGET_TOKEN} {API_KEY} {PROVIDER_KEY} postgres://app:{FOUND_PASSWORD}@db"
    read, write = target.probe(echo), target.probe(echo, status=500)
    calls = [read.call("read", note=CONTENT), Call("leaky"), Call(CONTENT), write.call("write", note=CONTENT)]
    script = provider.script(Reply(CONTENT, calls), f"It was {CONTENT}.")
    with talkative.as_key(API_KEY) as api:
        pause = api.pause(f"{script.ask} {CONTENT} {TARGET_TOKEN}", instructions=API_KEY, metadata={API_KEY: [API_KEY]})
        (call,) = pause["pending_approvals"]
        decision = {"tool_call_id": call["tool_call_id"], "approved": True, "feedback": f"{CONTENT} {TARGET_TOKEN}"}
        api.decide(pause, tool_decisions=[decision], ask=f"And {TARGET_TOKEN}?").last("ai_answer_end")
        api.get("/v1/tool-call-attempts", params={"person": CONTENT})
        places = everything(talkative, receiver, api, script, pause["turn_id"])

    assert write.requests[0].headers["Authorization"] == f"Bearer {TARGET_TOKEN}"
    assert f"{CONTENT}: bad [REDACTED] [REDACTED] [REDACTED] postgres://app:[REDACTED]@db" in script.results()[0]
    assert script.results()[1].count("[REDACTED]") == 2
    secrets = TARGET_TOKEN, base64.b64encode(TARGET_TOKEN.encode()).decode()[:24], API_KEY, PROVIDER_KEY, FOUND_PASSWORD
    assert [(place, secret) for place, text in places.items() for secret in secrets if secret in text] == []
    assert [place for place in ("log", "spans", "metrics") if CONTENT in places[place]] == []

    records = [json.loads(line) for line in talkative.log.splitlines()]
    of_turn = [record for record in records if record.get("turn_id") == pause["turn_id"]]
    assert f"admin approved the call {call['tool_call_id']} to write" in [record["message"] for record in of_turn]
    assert all(record["conversation_id"] == pause["conversation_id"] and record["trace_id"] for record in of_turn)
    assert any('"GET /v1/tool-call-attempts HTTP/1.1" 200' in record["message"] for record in records)
