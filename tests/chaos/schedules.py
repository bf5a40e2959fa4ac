"""Schedules that run all through the faults, and what their turns and messages are then held to."""

import json
from datetime import datetime, timedelta
from itertools import pairwise

from tests.support.postgres import sql
from tests.support.provider import Reply
from tests.support.waiting import eventually

KEY = {"name": "clock", "key": "clock-key-" * 4, "roles": ["admin"], "tenant": "scheduled"}
_LEAST_SECONDS = 1
LIMITS = {"min_schedule_seconds": _LEAST_SECONDS}
at = datetime.fromisoformat


class Schedules:
    """One from the config, one whose runs outlast its interval, and a check that keeps changing its mind."""

    def __init__(self, provider, receiver):
        self.figures = {}
        self._receiver = receiver

        def judge(_):
            return json.dumps({"reason": "Seen.", "status": "pass" if len(check.requests) % 4 < 2 else "fail"})

        check = provider.script(respond=judge)
        slow = provider.script(Reply("word " * 15, seconds_per_delta=0.1))
        self._bodies = [
            {"name": "slow", "ask": slow.ask, "every_seconds": 1},
            {"name": "check", "ask": check.ask, "every_seconds": 2, "check": True},
        ]
        declared = {"name": "declared", "ask": provider.script().ask, "every_seconds": 3, "tenant": KEY["tenant"]}
        hook = {"name": "checks", "url": f"{receiver.url}/checks", "secret": "QUJD" * 8, "events": ["check_changed"]}
        self.config = {"limits": LIMITS, "schedules": [declared], "webhooks": [hook]}

    def begin(self, replica):
        with replica.as_key(KEY["key"]) as api:
            for body in self._bodies:
                api.post("/v1/schedules", json=body).raise_for_status()

    def violations(self, replica, database, patience):
        """Call it once the faults have healed."""
        healed_at, found = datetime.now().astimezone(), []
        with replica.as_key(KEY["key"]) as api:
            listed = api.fetch("/v1/schedules")["items"]
            if len(listed) != len(self._bodies) + 1:
                found.append(("due time lost", f"only {[schedule['name'] for schedule in listed]} are listed"))
            for schedule in listed:
                faults = self._of_schedule(api, database, schedule, healed_at, patience)
                found += [(kind, f"schedule {schedule['name']}: {detail}") for kind, detail in faults]
        return found

    def _of_schedule(self, api, database, schedule, healed_at, patience):
        try:
            eventually(lambda: _runs(api, schedule, status="completed", since=healed_at.isoformat()), patience)
            if schedule["check"]:
                api.patch(f"/v1/schedules/{schedule['id']}", json={"enabled": False}).raise_for_status()
                eventually(lambda: all(run["finished_at"] for run in _runs(api, schedule)), patience)
                eventually(lambda: not sql(database, "SELECT FROM pgqueuer WHERE entrypoint = 'webhook'"), patience)
        except AssertionError:
            yield "turn stuck", "it did not go on after the faults"
        runs, every = _runs(api, schedule), timedelta(seconds=schedule["every_seconds"])
        self._count("Scheduled turns", len(runs))
        self._count("  that caught up", sum(at(run["created_at"]) - at(run["due_at"]) >= every for run in runs))
        for earlier, later in pairwise(runs):
            yield from _succession(earlier, later, every)
        if schedule["check"]:
            yield from self._messages(runs)

    def _messages(self, runs):
        """A delivery may be repeated, but only under the same id."""
        verdicts = [{"status": "pass", "conclusive": True}, *filter(None, (run["verdict"] for run in runs))]
        changes = [new for old, new in pairwise(verdicts) if any(old[k] != new[k] for k in ("status", "conclusive"))]
        sent = {post.headers["webhook-id"]: post.json()["data"]["verdict"] for post in self._receiver.posts["/checks"]}
        self._count("  that changed a check's verdict", len(changes))
        if sorted(sent.values(), key=lambda verdict: at(verdict["at"])) != changes:
            yield "change told wrongly", f"{len(changes)} changes gave {len(sent)} messages, or other ones"

    def _count(self, name, number):
        self.figures[name] = self.figures.get(name, 0) + number


def _runs(api, schedule, **filters):
    runs, cursor = [], {}
    while True:
        page = api.fetch("/v1/turns", schedule_id=schedule["id"], order="asc", **filters, **cursor)
        runs += page["items"]
        if not page["next_cursor"]:
            return runs
        cursor = {"cursor": page["next_cursor"]}


def _succession(earlier, later, every):
    due, started, following = at(earlier["due_at"]), at(earlier["created_at"]), at(later["due_at"])
    if following <= due or (following - due) % every:
        yield "due time repeated", f"{later['id']} is for {following}, after a run for {due}"
    # A run that starts an interval or more late stands for what was missed, and keeps the next at a distance.
    latest = due + every if started < due + every else started + timedelta(seconds=_LEAST_SECONDS) + every
    if following > latest:
        yield "due time lost", f"nothing ran between {due} and {following}"
    if not earlier["finished_at"] or at(later["created_at"]) < at(earlier["finished_at"]):
        yield "runs overlapped", f"{later['id']} began before {earlier['id']} had ended"
