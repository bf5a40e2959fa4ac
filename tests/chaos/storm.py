"""One run: three replicas, the clients and the faults, and then the check."""

import itertools
import shutil
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass

from tests.chaos import checker, noise, schedules
from tests.chaos.client import Client
from tests.chaos.faults import GRACE_SECONDS, TAKEOVER_SECONDS, Faults
from tests.chaos.source import copy_source
from tests.chaos.story import WRITES, draw
from tests.chaos.witness import running_witness
from tests.support.api import Api
from tests.support.cable import Cable
from tests.support.postgres import ReplicatedPostgres, sql
from tests.support.provider import running_provider
from tests.support.receiver import running_receiver
from tests.support.runner import RunnerProcess, runner_key
from tests.support.service import Launcher
from tests.support.waiting import eventually

_REPLICAS = 3
_FAR_SECONDS = 10
_KEY = {"name": "oncall", "key": "oncall-key-" * 4, "roles": ["admin"]}
# After this long without a byte, a client takes its replica for frozen and tries another.
_SILENCE_SECONDS = 3
_LEAST_SECONDS_BETWEEN_FAULTS = 1.5


@dataclass
class Outcome:
    figures: dict[str, int]
    # The kind, and where and what.
    violations: list[tuple[str, str]]
    finished_in_time: bool


def run(options, folder):
    with ExitStack() as stack:
        postgres = stack.enter_context(ReplicatedPostgres())
        database = postgres.new_database()
        provider = stack.enter_context(running_provider())
        witness = stack.enter_context(running_witness(database))
        launch = stack.enter_context(Launcher(folder, postgres, provider, witness))
        source = copy_source(folder / "source", options.without)
        stack.callback(shutil.rmtree, source)
        worker = {"takeover_after_seconds": TAKEOVER_SECONDS, "shutdown_grace_seconds": GRACE_SECONDS}
        cables = [stack.enter_context(Cable(postgres.ports)) for _ in range(_REPLICAS)]
        scheduled = schedules.Schedules(provider, stack.enter_context(running_receiver()))
        keys = [_KEY, noise.KEY, schedules.KEY, runner_key("edge")]
        settings = {"env": {"PYTHONPATH": source}, "worker": worker, "auth": {"keys": keys}, **scheduled.config}
        # Without its option, as Inquest must find the primary by itself.
        hosts = database.partition("?")[0]
        replicas = [launch(cable.carry(hosts), **settings, wait=False) for cable in cables]
        urls = [replica.wait_until_ready().url for replica in replicas]
        apis = [stack.enter_context(Api(url, _KEY["key"], seconds=_SILENCE_SECONDS)) for url in urls]
        scheduled.begin(replicas[0])
        link = stack.enter_context(Cable([replica.port for replica in replicas]))
        far = [witness.tool(f"far_{effect}", effect, timeout_seconds=_FAR_SECONDS) for effect in ("read", "write")]
        runner = RunnerProcess(
            folder / "runner", link.any_url, "edge", {"toolsets": {"far": {"tools": far}}}, settings["env"]
        )
        cable_of = dict(zip([*replicas, stack.enter_context(runner)], [*cables, link], strict=True))
        faults, began = Faults(options.seed, replicas, postgres, runner, cable_of), time.monotonic()
        neighbour = noise.Noise(replicas, provider, witness)

        def calm():
            """At first there are only reloads and the noise, so that no fault excuses what they do."""
            for replica in replicas:
                faults.reload(replica)
            eventually(lambda: neighbour.sent >= options.calm_inputs, options.max_seconds)

        with neighbour.going_on():
            stories, in_calm = _rage(options, faults, apis, calm, lambda n: draw(options.seed, n, provider, witness))
        seconds = time.monotonic() - began
        # Time for a worker that was frozen to do its worst.
        time.sleep(TAKEOVER_SECONDS)
        reader = stack.enter_context(replicas[0].as_key(_KEY["key"]))
        stored = [story.turn_id and checker.Stored.fetch(reader, story.turn_id) for story in stories]
        violations = [*faults.complaints, *(("history invalid", refusal) for refusal in provider.refusals)]
        for story, rows in zip(stories, stored, strict=True):
            found = [*checker.violations(story, rows, witness.effects), *checker.needless_unknowns(story, rows, faults)]
            violations += [(kind, f"turn {story.number} ({story.turn_id}): {detail}") for kind, detail in found]
        ((turns,),) = sql(database, "SELECT count(*) FROM turns WHERE requested_by = $1", _KEY["name"])
        if turns > len(stories):
            violations.append(("turn repeated", f"{len(stories)} questions made {turns} turns"))
        figures = _figures(stories, list(filter(None, stored)), witness.effects, faults.injected, replicas)
        violations += scheduled.violations(replicas[0], database, options.patience)
        figures |= scheduled.figures
        figures["Turns begun under faults"] = len(stories) - in_calm
        in_time = len(stories) - in_calm >= options.turns and faults.injected.total() == options.faults
        return Outcome(
            {"Seconds": round(seconds), "Heavy inputs of another tenant": neighbour.sent, **figures},
            violations,
            in_time,
        )


