"""The costliest inputs that the limits allow, and some that they refuse. Each checks what it gets back."""

import base64
import itertools
import json
import uuid
from dataclasses import dataclass

from tests.support.api import Api
from tests.support.provider import Call, Provider, Reply
from tests.support.target import Target

_MANY = 99_000
_LEVELS = 29
_DOUBLING = {
    "$defs": {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(_LEVELS)}
    | {f"d{_LEVELS}": {"type": "object"}},
    "$ref": "#/$defs/d0",
}
# Cheap for an empty object. Its cost doubles with each level of the value.
_BRANCHING = {"allOf": [{"properties": {"a": {"$ref": "#"}}}] * 4}
_DENSE = [[]] * (_MANY // 2)
_DEEP = '{"a":' * 30 + "{}" + "}" * 30


def _in_pieces(text, size=50_000):
    return Reply(deltas=[{"content": text[at : at + size]} for at in range(0, len(text), size)])


def _format(schema):
    return {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}


def _many_writes():
    return [Call("write", {"key": f"k{n}", "note": "x" * 1_500}) for n in range(1_000)]


def _calls_with_json_in_strings():
    """Millions of values that the limit on a body does not count."""
    function = {"name": "read", "arguments": json.dumps({"a": _DENSE}, separators=(",", ":"))}
    return [{"id": f"call{n}", "function": function} for n in range(50)]


def _history(*messages):
    start = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Look."}]
    return {"ask": "Why?", "conversation_history": [*start, *messages]}


@dataclass
class HeavyInputs:
    api: Api
    provider: Provider
    target: Target

    @classmethod
    def names(cls):
        return [name for name in vars(cls) if not name.startswith("_") and name != "names"]

    def _post(self, path, body, *statuses):
        reply = self.api.post(path, json=body)
        assert reply.status_code in (statuses or (200,)), (reply.status_code, reply.text[:300])
        return reply.json()

    def _stream(self, path, body, ending):
        reply = self.api.post(path, json=body, headers={"Accept": "application/json, text/event-stream"})
        assert reply.status_code == 200 and ending in reply.text, (reply.status_code, reply.text[-300:])

    def _run(self, *messages):
        body = {"threadId": uuid.uuid4().hex, "runId": "run", "protocolVersion": "1.0", "messages": messages}
        self._stream("/v1/ag-ui", body, "RUN_FINISHED")
        return self._get("/v1/conversations", key=body["threadId"]).json()["items"][0]["latest_turn"]

    def _chat(self, *messages):
        self._stream("/v1/ai-sdk/chat", {"id": uuid.uuid4().hex, "messages": messages}, '"finishReason":"stop"')

    def _get(self, path, **query):
        reply = self.api.get(path, params=query)
        assert reply.status_code == 200, (reply.status_code, reply.text[:300])
        return reply

    def _turn(self, *steps, **options):
        return self._post("/v1/turns", {"ask": self.provider.script(*steps).ask, **options})

    def _cancel(self, turn):
        assert turn["status"] == "paused", turn
        self._post(f"/v1/turns/{turn['id']}/cancel", None)

    def doubling_references(self):
        self._post("/v1/turns", {"ask": "Why?", "response_format": _format(_DOUBLING)}, 422, 200)

    def branching_schema_of_an_answer(self):
        assert self._turn(_DEEP, "{}", response_format=_format(_BRANCHING))["status"] == "completed"

    def branching_schema_of_a_tool(self):
        turn = self._turn(Call("pick", _DEEP), client_tools=[{"name": "pick", "parameters": _BRANCHING}])
        if turn["status"] == "paused":
            self._cancel(turn)

    def slow_patterns(self):
        patterns = {f"p{n}": {"pattern": f"\\p{{L}}{{{100 + n % 50}}}{n}"} for n in range(3_000)}
        self._post("/v1/turns", {"ask": "Why?", "response_format": _format({"properties": patterns})}, 422, 200)

    def long_list_for_an_answer(self):
        script = self.provider.script(_in_pieces("## Fix\n" + "- a\n" * 100_000))
        turn = self._post("/v1/investigations", {"title": script.ask, "description": "", "sections": {"Fix": "How"}})
        assert turn["status"] == "completed"

    def crowded_metadata(self):
        self._post("/v1/turns", {"ask": "Why?", "metadata": {"a": _DENSE, "b": "\x00é" * 900_000}}, 422)

    def crowded_subject(self):
        body = {"title": "Slow", "description": "", "subject": {"a": _DENSE, "b": "\x00é" * 900_000}}
        assert self._post("/v1/investigations", body)["error"]["code"] == "context_overflow"

    def overcrowded_metadata(self):
        self._post("/v1/turns", {"ask": "Why?", "metadata": {"a": [0] * 2_500_000}}, 413)

    def many_wildcards(self):
        globs = [f"*{n}*a*b*c*d*e" for n in range(256)]
        assert self._turn(allowed_tools=globs, disallowed_tools=globs[::-1])["status"] == "completed"

    def long_question(self):
        assert self._post("/v1/turns", {"ask": "é: 1\n" * 700_000})["error"]["code"] == "context_overflow"

    def long_history(self):
        pair = [{"role": "user", "content": "And?"}, {"role": "assistant", "content": "So."}]
        history = [{"role": "system", "content": "Be brief."}, *pair * 2_499]
        self._post("/api/chat", {"ask": "Why?", "conversation_history": history})

    def many_alerts(self):
        alert = {"status": "resolved", "startsAt": "2026-01-01T00:00:00Z"}
        alerts = [alert | {"labels": {"pod": str(n)}} for n in range(_MANY // 9)]
        self._post("/v1/hooks/alertmanager", {"alerts": alerts}, 202)

    def long_arguments(self):
        calls = [Call("write", {"key": f"k{n}", "note": "\u200b" * 150_000}) for n in range(2)]
        self._cancel(self._turn(calls))

    def crowded_arguments(self):
        calls = [Call("pick", json.dumps({"a": [n] * _MANY}, separators=(",", ":"))) for n in range(9)]
        self._cancel(self._turn(calls, client_tools=[{"name": "pick"}]))

    def many_calls(self):
        turn = self._turn(_many_writes())
        denials = [{"tool_call_id": call["tool_call_id"], "approved": False} for call in turn["pending_approvals"]]
        self._post(f"/v1/turns/{turn['id']}/decisions", {"tool_decisions": denials})

    def many_long_results(self):
        lines = itertools.cycle(['password = "x" token: y\n', "https://a:b@c/ \x1b[1m\n"])
        body = "".join(itertools.islice(lines, 18_000))
        assert self._turn([self.target.probe(body).call("read") for _ in range(24)])["status"] == "completed"

    def many_long_client_results(self):
        turn = self._turn([Call("pick", {"n": n}) for n in range(800)], client_tools=[{"name": "pick"}])
        text = "password = x token: y " * 430
        results = [{"tool_call_id": call["tool_call_id"], "result": text} for call in turn["pending_client_calls"]]
        self._post(f"/v1/turns/{turn['id']}/decisions", {"tool_results": results})

    def many_faults(self):
        self._post("/v1/turns", {"ask": "Why?", **{f"k{n}": 0 for n in range(_MANY // 2)}}, 422)
        self._post("/v1/ai-sdk/chat", {"id": "a", "messages": [{"id": "a", "role": "user", "parts": [0] * _MANY}]}, 422)

    def many_malformed_alerts(self):
        good = {"status": "resolved", "labels": {}, "startsAt": "2026-01-01T00:00:00Z"}
        assert self._post("/v1/hooks/alertmanager", {"alerts": [*[{}] * (_MANY // 2), good]}, 202)["refused"]

    def many_calls_in_a_history(self):
        self._post("/api/chat", _history({"role": "assistant", "tool_calls": [{}] * 5_000}))
        self._post("/api/chat", _history({"role": "assistant", "tool_calls": [{}] * (_MANY // 2)}), 422)

    def json_in_a_history(self):
        self._post("/api/chat", _history({"role": "assistant", "tool_calls": _calls_with_json_in_strings()}))

    def json_in_an_ag_ui_thread(self):
        earlier = {"id": "a", "role": "assistant", "toolCalls": _calls_with_json_in_strings()}
        assert self._run(earlier, {"id": "b", "role": "user", "content": "Why?"})["status"] == "completed"

    def many_interrupts(self):
        self._cancel(self._run({"id": "a", "role": "user", "content": self.provider.script(_many_writes()).ask}))

    def many_parts_and_a_file(self):
        log = base64.b64encode(b'password = "x" token: y\n' * 40_000).decode()
        file = {"type": "file", "mediaType": "text/plain", "url": f"data:text/plain;base64,{log}"}
        self._chat(
            {"id": "a", "role": "assistant", "parts": [{"type": "x", "input": 1, "output": 1}] * (_MANY // 8)},
            {"id": "b", "role": "user", "parts": [{"type": "text", "text": "Why?"}, file]},
        )

    def long_answer_over_mcp(self):
        ask = self.provider.script(_in_pieces("é a\n" * 490_000)).ask
        call = {"method": "tools/call", "params": {"name": "investigate", "arguments": {"ask": ask}}}
        self._stream("/mcp", {"jsonrpc": "2.0", "id": 1, **call}, '"status":"completed"')

    def crowded_journal(self):
        steps = iter([Call("read", {"key": f"k{n}", "note": _DENSE}) for n in range(8)])
        # A request with no tools asks for a summary of the history.
        script = self.provider.script(respond=lambda request: next(steps, "Done.") if "tools" in request else "So.")
        turn = self._post("/v1/turns", {"ask": script.ask})
        page = self._get("/v1/tool-call-attempts", turn_id=turn["id"]).json()
        assert len(page["items"]) < 8 and page["next_cursor"]
        assert self._get("/v1/tool-call-attempts/export", turn_id=turn["id"]).text.count("\n") == 8

    def long_conversation(self):
        answer, key = "é a\n" * 490_000, uuid.uuid4().hex
        ask = self.provider.script(respond=lambda _: _in_pieces(answer)).ask
        turns = [self._post("/v1/turns", {"ask": ask, "conversation_key": key}) for _ in range(3)]
        path = f"/v1/conversations/{turns[0]['conversation_id']}"
        assert self._get(path).json()["turns"] == turns
        assert self._get(f"{path}/report").text.count("### Answer") == 3

    def openapi_schema(self):
        assert "Event" in self._get("/openapi.json").json()["components"]["schemas"]
