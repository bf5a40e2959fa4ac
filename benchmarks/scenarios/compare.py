"""The workload on every system, for each wire format.

The rounds are interleaved, so that a change in the machine's speed touches all systems alike.
"""

import time
from collections import defaultdict
from statistics import median

from benchmarks import report
from benchmarks.meters import resident_megabytes
from benchmarks.systems import TITLES, Bench
from benchmarks.workload import run_turns

# Work that a system does just after a turn's last event belongs to that turn.
_SETTLE_SECONDS = 0.5
_CPU = "CPU per turn (ms)"
_ROUND_TRIP = "One client's round trip (ms)"
_READY = "Ready after (s)"
_MEMORY = "Memory (MB)"


def run(_, options):
    by_wire = {}
    for wire in options.wires:
        # The relay speaks only the chat format.
        if names := [name for name in options.systems if name != "relay" or wire == "chat"]:
            with Bench() as bench:
                samples = _sample(bench, [bench.start(name, wire) for name in names], options)
            by_wire[wire] = _report(wire, samples, options)
    if {"langgraph", "direct"} <= set(options.systems):
        _summarise(by_wire, [name for name in options.systems if name != "relay"])


def _summarise(by_wire, names):
    rows = [
        [f"{measure}: {TITLES[name]}", *(medians[name][measure] for medians in by_wire.values())]
        for measure in (_CPU, _MEMORY)
        for name in names
    ]
    shares = [medians["direct"][_CPU] / medians["langgraph"][_CPU] for medians in by_wire.values()]
    report.print_table("By wire format", ["Measure", *by_wire], [*rows, ["CPU, direct / LangGraph", *shares]])


def _sample(bench, systems, options):
    samples = {system.name: defaultdict(list) for system in systems}
    for system in systems:
        run_turns(bench, system, options.warm_up, options.clients)
    for measure in (_under_load, _alone, _from_cold):
        for number in range(options.rounds):
            shift = number % len(systems)
            for system in systems[shift:] + systems[:shift]:
                for name, value in measure(bench, system, options):
                    samples[system.name][name].append(float(value))
    return samples


def _stored(system):
    """Write transactions and bytes of WAL so far."""
    query = "SELECT pg_snapshot_xmax(pg_current_snapshot())::text::bigint, pg_current_wal_insert_lsn() - '0/0'"
    return system.sql(query)[0] if system.postmaster else (0, 0)


def _under_load(bench, system, options):
    stored, cpu = _stored(system), system.cpu()
    trips = run_turns(bench, system, options.turns, options.clients)
    time.sleep(_SETTLE_SECONDS)
    server, postgres = ((now - before) * 1000 / options.turns for now, before in zip(system.cpu(), cpu, strict=True))
    commits, wal = ((now - before) / options.turns for now, before in zip(_stored(system), stored, strict=True))
    yield _CPU, server + postgres
    yield "of which the server", server
    yield "of which Postgres", postgres
    yield "Turns per second", options.turns / (max(t.ended_at for t in trips) - min(t.asked_at for t in trips))
    yield "Commits per turn", commits
    yield "WAL per turn (KB)", wal / 1024
    yield _MEMORY, resident_megabytes(system.process)


def _alone(bench, system, options):
    for trip in run_turns(bench, system, options.lone_turns, clients=1):
        yield _ROUND_TRIP, (trip.ended_at - trip.asked_at) * 1000
        yield "to the first event", (trip.first_seen_at["turn_started"] - trip.asked_at) * 1000
        yield "to the first tool call", (trip.first_seen_at["start_tool_calling"] - trip.asked_at) * 1000
        yield "from approval to tool", (trip.written_at - trip.approved_at) * 1000


def _from_cold(bench, system, options):
    """The first turn shows whatever a system has put off until after it is ready."""
    ready_after = system.restart()
    (trip,) = run_turns(bench, system, turns=1, clients=1)
    yield _READY, ready_after
    yield "and first turn done (s)", ready_after + trip.ended_at - trip.asked_at


def _report(wire, samples, options):
    medians = {name: {measure: median(values) for measure, values in taken.items()} for name, taken in samples.items()}
    measures = list(next(iter(medians.values())))
    rows = [[measure, *(taken[measure] for taken in medians.values())] for measure in measures]
    rows.insert(1, ["least and most", *(f"{min(s[_CPU]):.1f}-{max(s[_CPU]):.1f}" for s in samples.values())])
    size = f"medians of {options.rounds} rounds of {options.turns} turns from {options.clients} clients"
    report.print_table(f"The workload on {wire}: {size}", ["Measure", *map(TITLES.get, medians)], rows)
    headline = (_CPU, _ROUND_TRIP, _READY, _MEMORY)
    pairs = [(a, b) for a in ("direct", "litellm") for b in ("langgraph", "relay") if a in medians and b in medians]
    if pairs:
        ratios = [[m.partition(" (")[0], *(medians[a][m] / medians[b][m] for a, b in pairs)] for m in headline]
        report.print_table(f"Ratios on {wire}", ["Measure", *(f"{a} / {b}" for a, b in pairs)], ratios)
    if options.plot and wire == options.wires[0]:
        panels = {measure: {TITLES[name]: taken[measure] for name, taken in medians.items()} for measure in headline}
        report.plot(panels, f"Lower is better; {size}. CPU includes Postgres.\n{options.machine}", options.plot)
    return medians
