"""Where Inquest's own CPU goes in the workload, sampled by py-spy after the warm-up."""

import re
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

from benchmarks import report
from benchmarks.workload import run_turns

_SHOWN = 45
# A sample belongs to the first area that its stack matches.
_AREAS = {
    "Postgres's driver and pool": r"asyncpg/|sqlalchemy/",
    "Cleaning and redaction": r"redaction.py|credential_shapes|hygiene.py",
    "Logs and metrics": r"observing.py|telemetry/(logs|metrics)|logging/|prometheus_client",
    "Encoding and parsing rows": r"take_change|store/encoding|_join_deltas|parse \(app/store|from_rows",
    "Model calls, tool calls and their HTTP client": r"llm/(transports|stream)/|toolsets/|aiohttp/|aiohappy",
    "FastAPI, uvicorn and sse-starlette": r"sse_starlette|anyio/|fastapi/|starlette/|uvicorn/protocols",
    "PgQueuer": r"pgqueuer/[^;]*$",
    "The loop and admission": r"app/(turns|store|tools|llm)",
    "The event loop and the rest": "",
}


def run(bench, options):
    system = bench.start("direct" if "direct" in options.systems else "litellm", options.wires[0])
    run_turns(bench, system, options.warm_up, options.clients)
    turns, before = options.rounds * options.turns, system.cpu()
    command = [Path(sys.executable).with_name("py-spy"), "record", "--pid", str(system.process.pid), "--rate=400"]
    command += ["--function", "--nonblocking", "--format=raw", f"--output={options.stacks}"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as sampler:
        try:
            run_turns(bench, system, turns, options.clients)
        finally:
            sampler.send_signal(signal.SIGINT)
    server, postgres = ((now - then) * 1000 / turns for now, then in zip(system.cpu(), before, strict=True))
    areas, own, within = Counter(), Counter(), Counter()
    for line in options.stacks.read_text().splitlines():
        stack, _, count = line.rpartition(" ")
        frames = (stack or "(outside Python)").split(";")
        areas[next(area for area, pattern in _AREAS.items() if re.search(pattern, stack))] += int(count)
        own[frames[-1]] += int(count)
        within.update(dict.fromkeys(frames, int(count)))
    print(f"\nCPU per turn: server {server:.1f} ms, Postgres {postgres:.1f} ms. Folded stacks: {options.stacks}")
    tables = {"By area": areas, "In the function itself": own, "In the function and all that it calls": within}
    for title, samples in tables.items():
        rows = [[frame, 100 * count / own.total()] for frame, count in samples.most_common(_SHOWN)]
        report.print_table(title, ["Where", "% of samples"], rows)
