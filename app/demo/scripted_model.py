"""A stand-in for an LLM, for when none is configured.

It speaks OpenAI's streaming protocol and follows a fixed procedure, but knows nothing about the incident:
every version, figure and error that it states comes from the tool results in the request.
"""

import asyncio
import json
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from uuid import uuid4

from aiohttp import web

from app.domain.json_types import Json

HEALTHY_ERROR_PERCENT = 5
_FAILURE_IN_LOG = re.compile(r" 500 (.+) in (\w+)$", re.MULTILINE)


@dataclass(frozen=True)
class Reply:
    """What the script says in one step, and the tools that it calls."""

    text: str
    calls: dict[str, Json] = field(default_factory=dict)


def next_reply(messages: list[Json]) -> Reply:
    question = max(position for position, message in enumerate(messages) if message["role"] == "user")
    if any(message["role"] == "assistant" for message in messages[:question]):
        return Reply("I am a script, and this investigation is all I know. Configure a real model to ask more.")
    results = _results_by_tool(messages)
    try:
        return _investigate(results)
    except (ValueError, LookupError, TypeError):
        return Reply(
            "The shop's tools did not give what I need, so I cannot name a cause. The journal has their output."
        )


def _results_by_tool(messages: list[Json]) -> dict[str, list[str]]:
    names = {call["id"]: call["function"]["name"] for message in messages for call in message.get("tool_calls") or ()}
    results: dict[str, list[str]] = {}
    for message in messages:
        if message["role"] == "tool":
            results.setdefault(names[message["tool_call_id"]], []).append(message["content"])
    return results


def _investigate(results: dict[str, list[str]]) -> Reply:
    if not results:
        calls: dict[str, Json] = {"shop_metrics": {}, "shop_logs": {"level": "error"}}
        return Reply("First I want to know how bad it is, and what the errors say.", calls)
    metrics = json.loads(results["shop_metrics"][0])
    suspect = metrics["current"]
    if suspect["error_percent"] < HEALTHY_ERROR_PERCENT:
        return Reply(f"Checkout is healthy: {_rate(suspect)}. I found nothing to fix.")
    (error, function), _ = Counter(_FAILURE_IN_LOG.findall(results["shop_logs"][0])).most_common(1)[0]
    symptom = f"{_rate(suspect)}, with errors such as `{error}` in `{function}`"
    if "shop_releases" not in results:
        return Reply(f"It is real: {symptom}. I will check what was deployed.", {"shop_releases": {}})

    release = json.loads(results["shop_releases"][0])[0]
    healthy = [row for row in metrics["earlier"] if row["error_percent"] < HEALTHY_ERROR_PERCENT][-1]
    cause = f'Release {release["version"]}, "{release["summary"]}", went out at {release["at"]} UTC and broke checkout.'
    if "shop_rollback" not in results:
        proposal = f"{cause} Before it, {_rate(healthy)}, so I propose to roll back."
        return Reply(proposal, {"shop_rollback": {"version": healthy["release"]}})
    if len(results["shop_metrics"]) == 1:
        return Reply("Now I will check how the shop is doing.", {"shop_metrics": {}})

    now = json.loads(results["shop_metrics"][-1])["current"]
    mend = f"Mend `{function}` before {release['version']} ships again."
    if now["error_percent"] < HEALTHY_ERROR_PERCENT:
        outcome = f"**Recovered.** Since the rollback, {_rate(now)}. {mend}"
    else:
        outcome = f"**Still failing:** {_rate(now)}. A rollback to {healthy['release']} should end it. {mend}"
    evidence = f"- {symptom}\n- Before that, {_rate(healthy)}"
    return Reply(f"## Root cause\n\n{cause}\n\n## Evidence\n\n{evidence}\n\n## Outcome\n\n{outcome}")


def _rate(row: Json) -> str:
    return f"{row['error_percent']}% of {row['checkouts']} checkouts failed on {row['release']}"


def scripted_model(seconds_per_word: float) -> web.Application:
    async def complete(request: web.Request) -> web.StreamResponse:
        reply = next_reply((await request.json())["messages"])
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})

        async def send(delta: Json, finish_reason: str | None = None) -> None:
            choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
            await response.write(f"data: {json.dumps({'choices': [choice]})}\n\n".encode())

        # The service hangs up when a turn is cancelled.
        with suppress(ConnectionError):
            await response.prepare(request)
            for word in re.findall(r"\S+\s*", reply.text):
                await send({"content": word})
                await asyncio.sleep(seconds_per_word)
            for index, (name, arguments) in enumerate(reply.calls.items()):
                function = {"name": name, "arguments": json.dumps(arguments)}
                await send({"tool_calls": [{"index": index, "id": f"call_{uuid4().hex[:12]}", "function": function}]})
            await send({}, "tool_calls" if reply.calls else "stop")
            await response.write(b"data: [DONE]\n\n")
        return response

    app = web.Application()
    app.router.add_post("/v1/chat/completions", complete)
    return app
