"""A read that waits for a workload's rollout."""

from dataclasses import replace

from app.domain.json_types import Json
from app.tools.tool import Outcome
from app.toolsets.builtin.kubernetes.kubectl import Kubectl, object_in
from app.toolsets.builtin.operations import Operation, Prepared, integer, object_schema, text

# The rest of the tool's timeout is for kubectl to start, and to say how far the rollout got.
_SHARE_OF_TIMEOUT = 0.8
_LAST_LINES = 5


def rollout_status(kubectl: Kubectl, timeout_seconds: float) -> Operation:
    longest = max(1, int(timeout_seconds * _SHARE_OF_TIMEOUT))
    properties = {
        "kind": text("Its kind", enum=["deployment", "statefulset", "daemonset"]),
        "name": text("Its name"),
        "namespace": text("Its namespace"),
        "wait_seconds": integer(f"How long to wait. Default, and at most: {longest}", 1, 86_400),
    }

    def prepare(arguments: Json) -> Prepared:
        seconds = min(arguments.get("wait_seconds", longest), longest)
        words = ["rollout", "status", object_in(arguments), *kubectl.namespace(arguments), f"--timeout={seconds}s"]

        async def run() -> Outcome:
            finished = await kubectl.run(words)
            finished = replace(finished, output="\n".join(finished.output.splitlines()[-_LAST_LINES:]))
            outcome = finished.outcome("read")
            if finished.code and finished.output and "timed out waiting" in finished.errors:
                return Outcome("failure", f"The rollout has not finished after {seconds} s.\n{finished.output}")
            return outcome

        return Prepared(kubectl.describe(words), run)

    description = "Wait until a workload's rollout has finished. If it has not in time, say how far it got."
    return Operation("rollout_status", description, object_schema(properties, "kind", "name"), prepare)
