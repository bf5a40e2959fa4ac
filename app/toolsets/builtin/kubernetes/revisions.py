"""A workload's revisions, as its ReplicaSets or ControllerRevisions record them."""

from copy import deepcopy

from app.domain.json_types import Json

CAUSE = "kubernetes.io/change-cause"
_REVISION = "deployment.kubernetes.io/revision"
_EARLIER = "deployment.kubernetes.io/revision-history"


def records_kind(workload: Json) -> str:
    return "replicasets.apps" if workload["kind"] == "Deployment" else "controllerrevisions.apps"


def numbers_of(record: Json) -> list[int]:
    """Ascending. A rollback gives a record a new number, and only a ReplicaSet remembers its earlier ones."""
    annotations = record["metadata"].get("annotations", {})
    latest = str(record.get("revision") or annotations.get(_REVISION))
    if not latest.isdecimal():
        return []
    earlier = {int(number) for number in annotations.get(_EARLIER, "").split(",") if number.isdecimal()}
    return [*sorted(number for number in earlier if number < int(latest)), int(latest)]


def template_of(record: Json) -> Json:
    """Empty for a ControllerRevision in which an operator keeps something else."""
    template: Json = deepcopy((record.get("data") or record).get("spec", {}).get("template", {}))
    template.pop("$patch", None)
    if record["kind"] == "ReplicaSet":
        template.get("metadata", {}).get("labels", {}).pop("pod-template-hash", None)
    return template
