"""What every write shares: a change becomes a plan, and is sent under the API server's own preconditions."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace

from app.domain.json_types import Json
from app.tools.tool import Inverse, Outcome, Plan, PlanFailed
from app.toolsets.builtin.kubernetes.kubectl import Kubectl
from app.toolsets.builtin.kubernetes.writes.cluster import Cluster, Place, Request, answer_of
from app.toolsets.builtin.kubernetes.writes.diff import changed_fields, changed_parts, essence, unified
from app.toolsets.builtin.kubernetes.writes.hiding import holds_secret, masked, without_digests
from app.toolsets.builtin.kubernetes.writes.warnings import warnings_for
from app.toolsets.kube_destination import digest

# kubectl exits with 1 whatever went wrong. Only these errors show that nothing changed: after any other, such as a
# gateway's timeout or a broken connection, the server may have acted.
_CHANGED_NOTHING = re.compile(
    r"Error from server \((BadRequest|Forbidden|Invalid|MethodNotAllowed|Unauthorized)\)"
    r"|\" is (forbidden|invalid):|denied the request|You must be logged in"
    r"|connection to the server \S+ was refused|connect: connection refused|no such host|x509: "
    r"|context was not found|context \S+ does not exist|error loading config file|getting credentials"
    r"|doesn't have a resource type"
)
# The last is all that the server says when a JSON patch's test fails.
_PRECONDITION_FAILED = re.compile(
    r"Error from server \((Conflict|NotFound|AlreadyExists)\)|Operation cannot be fulfilled|metadata\.uid: Invalid"
    r"|rejected our request due to an error in our request"
)
# Warnings, and logs of requests that kubectl got past.
_NOISE = re.compile(r"^(?:Warning: |[IWE]\d{4} ).*\n?", re.MULTILINE)
_NOT_STARTED = (126, 127)
_TRIES = 6
_RESTLESS = "changes too often for this write to be checked. Try again once it has settled."


@dataclass(frozen=True)
class Change:
    """One write, worked out against the object as it is."""

    # Empty for an object that is to be created.
    live: Json
    before: Json
    after: Json
    # With its preconditions.
    request: Request
    summary: str
    pins: Json = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    # A write's name, and its arguments.
    inverse: tuple[str, Json] | None = None
    # Why nothing changes, if nothing does.
    unchanged: str = "is already as asked"
    # For the secrets in what is sent.
    sent: Json = field(default_factory=dict)


Draft = Callable[[Cluster, Place, Json], Awaitable[Change]]


class Moved(Exception):
    """The object changed between its reading and the dry run, so their difference is not the write's alone."""


async def rehearse(cluster: Cluster, place: Place, live: Json, request: Request, sent: Json) -> tuple[Json, list[str]]:
    """The object after a server-side dry run, and the server's warnings."""
    dry_run = Request([*request.words, "--dry-run=server", "--output=json"], request.body)
    finished = await cluster.send(dry_run, live, sent)
    result = answer_of(finished)
    place.check(result)
    if live and result["metadata"].get("resourceVersion") != live["metadata"]["resourceVersion"]:
        now = await cluster.get(place)
        if (essence(now), now["metadata"]["uid"]) != (essence(live), live["metadata"]["uid"]):
            raise Moved
    return result, [f"The server warns: {text}" for text in re.findall(r"(?m)^Warning: (.*)", finished.errors)]


@dataclass(frozen=True)
class Write:
    """One call of a write."""

    kubectl: Kubectl
    place: Place
    arguments: Json
    draft: Draft
    # The writes that are turned on, of which its inverse must be one.
    offered: tuple[str, ...]

    async def plan(self) -> Plan:
        cluster = await Cluster.find(self.kubectl)
        change, plan = await self._planned(cluster)
        if not plan.detail or not change.live or not change.after:
            return plan
        reverters = await warnings_for(cluster, self.place, change.live, change.before, change.after)
        return replace(plan, warnings=(*plan.warnings, *reverters))

    async def run(self, plan: Plan) -> Outcome:
        """A precondition may fail over something that does not bear on the write. A new plan tells."""
        if not plan.detail:
            return Outcome("success", plan.summary)
        change: Change = plan.request["change"]
        try:
            cluster = await Cluster.find(self.kubectl)
            if (self._target(cluster), cluster.identity) != (plan.target, plan.pins["cluster"]):
                return Outcome("stale", f"The kubeconfig now names another cluster: {self._target(cluster)}.")
            for _ in range(_TRIES):
                if outcome := await self._send(cluster, change):
                    return outcome
                change, again = await self._planned(cluster)
                if (again.detail, again.pins) != (plan.detail, plan.pins):
                    return Outcome("stale", f"{self.place} changed just before the write. Now:\n{again.detail}")
        except PlanFailed as error:
            return Outcome("stale", f"The write can no longer be planned: {error}")
        return Outcome("stale", f"{self.place} {_RESTLESS}")

    async def _send(self, cluster: Cluster, change: Change) -> Outcome | None:
        """None if a precondition failed."""
        finished = await cluster.send(change.request, change.live, change.sent)
        if finished.code == 0:
            return Outcome("success", f"The cluster accepted the change to {self.place}. {change.summary}")
        if finished.code in _NOT_STARTED:
            return finished.outcome("write")
        outcome, error = replace(finished, output="").outcome("write"), _NOISE.sub("", finished.errors)
        if outcome.kind == "failure" and _PRECONDITION_FAILED.search(error):
            return None
        return outcome if _CHANGED_NOTHING.search(error) else Outcome("uncertain", outcome.text)

    async def _planned(self, cluster: Cluster) -> tuple[Change, Plan]:
        for _ in range(_TRIES):
            try:
                change = await self.draft(cluster, self.place, self.arguments)
            except Moved:
                continue
            return change, await asyncio.to_thread(self._as_plan, cluster, change)
        raise PlanFailed(f"{self.place} {_RESTLESS}")

    def _as_plan(self, cluster: Cluster, change: Change) -> Plan:
        old, new = changed_parts(masked(change.before), masked(change.after, change.before))
        same = {"cluster": cluster.identity, "object": change.live.get("metadata", {}).get("uid")}
        # The diff hides secrets, and leaves out most of a long text.
        pins = same | change.pins | {"changed values": digest([same, old, new])}
        if old == new:
            return Plan(self._target(cluster), f"Changes nothing: {self.place} {change.unchanged}.", "", pins)
        inverse = None
        if change.inverse and change.inverse[0] in self.offered and not holds_secret(masked(change.inverse[1])):
            inverse = Inverse(f"kubernetes_{change.inverse[0]}", change.inverse[1], same)
        detail = without_digests(unified(old, new, str(self.place)))
        return Plan(self._target(cluster), change.summary, detail, pins, change.warnings, inverse, {"change": change})

    def _target(self, cluster: Cluster) -> str:
        return f"{self.place}, on {cluster.name} ({cluster.server})"


def pods_touched(before: Json, after: Json, live: Json) -> str:
    """A sentence, with a leading blank, if the change replaces a workload's pods."""
    is_rolled = live.get("kind") in ("Deployment", "StatefulSet", "DaemonSet")
    if not is_rolled or not any(path.startswith("spec.template") for path in changed_fields(before, after)):
        return ""
    count = live["spec"].get("replicas", live.get("status", {}).get("desiredNumberScheduled", 0))
    return f" It replaces {pods(count)}."


def pods(count: int) -> str:
    return f"{count} pod{'' if count == 1 else 's'}"
