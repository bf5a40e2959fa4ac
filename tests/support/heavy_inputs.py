"""The costliest inputs that the limits allow, and some that they refuse. Each checks what it gets back."""

import itertools
import json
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
_DEEP = '{"a":' * 30 + "{}" + "}" * 30


def _in_pieces(text, size=50_000):
    return Reply(deltas=[{"content": text[at : at + size]} for at in range(0, len(text), size)])


def _format(schema):
    return {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}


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

    def _turn(self, *steps, **options):
        return self._post("/v1/turns", {"ask": self.provider.script(*steps).ask, **options})

    def _cancel(self, turn):
        assert turn["status"] == "paused", turn["error"]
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
        assert self._turn(metadata={"a": [[]] * (_MANY // 2), "b": "\x00é" * 900_000})["status"] == "completed"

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
        turn = self._turn([Call("write", {"key": f"k{n}", "note": "x" * 1_500}) for n in range(1_000)])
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
