"""Writes released/ by using a released version: `python -m tests.compatibility.record VENV/bin/inquest`.

The files there come from commit 5635777. Record again only to add a case, and always with that commit.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path
from unittest.mock import patch

from tests.compatibility.deployment import ALERTS, KEYED_TURN, KEYS, RELEASED, SUMMARY, answer_to, deploy
from tests.support.api import verdicts
from tests.support.postgres import TcpPostgres, sql
from tests.support.provider import Call, Reply, Script, running_provider
from tests.support.receiver import running_receiver
from tests.support.service import Launcher
from tests.support.target import running_target
from tests.support.waiting import eventually

_LISTS = ("/v1/conversations", "/v1/approvals", "/v1/remembered-approvals", "/v1/tool-call-attempts")


class Scenes:
    """Leaves a turn in each state. `turns` has their ids by name."""

    def __init__(self, asker, oncall, provider, target):
        self.turns = {}
        self._asker, self._oncall, self._target = asker, oncall, target
        self._steps = []
        provider.unscripted = Script([], respond=self._reply)

    def _reply(self, request):
        if "tools" not in request:
            return SUMMARY
        return self._steps.pop(0) if self._steps else "Done."

    def _ask(self, name, *steps, **options):
        self._steps = list(steps)
        events = self._asker.ask(f"Play the scene {name}.", **options)
        self.turns[name] = events[0].data["turn_id"]
        return self._asker.turn(self.turns[name])

    def ended(self):
        look = Reply("Looking.", [self._target.probe("Café: 5 € off\n").call("look")], reasoning="Logs first.")
        first = self._ask("completed", look, "All is well.", metadata={"ticket": 7})
        same = {"conversation_id": first["conversation_id"]}
        denied = self._ask("denied", Call("by_http", {"key": "denied"}), **same)
        self._oncall.decide(denied, tool_decisions=verdicts(denied, False, feedback="Not now."))
        edited = self._ask("edited", Call("by_http", {"key": "proposed"}), **same)
        self._oncall.decide(edited, tool_decisions=verdicts(edited, arguments={"key": "edited"}))
        self._ask("failed", Call("no_such_tool"), Reply(failures=[400]))
        cancelled = self._ask("cancelled", Call("by_http", {"key": "cancelled"}))
        self._asker.post(f"/v1/turns/{cancelled['id']}/cancel").raise_for_status()
        self.turns["keyed"] = self._asker.post("/v1/turns", **KEYED_TURN).json()["id"]

    def compacted(self):
        reads = [self._target.probe("INFO request served in 12 ms\n" * 30).call("look") for _ in range(7)]
        turn = self._ask("compacted", *reads, model="small", allowed_tools=["look"])
        assert "conversation_history_compacted" in self._asker.events(turn["id"]).names

    def unknown_outcomes(self):
        for name in ("settled", "unsettled"):
            self._oncall.decide(self._ask(name, self._target.probe(drop=True).call("by_http")))
            assert self._oncall.statuses(self.turns[name]) == ["outcome_unknown"]
        (attempt,) = self._oncall.attempts(self.turns["settled"])
        settlement = {"happened": True, "note": "It is in the audit log."}
        self._oncall.post(f"/v1/tool-call-attempts/{attempt['id']}/settlement", json=settlement).raise_for_status()

    def remembered(self):
        turn = self._ask("remembered", Call("by_http", {"key": "remembered"}))
        self._oncall.decide(turn, tool_decisions=verdicts(turn, remember=True))

    def paused(self):
        scale = {"kind": "deployment", "name": "checkout", "namespace": "shop", "replicas": 3}
        calls = {kind: Call(f"by_{kind}", {"key": kind}) for kind in ("http", "command", "python", "mcp")}
        calls |= {"shell": Call("shell", {"command": "touch restarted"}), "kubernetes": Call("kubernetes_scale", scale)}
        for name, call in calls.items():
            assert self._ask(name, call)["pending_approvals"], name
        assert self._ask("client", Call("locate"), client_tools=[{"name": "locate"}])["pending_client_calls"]
        turn = self._ask(
            "half_decided", [Call("by_http", {"key": f"half-{n}"}) for n in ("approved", "denied", "open")]
        )
        decisions = [verdicts(turn)[0], verdicts(turn, False)[1]]
        self._oncall.decide(turn, tool_decisions=decisions, ask="Then check the queue.").last("approval_required")

    def alerts(self):
        for name, alert in zip(("alert", "held_alert", "last_held_alert"), ALERTS, strict=True):
            (self.turns[name],) = self._asker.post("/v1/hooks/alertmanager", json={"alerts": [alert]}).json()[
                "turn_ids"
            ]
        self._asker.wait_for(self.turns["alert"], "completed")


def _answers(api, turn_ids):
    paths = [*_LISTS, *(f"/v1/conversations/{each['id']}" for each in api.fetch("/v1/conversations")["items"])]
    paths += [f"/v1/turns/{turn_id}" for turn_id in turn_ids]
    # The stream of a queued turn stays open.
    paths += [f"/v1/turns/{turn_id}/events" for turn_id in turn_ids if api.turn(turn_id)["status"] != "queued"]
    return {path: answer_to(api, path) for path in paths}


def _dump(database):
    ((programs,),) = sql(database, "SELECT setting FROM pg_config WHERE name = 'BINDIR'")
    # The queue's log of past jobs has tracebacks, with this machine's paths.
    flags = ["--inserts", "--no-owner", "--no-privileges", "--exclude-table-data=pgqueuer_log"]
    env = {**os.environ, "PGTZ": "UTC", "PGOPTIONS": "-c bytea_output=escape"}
    text = subprocess.check_output([Path(programs, "pg_dump"), *flags, database], env=env, text=True)
    # Without psql's own commands and pg_dump's comments and settings, any client can load it into any version.
    statements = text[text.index("CREATE ") : text.rindex(";") + 1]
    return re.sub(r"\n+(--\n-- .*\n--\n+)+|\n+SET default_table.*;(?=\n)", "\n", statements) + "\n"


def record(inquest):
    with (
        tempfile.TemporaryDirectory() as folder,
        TcpPostgres() as postgres,
        running_provider() as provider,
        running_target() as target,
        running_receiver() as receiver,
        Launcher(Path(folder), postgres, provider, target) as launch,
        patch("tests.support.service.INQUEST", str(inquest)),
    ):
        started = datetime.now(UTC).replace(microsecond=0, tzinfo=None)
        receiver.answers["/pager"] = [503]
        service = deploy(launch, None, provider, target, f"{receiver.url}/pager").wait_until_ready()
        with service.as_key(KEYS["asker"]) as asker, service.as_key(KEYS["oncall"]) as oncall:
            scenes = Scenes(asker, oncall, provider, target)
            scenes.ended()
            scenes.compacted()
            scenes.unknown_outcomes()
            scenes.remembered()
            scenes.paused()
            scenes.alerts()
            eventually(lambda: sql(service.database, "SELECT FROM pgqueuer WHERE attempts = 1"))
            recording = {"started": started.isoformat(), "turns": scenes.turns}
            recording["webhook"] = receiver.posts["/pager"][0].json()
            recording["answers"] = _answers(oncall, scenes.turns.values())
        describe = [inquest.with_name("python"), "-P", Path(__file__).with_name("surface.py"), launch().url]
        (RELEASED / "surface.json").write_bytes(subprocess.check_output(describe, cwd=folder))
        service.stop()
        (RELEASED / "database.sql").write_text(_dump(service.database))
        (RELEASED / "recording.json").write_text(json.dumps(recording, indent=1) + "\n")


if __name__ == "__main__":
    record(Path(sys.argv[1]).absolute())