def _rage(options, faults, apis, calm, new_story):
    """Gives the stories, and how many began in the calm, which do not count towards `turns`.

    The faults are spread over the rest, and turns go on until the last fault, so that each meets a full load.
    """
    stories, numbers, enough = [], itertools.count(), threading.Event()
    deadline = time.monotonic() + options.max_seconds

    def keep_asking():
        while not enough.is_set():
            stories.append(story := new_story(next(numbers)))
            Client(story, apis, options.patience).see_through()

    def wait_for_turns(count):
        time.sleep(_LEAST_SECONDS_BETWEEN_FAULTS)
        while len(stories) < count and time.monotonic() < deadline:
            time.sleep(0.05)
        return time.monotonic() < deadline

    with ThreadPoolExecutor(options.clients) as threads:
        clients = [threads.submit(keep_asking) for _ in range(options.clients)]
        try:
            calm()
            in_calm = len(stories)
            for count in range(1, options.faults + 1):
                if not wait_for_turns(in_calm + options.turns * (count - 1) // options.faults):
                    break
                faults.inject_next()
                if count % 10 == 0:
                    print(f"{count} faults, {len(stories)} turns", flush=True)
            wait_for_turns(in_calm + options.turns)
        finally:
            enough.set()
            faults.heal()
        for client in clients:
            client.result()
    return stories, in_calm


def _figures(stories, stored, effects, injected, replicas):
    statuses = Counter(rows.turn["status"] for rows in stored)
    attempts = [(a, effects[a["arguments"]["key"]]) for rows in stored for a in rows.attempts]
    writes = [(a, seen) for a, seen in attempts if a["tool_name"] in WRITES]
    unknown = [(a, seen) for a, seen in writes if a["status"] == "outcome_unknown"]
    return {
        "Faults": injected.total(),
        **{f"  {kind}": count for kind, count in sorted(injected.items())},
        "Turns": len(stories),
        "  completed": statuses["completed"],
        "  cancelled by their client": statuses["cancelled"],
        "  failed after too many takeovers": sum(rows.ran_out_of_takeovers for rows in stored),
        "Takeovers": sum(replica.log.count("whose worker went silent") for replica in replicas),
        "Restarted steps": sum(rows.events.names.count("step_restarted") for rows in stored),
        "Reads and idempotent writes run again": sum(
            len(seen) > 1 for a, seen in attempts if a["tool_name"] not in WRITES
        ),
        "Writes proposed": len(writes),
        "  reached the target": sum(bool(seen) for _, seen in writes),
        "    through the runner": sum(bool(seen and a["runner"]) for a, seen in writes),
        "  failed, as the runner was offline": sum(
            "offline" in (a["result"] or "") or "never reached" in (a["result"] or "") for a, _ in writes
        ),
        "  denied": sum(a["status"] == "denied" for a, _ in writes),
        "  refused, as their target had moved": sum(a["error_code"] == "stale_plan" for a, _ in writes),
        "  outcome_unknown": len(unknown),
        "    that had reached the target": sum(bool(seen) for _, seen in unknown),
        "    with a late result": sum(bool(a["late_result"]) for a, _ in unknown),
        "Tool runs": sum(map(len, effects.values())),
        "  looked up in the journal on arrival": sum(
            e.executions is not None for seen in effects.values() for e in seen
        ),
        "Events seen by clients": sum(len(story.sightings) for story in stories),
        "Reconnections": sum(story.reconnects for story in stories),
        "Repeated or opposed decisions": sum(story.repeated_decisions for story in stories),
        "Exceptions in the replicas' logs": sum(replica.log.count('"exception":') for replica in replicas),
    }
