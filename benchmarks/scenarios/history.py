"""A step in a long conversation against one in a short conversation."""

import time
from statistics import median

from app.store import tables
from benchmarks import report
from benchmarks.cloning import clone, settle
from benchmarks.workload import drive
from tests.support.waiting import eventually

_TABLES = (tables.conversations, tables.turns, tables.messages)
_COUNTED_STEPS = 10
_ROWS = "SELECT sum(n_tup_ins + n_tup_upd + n_tup_del)::bigint FROM pg_stat_user_tables"
_OTHERS = "SELECT FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()"


def run(bench, options):
    system = bench.start()
    lengths = (options.messages // 10, options.messages)
    # Every measured step gets a copy of its own, so all see a history of exactly that length.
    copies = options.rounds * options.steps + _COUNTED_STEPS
    unused = {length: clone(system, _converse(system, length), copies, _TABLES) for length in lengths}
    settle(system)

    def take_steps(length, count):
        bench.take_ledger()
        drive(system, lambda client, _: client.chat(unused[length].pop()), range(count))
        entries = list(bench.take_ledger()[0].values())
        assert len(entries) == count and all(entry.messages > length for entry in entries), "history was left out"
        return entries[0].request_bytes / 1024

    cpu, kilobytes, rows = {length: [] for length in lengths}, {}, {}
    for length in lengths * options.rounds:
        before = sum(system.cpu())
        kilobytes[length] = take_steps(length, options.steps)
        time.sleep(0.3)
        cpu[length].append((sum(system.cpu()) - before) * 1000 / options.steps)
    for length in lengths:
        before = _rows_written(system)
        take_steps(length, _COUNTED_STEPS)
        rows[length] = (_rows_written(system) - before) / _COUNTED_STEPS
    measures = {
        "Request sent (KB)": kilobytes,
        "CPU, with Postgres (ms)": {length: median(taken) for length, taken in cpu.items()},
        "Rows inserted, updated or deleted": rows,
    }
    short, long = lengths
    table = [[name, values[short], values[long], values[long] / values[short]] for name, values in measures.items()]
    report.print_table("A turn of one step", ["Measure", f"{short:,} messages", f"{long:,} messages", "Ratio"], table)


def _converse(system, messages):
    async def converse(client, _):
        conversation_id = None
        for _ in range(messages // 2):
            conversation_id = await client.chat(conversation_id)
        return conversation_id

    return drive(system, converse, [None])[0]


def _rows_written(system):
    """A backend is only sure to have reported its counts once it has exited."""
    system.service.stop()
    eventually(lambda: not system.sql(_OTHERS))
    ((rows,),) = system.sql(_ROWS)
    system.service.start()
    return rows
