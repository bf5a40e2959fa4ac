"""The server's memory while a tool returns far more than anyone can use."""

import time

from benchmarks import report
from benchmarks.meters import MEGABYTE, Peak
from benchmarks.workload import new_key


def run(bench, options):
    system, rows = bench.start(), []
    api, process = system.service.api, system.process
    for kind, tool in (("http", "download"), ("command", "print")):
        for megabytes in (1, options.megabytes // 10, options.megabytes):
            key, before, began = new_key(), process.memory_info().rss / MEGABYTE, time.monotonic()
            with Peak(lambda: process.memory_info().rss / MEGABYTE, 0.005) as memory:
                turn_id = api.ask(f"flood {key} {tool} {megabytes * MEGABYTE}").last("ai_answer_end")["turn_id"]
            seconds = time.monotonic() - began
            (attempt,) = api.attempts(turn_id)
            assert attempt["status"] == "succeeded" and attempt["result"], attempt
            sent = bench.take_ledger()[0][key].flooded_bytes // MEGABYTE if kind == "http" else None
            rows.append([kind, megabytes, sent, len(attempt["result"]), before, memory.value, seconds])
    header = ["Tool", "Output (MB)", "Sent (MB)", "Characters kept", "Memory before (MB)", "Peak (MB)", "Seconds"]
    report.print_table("A tool with a huge result", header, rows)
