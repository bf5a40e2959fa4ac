import json
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

JSON = {"Content-Type": "application/json"}


def body(**fields):
    return json.dumps({"ask": "x", **fields}).encode()


def tool(name, **function):
    return {"type": "function", "function": {"name": name, **function}}


BAD = {
    "no ask": (b"{}", 422, "ask"),
    "blank": (body(ask=" \x00"), 422, "ask"),
    "typo": (body(straem=True), 422, "straem"),
    "model": (body(model="gone"), 422, "main"),
    "modes": (body(stream=True, background=True), 422, "not both"),
    "steps": (body(max_steps=0), 422, "max_steps"),
    "shadow": (body(client_tools=[tool("write")]), 422, "server's tools"),
    "twins": (body(client_tools=[tool("a"), tool("a")]), 422, "same name"),
    "schema": (body(client_tools=[tool("a", parameters={"type": 7})]), 422, "JSON Schema"),
    "choice": (body(tool_choice=tool("gone")), 422, "tool_choice"),
    "format": (body(response_format={"type": "poem"}), 422, "response_format"),
    "reference": (
        body(response_format={"type": "json_schema", "json_schema": {"schema": {"$ref": "#/missing"}}}),
        422,
        "response_format: not a usable JSON Schema",
    ),
    "crowded": (body(metadata={"a": [0] * 100_000}), 413, "100,000 keys and values"),
    "wildcards": (body(allowed_tools=["*a" * 100] * 21), 422, "wildcards"),
    "nan": (body(metadata={"a": float("nan")}), 422, "finite"),
    "big": (body(metadata={"a": 10**30}), 422, "64 bits"),
    "deep": (b'{"ask": "x", "metadata": {"a": ' + b"[" * 99 + b"]" * 99 + b"}}", 422, "nested"),
    "abyss": (b"[" * 50_000, 422, "nested"),
    "broken": (b'{"ask": ', 422, "not JSON"),
    "bytes": (b'{"ask": "\xff"}', 422, "UTF-8"),
    "conversation": (body(conversation_id=str(uuid.UUID(int=1))), 404, "conversation"),
    "huge": (body(ask="x" * 9_000_000), 413, "8 MiB"),
}


@pytest.mark.parametrize("case", BAD)
def test_a_bad_request_gets_a_problem_that_names_the_cause(api, case):
    content, status, cause = BAD[case]
    reply = api.post("/v1/turns", content=content, headers=JSON)
    assert (reply.status_code, reply.headers["content-type"]) == (status, "application/problem+json")
    assert cause in reply.json()["detail"]


def test_a_body_without_a_length_is_limited_too(api):
    assert api.post("/v1/turns", content=(b" " * 2**20 for _ in range(9)), headers=JSON).status_code == 413


def test_a_body_saved_with_a_byte_order_mark_is_read(api):
    assert api.post("/v1/turns", content=b"\xef\xbb\xbf" + body() + b"\r\n", headers=JSON).status_code == 200


def test_a_forgotten_content_type_is_explained(api):
    reply = api.post("/v1/turns", content=body(), headers={"Content-Type": "application/x-www-form-urlencoded"})
    assert "Content-Type" in reply.json()["detail"]


@pytest.mark.parametrize("path", ["/v1/turns/nonsense", f"/v1/turns/{uuid.UUID(int=1)}/events", "/v1/nothing"])
def test_what_does_not_exist_is_404(api, path):
    reply = api.get(path)
    assert (reply.status_code, reply.json()["code"]) == (404, "not_found")


def test_an_idempotency_key_gives_one_turn_however_it_is_raced_or_answered(api, provider):
    script = provider.script("Once.")
    headers = {"Idempotency-Key": script.ask}
    with ThreadPoolExecutor(6) as pool:
        turns = list(pool.map(lambda _: api.post("/v1/turns", json={"ask": script.ask}, headers=headers), range(6)))
    (turn_id,) = {turn.json()["id"] for turn in turns}
    assert api.sse("POST", "/v1/turns", json={"ask": script.ask, "stream": True}, headers=headers) == api.events(
        turn_id
    )
    assert len(script.requests) == 1
    assert api.post("/v1/turns", json={"ask": "Other."}, headers=headers).status_code == 422


def test_the_schema_describes_the_events_and_has_no_loose_references(api):
    schema = api.fetch("/openapi.json")
    components = schema["components"]["schemas"]
    assert {"approval_required", "ai_message_delta"} <= {event["title"] for event in components["Event"]["oneOf"]}
    referred = {part.partition('"')[0] for part in json.dumps(schema).split("#/components/schemas/")[1:]}
    assert referred <= components.keys()


def test_tools_and_models_are_listed(api):
    assert [(m["name"], m["default"]) for m in api.fetch("/v1/models")["items"]] == [("main", True), ("small", False)]
    first = api.fetch("/v1/tools", limit=2)
    assert [(item["name"], item["effect"]) for item in first["items"]] == [("read", "read"), ("write", "write")]
    assert api.fetch("/v1/tools", cursor=first["next_cursor"])["items"][0]["name"] == "idempotent_write"
