"""`kubernetes_changes`: revisions, writes to objects and warnings, on one timeline."""

import asyncio
from collections.abc import Sequence
from functools import partial

from app.domain.json_types import Json
from app.tools.tool import Outcome
from app.toolsets.builtin.kubernetes.kubectl import Kubectl, name_in
from app.toolsets.builtin.kubernetes.objects import Found, find, unread_notes
from app.toolsets.builtin.kubernetes.timeline.authors import find_metadata, writes
from app.toolsets.builtin.kubernetes.timeline.events import happenings
from app.toolsets.builtin.kubernetes.timeline.rollouts import rollouts
from app.toolsets.builtin.lines import CONTAINS
from app.toolsets.builtin.listing import Row, listing
from app.toolsets.builtin.operations import Operation, Prepared, integer, object_schema, text
from app.toolsets.builtin.times import END, START, Window

_DEFAULT_LINES = 60
_RECORDS = "replicasets.apps,controllerrevisions.apps"
_KINDS = (
    *("deployments.apps", "statefulsets.apps", "daemonsets.apps", "cronjobs.batch", "horizontalpodautoscalers"),
    *("configmaps", "secrets", "services", "ingresses.networking.k8s.io", "networkpolicies.networking.k8s.io"),
    *("persistentvolumeclaims", "resourcequotas", "limitranges", "poddisruptionbudgets", "serviceaccounts"),
    *("roles.rbac.authorization.k8s.io", "rolebindings.rbac.authorization.k8s.io", "nodes"),
)
_BLIND_SPOTS = (
    "[Kubernetes keeps only each client's last write to an object, and the fields that it owns, not which of them "
    "changed. What was deleted leaves no trace, and events usually last an hour.]"
)
_ARGUMENTS = {
    "namespace": text("Default: all namespaces"),
    "start": START,
    "end": END,
    "also": {"type": "array", "items": {"type": "string"}, "maxItems": 5, "description": "Custom kinds to include"},
    "contains": CONTAINS,
    "limit": integer(f"Most lines. Default: {_DEFAULT_LINES}", 1, 500),
}


def changes_operation(kubectl: Kubectl) -> Operation:
    description = (
        "What changed, on one timeline: rollouts with their diffs, who last wrote to which workload, config, secret, "
        "network rule or node, scaling, and warnings."
    )
    return Operation("changes", description, object_schema(_ARGUMENTS), partial(_prepare, kubectl))


def _prepare(kubectl: Kubectl, arguments: Json) -> Prepared:
    namespace, window = kubectl.namespace(arguments, default_all=True), Window.of(arguments)
    also = [name_in({"also": kind}, "also") for kind in arguments.get("also", ())]

    async def run() -> Outcome:
        # A kind that the server does not know fails its whole command.
        answers = await asyncio.gather(
            find(kubectl, _RECORDS, *namespace),
            find(kubectl, "events", *namespace),
            *(find_metadata(kubectl, kinds, namespace) for kinds in [_KINDS, *([kind] for kind in also)]),
        )
        if all(answer.error and not answer.items for answer in answers):
            return Outcome("failure", "\n".join(unread_notes(answers)))
        return Outcome("success", await asyncio.to_thread(_show, answers, window, namespace[0], arguments))

    return Prepared(f"what changed ({kubectl.describe(['get', '...', *namespace])})", run)


def _show(answers: Sequence[Found], window: Window, scope: str, arguments: Json) -> str:
    records, events, *others = answers
    everywhere = scope == "--all-namespaces"
    moments = [
        *writes((item for answer in others for item in answer.items), with_namespace=everywhere),
        *rollouts(records.items, with_namespace=everywhere, since=window.start),
        *happenings(events.items, with_namespace=everywhere, within=window),
    ]
    # Times in Kubernetes are whole seconds.
    moments = [each for each in moments if each.at <= window.end and max(each.at, each.last) >= int(window.start)]
    rows = [Row(str(each), each.group) for each in sorted(dict.fromkeys(moments), key=lambda each: each.at)]
    what = f"changes or warnings in {'any namespace' if everywhere else scope.partition('=')[2]} {window}"
    shown = listing(rows, arguments.get("limit", _DEFAULT_LINES), what, arguments.get("contains", ""), prefer_last=True)
    return "\n".join([shown, *unread_notes(answers), _BLIND_SPOTS])
