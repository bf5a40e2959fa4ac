"""Requests against a database full of paused turns and attempts, beside one that holds a single page of them."""

import time
from collections import defaultdict
from statistics import median

from app.store import tables
from benchmarks import report
from benchmarks.cloning import clone, settle
from benchmarks.workload import new_key
from tests.support.api import verdicts

_PAGE = 100
_ATTEMPTS_PER_TURN = 4
_PAGES = {
    "Inbox page": ("/v1/approvals", {}),
    "Journal page": ("/v1/tool-call-attempts", {}),
    "Journal page, by tool": ("/v1/tool-call-attempts", {"tool_name": "write"}),
    "Journal page, by status": ("/v1/tool-call-attempts", {"status": "awaiting_approval"}),
    "Conversations page": ("/v1/conversations", {}),
}


def run(bench, options):
    empty, full = systems = bench.start(), bench.start()
    _seed(empty, _PAGE, _PAGE * _ATTEMPTS_PER_TURN)
    _seed(full, options.paused, options.attempts)
    # Before any request, whose rows would give autovacuum something to do.
    before = [sum(system.cpu()) for system in systems]
    time.sleep(options.idle_seconds)
    idle = [(sum(s.cpu()) - cpu) * 1000 / options.idle_seconds for s, cpu in zip(systems, before, strict=True)]
    samples = defaultdict(lambda: ([], []))
    for _ in range(options.requests):
        for side, system in enumerate(systems):
            for name, milliseconds in _requests(system.service.api):
                samples[name][side].append(milliseconds)
    figures = {f"{name} (ms)": [*map(median, sides)] for name, sides in samples.items()} | {"Idle CPU (ms per s)": idle}
    rows = [[name, few, many, many / few if few else None] for name, (few, many) in figures.items()]
    title = f"{options.paused:,} paused turns and {options.attempts:,} attempts: medians of {options.requests} requests"
    report.print_table(title, ["Measure", "One page of rows", "Full", "Ratio"], rows)


def _seed(system, paused, attempts):
    api = system.service.api
    if past_turns := attempts // _ATTEMPTS_PER_TURN - paused:
        past = api.pause(f"small {new_key()}")
        api.decide(past).last("ai_answer_end")
        clone(system, past["conversation_id"], past_turns - 1, of=[tables.attempts])
    clone(system, api.pause(f"small {new_key()}")["conversation_id"], paused - 1)
    counts = "SELECT (SELECT count(*) FROM turns WHERE status = 'paused'), (SELECT count(*) FROM tool_call_attempts)"
    assert tuple(system.sql(counts)[0]) == (paused, attempts), "the sizes need four attempts for each paused turn"
    settle(system)


def _requests(api):
    def timed(name, method, path, **request):
        began = time.monotonic()
        response = api.request(method, path, **request)
        taken.append((name, (time.monotonic() - began) * 1000))
        return response.raise_for_status().json()

    taken = []
    turn = timed("Start, to the pause", "POST", "/v1/turns", json={"ask": f"small {new_key()}"})
    own = timed("Journal of one turn", "GET", "/v1/tool-call-attempts", params={"turn_id": turn["id"]})
    ended = timed(
        "Decide, to the answer", "POST", f"/v1/turns/{turn['id']}/decisions", json={"tool_decisions": verdicts(turn)}
    )
    assert (turn["status"], len(own["items"]), ended["status"]) == ("paused", _ATTEMPTS_PER_TURN, "completed")
    for name, (path, filters) in _PAGES.items():
        assert len(timed(name, "GET", path, params={**filters, "limit": _PAGE})["items"]) == _PAGE, (
            f"{name} is not full"
        )
    return taken
