import re
from collections.abc import Callable

from app.domain.json_types import Json
from app.tools.tool import Outcome
from app.toolsets.builtin.kubernetes.kubectl import Kubectl, flags_from, object_in
from app.toolsets.builtin.operations import Operation, Prepared, integer, object_schema, text

# kubectl exits with 1 whatever went wrong. Only these errors show that nothing changed: after any other, such as a
# gateway's timeout or a broken connection, the server may have acted.
_CHANGED_NOTHING = re.compile(
    r"Error from server \((BadRequest|Conflict|Forbidden|Invalid|MethodNotAllowed|NotFound|Unauthorized)\)"
    r"|\" is (forbidden|invalid):|\" not found|denied the request|You must be logged in"
    r"|connection to the server \S+ was refused|connect: connection refused|no such host|x509: "
    r"|context was not found|context \S+ does not exist|error loading config file|getting credentials"
    r"|doesn't have a resource type|no objects passed to scale|Expected replicas to be"
    r"|unable to find specified revision|no rollout history found|no last revision|paused deployment"
    r"|restart has already been triggered"
)
_NOT_STARTED = (126, 127)
_MAX_COUNT = 2**31 - 1

_PLACE = {"name": text("Its name"), "namespace": text("Its namespace")}
_ROLLED = {"kind": text("Its kind", enum=["deployment", "statefulset", "daemonset"]), **_PLACE}
_SCALE = {
    "kind": text("Its kind", enum=["deployment", "statefulset", "replicaset"]),
    **_PLACE,
    "replicas": integer("The new count", 0, _MAX_COUNT),
    "current_replicas": integer("Change nothing unless this is still the count", 0, _MAX_COUNT),
}
_ROLLBACK = {**_ROLLED, "to_revision": integer("Default: the revision before the current one", 1, _MAX_COUNT)}


def write_operations(kubectl: Kubectl) -> list[Operation]:
    def write(name: str, description: str, schema: Json, command: Callable[[Json], list[str]]) -> Operation:
        return Operation(name, description, schema, lambda given: _plan(kubectl, command(given), given), "write")

    # The namespace is required, so that whoever approves sees it.
    return [
        write(
            "restart",
            "Restart a workload's pods by a rolling update.",
            object_schema(_ROLLED, *_ROLLED),
            lambda given: ["rollout", "restart", object_in(given)],
        ),
        write(
            "scale",
            "Set a workload's number of replicas.",
            object_schema(_SCALE, "kind", *_PLACE, "replicas"),
            lambda given: ["scale", object_in(given), *flags_from(given, "replicas", "current_replicas")],
        ),
        write(
            "rollback",
            "Roll a workload back to an earlier revision.",
            object_schema(_ROLLBACK, *_ROLLED),
            lambda given: ["rollout", "undo", object_in(given), *flags_from(given, "to_revision")],
        ),
        write(
            "delete_pod",
            "Delete one pod. Its controller, if it has one, replaces it.",
            object_schema(_PLACE, *_PLACE),
            lambda given: ["delete", object_in({**given, "kind": "pod"}), "--wait=false"],
        ),
    ]


def _plan(kubectl: Kubectl, command: list[str], arguments: Json) -> Prepared:
    words = [*command, *kubectl.namespace(arguments)]

    async def run() -> Outcome:
        finished = await kubectl.run(words)
        outcome = finished.outcome("write")
        # Earlier lines are warnings, or logs of requests that it got past.
        last_error = finished.errors.rstrip().rpartition("\n")[2]
        if outcome.kind == "failure" and finished.code not in _NOT_STARTED and not _CHANGED_NOTHING.search(last_error):
            return Outcome("uncertain", outcome.text)
        return outcome

    return Prepared(kubectl.describe(words), run)
