"""The clients. A turn is three parallel 4 KB reads, a gated write, a pause, an approval and a 200-token answer."""

import asyncio
import time
import uuid
from dataclasses import dataclass

import aiohttp
import orjson
import uvloop

from benchmarks.stage import ANSWER, REMARK
from tests.support.api import Event, Events, verdicts


def new_key():
    return uuid.uuid4().hex[:16]


@dataclass
class Trip:
    """One turn, with the moments at which its client sent or saw things."""

    key: str
    asked_at: float
    first_seen_at: dict[str, float]
    approved_at: float
    ended_at: float
    restarted_steps: int
    written_at: float = 0


class Client:
    """On aiohttp, and with no more parsing than these servers need, because it shares their cores."""

    def __init__(self, session):
        self._session = session

    async def stream(self, path, body, first_seen_at):
        events, name = Events(), None
        async with self._session.post(path, json={**body, "stream": True}) as response:
            assert response.status == 200, (response.status, await response.text())
            async for line in response.content:
                if line.startswith(b"event:"):
                    name = line[6:].strip().decode()
                elif line.startswith(b"data:"):
                    events.append(Event(None, name, orjson.loads(line[5:])))
                    first_seen_at.setdefault(name, time.monotonic())
        return events

    async def turn(self, script="workload", argument=""):
        key, seen, asked_at = new_key(), {}, time.monotonic()
        before = await self.stream("/v1/turns", {"ask": f"{script} {key} {argument}"}, seen)
        pause, approved_at = before.last("approval_required"), time.monotonic()
        after = await self.stream(f"/v1/turns/{pause['turn_id']}/decisions", {"tool_decisions": verdicts(pause)}, seen)
        ended_at = time.monotonic()
        assert after.last("ai_answer_end")["analysis"].strip() == ANSWER.strip(), "the answer is not the model's"
        assert after.text.endswith(ANSWER), "the answer was not streamed"
        assert [len(part.all("tool_calling_result")) for part in (before, after)] == [3, 1], "results are missing"
        return Trip(key, asked_at, seen, approved_at, ended_at, (before.names + after.names).count("step_restarted"))

    async def chat(self, conversation_id=None):
        """One step without tools. Gives the conversation's id."""
        body = {"ask": f"chat {new_key()} {REMARK}", "conversation_id": conversation_id}
        return (await self.stream("/v1/turns", body, {})).last("ai_answer_end")["conversation_id"]


def drive(system, action, items, clients=1):
    """The results of `action(client, item)` for every item, from so many clients at once."""

    async def run():
        connector, timeout = aiohttp.TCPConnector(limit=0), aiohttp.ClientTimeout(total=600)
        async with aiohttp.ClientSession(system.service.url, connector=connector, timeout=timeout) as session:
            client, waiting = Client(session), iter(items)

            async def work():
                return [await action(client, item) for item in waiting]

            return [result for results in await asyncio.gather(*(work() for _ in range(clients))) for result in results]

    try:
        return uvloop.run(run())
    except Exception as error:
        error.add_note(f"The log of {system.name} ends:\n{system.service.log[-3000:]}")
        raise


def run_turns(bench, system, turns, clients):
    """Runs the workload, and holds each turn to the stage's own count of its work."""
    trips = drive(system, lambda client, _: client.turn(), range(turns), clients)
    ledger, _ = bench.take_ledger()
    for trip in trips:
        entry = ledger[trip.key]
        assert (entry.steps, entry.reads, entry.writes) == (3, 3, 1), f"{system.name} did other work: {entry}"
        assert entry.written_at > trip.approved_at, f"{system.name} wrote before the approval"
        trip.written_at = entry.written_at
    return trips
