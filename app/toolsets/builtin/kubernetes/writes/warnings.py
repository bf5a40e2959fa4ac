"""What will revert a change, or keep it from working as one would expect."""

from collections.abc import Iterator

from app.domain.json_types import Json
from app.tools.tool import PlanFailed
from app.toolsets.builtin.kubernetes.writes.cluster import Cluster, Place

_OWNER_MARKS = {
    "argocd.argoproj.io/tracking-id": "Argo CD manages it ({}), and may revert this when it next syncs.",
    "argocd.argoproj.io/instance": "Argo CD manages it ({}), and may revert this when it next syncs.",
    "kustomize.toolkit.fluxcd.io/name": "Flux manages it ({}), and may revert this when it next reconciles.",
    "helm.toolkit.fluxcd.io/name": "Flux manages it ({}), and may revert this when it next reconciles.",
    "meta.helm.sh/release-name": "Helm manages it ({}), and its next upgrade may revert this.",
}


async def warnings_for(cluster: Cluster, place: Place, live: Json, before: Json, after: Json) -> list[str]:
    old, new = _spec(before), _spec(after)
    found = list(_owners(live))
    if live["metadata"].get("deletionTimestamp"):
        found.append("It is being deleted.")
    if old.get("replicas") != new.get("replicas"):
        found += await _autoscalers(cluster, place, live, "horizontalpodautoscalers.autoscaling", "scaleTargetRef")
        if deletes_volumes(live, new.get("replicas")):
            found.append("The volume claims of the pods that go are deleted with them.")
    if live["kind"] in ("Deployment", "StatefulSet", "DaemonSet") and old.get("template") != new.get("template"):
        found += _rollout(new)
        if _resources(old) != _resources(new):
            found += await _autoscalers(cluster, place, live, "verticalpodautoscalers.autoscaling.k8s.io", "targetRef")
    return found


def controller_of(live: Json) -> Json | None:
    return next((owner for owner in live["metadata"].get("ownerReferences", ()) if owner.get("controller")), None)


def deletes_volumes(live: Json, replicas: int | None) -> bool:
    if live["kind"] != "StatefulSet" or replicas is None or replicas >= live["spec"]["replicas"]:
        return False
    return bool(live["spec"].get("persistentVolumeClaimRetentionPolicy", {}).get("whenScaled") == "Delete")


def _owners(live: Json) -> Iterator[str]:
    metadata = live["metadata"]
    marks = metadata.get("labels", {}) | metadata.get("annotations", {})
    if live["kind"] == "Secret":
        marks = dict.fromkeys(marks, "by its metadata")
    # Argo CD's older way of tracking leaves only a label that everyone uses.
    if any(entry.get("manager") == "argocd-controller" for entry in metadata.get("managedFields", ())):
        marks.setdefault("argocd.argoproj.io/instance", marks.get("app.kubernetes.io/instance", "by its fields"))
    if marks.get("app.kubernetes.io/managed-by") == "Helm":
        marks.setdefault("meta.helm.sh/release-name", "by its label")
    by_tool = {text: text.format(marks[key].partition(":")[0]) for key, text in _OWNER_MARKS.items() if key in marks}
    yield from by_tool.values()
    if owner := controller_of(live):
        yield f"{owner['kind']} {owner['name']} controls it, and may revert this at once."


async def _autoscalers(cluster: Cluster, place: Place, live: Json, kind: str, key: str) -> list[str]:
    try:
        scalers = await cluster.items(kind, *place.scope)
    except PlanFailed as error:
        if "doesn't have a resource type" in str(error):
            return []
        return [f"Whether an autoscaler will revert this is not known: {error}"]
    found = []
    for scaler in scalers:
        spec = scaler.get("spec", {})
        aims_at_it = (spec.get(key, {}).get("kind"), spec.get(key, {}).get("name")) == (live["kind"], place.name)
        if aims_at_it and spec.get("updatePolicy", {}).get("updateMode") != "Off":
            bounds = f" ({spec.get('minReplicas', 1)} to {spec['maxReplicas']})" if "maxReplicas" in spec else ""
            found.append(f"The autoscaler {scaler['metadata']['name']}{bounds} manages it, and may revert this.")
    return found


def _rollout(spec: Json) -> Iterator[str]:
    strategy = spec.get("strategy") or spec.get("updateStrategy") or {}
    if spec.get("paused"):
        yield "It is paused, so no pod is replaced until it is resumed."
    if strategy.get("type") == "Recreate":
        yield "Its strategy is Recreate: all pods stop before any new one starts."
    if strategy.get("type") == "OnDelete":
        yield "Its strategy is OnDelete: a pod is replaced only once it is deleted."
    if partition := strategy.get("rollingUpdate", {}).get("partition"):
        yield f"Its partition is {partition}: pods with a lower number are not replaced."


def _resources(spec: Json) -> list[Json | None]:
    return [container.get("resources") for container in spec["template"]["spec"]["containers"]]


def _spec(manifest: Json) -> Json:
    spec = manifest.get("spec")
    return spec if isinstance(spec, dict) else {}
