"""Many turns at once on one process, with a model that is slow and streams throughout."""

import time
from statistics import median

from benchmarks import report
from benchmarks.meters import Peak, resident_megabytes
from benchmarks.workload import drive, run_turns

_CONNECTIONS = """
    SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()"""


def run(bench, options):
    system, errors = bench.start(), []
    run_turns(bench, system, options.clients, options.clients)

    async def turn(client, _):
        try:
            return await client.turn("slow", options.step_seconds)
        except Exception as error:
            errors.append(error)

    cpu, began = sum(system.cpu()), time.monotonic()
    with (
        Peak(lambda: resident_megabytes(system.process), 0.2) as memory,
        Peak(lambda: system.sql(_CONNECTIONS)[0][0], 1) as connections,
    ):
        trips = list(filter(None, drive(system, turn, range(options.crowd), clients=options.crowd)))
    cores = (sum(system.cpu()) - cpu) / (time.monotonic() - began)
    ledger, most_streams = bench.take_ledger()
    # A takeover repeats a step or a read, or leaves a write unknown.
    repeated = sum((entry.steps, entry.reads, entry.writes) != (3, 3, 1) for entry in ledger.values())
    ((unsuccessful,),) = system.sql("SELECT count(*) FROM tool_call_attempts WHERE status <> 'succeeded'")
    seconds = [trip.ended_at - trip.asked_at for trip in trips] or [0.0]
    rows = [
        ["Turns completed", len(trips)],
        ["Most model streams at once", most_streams],
        ["Errors", len(errors) + unsuccessful],
        ["Turns with repeated or missing work", repeated],
        ["Restarted steps", sum(trip.restarted_steps for trip in trips)],
        [f"Median turn (s), of which the model takes {3 * options.step_seconds:g}", median(seconds)],
        ["Slowest turn (s)", max(seconds)],
        ["Peak memory (MB)", memory.value],
        ["Peak connections to Postgres", connections.value],
        ["Cores used, with Postgres", cores],
    ]
    title = f"{options.crowd:,} turns at once, each step 200 tokens in {options.step_seconds:g} s"
    report.print_table(title, ["Measure", "Value"], rows)
    assert not (errors or unsuccessful or repeated), f"{errors[:3]}\n{system.service.log[-3000:]}"
