"""What a kubelet would make of a pod's manifest, and what it would report."""

import re
from base64 import b64decode
from collections.abc import Mapping

from app.domain.json_types import Json
from app.evaluation.production.pods import Clock, Pod, Stop

_QUANTITY = re.compile(r"([\d.]+)([KMGTk]i?)?")


class MissingSetting(Exception):
    """A container refers to a ConfigMap, a Secret or a key that does not exist."""


def environment(container: Json, configmaps: Mapping[str, Json], secrets: Mapping[str, Json]) -> dict[str, str]:
    def data(source: str, reference: Json) -> dict[str, str]:
        is_secret = source.startswith("secret")
        if (found := (secrets if is_secret else configmaps).get(reference["name"])) is None:
            raise MissingSetting(f'{"secret" if is_secret else "configmap"} "{reference["name"]}" not found')
        values = found.get("data", {}).items()
        return {key: b64decode(value).decode(errors="replace") if is_secret else value for key, value in values}

    env: dict[str, str] = {}
    for entry in container.get("envFrom", ()):
        for source in entry.keys() & {"configMapRef", "secretRef"}:
            env |= data(source, entry[source])
    for entry in container.get("env", ()):
        env[entry["name"]] = entry.get("value", "")
        for source in entry.get("valueFrom", {}).keys() & {"configMapKeyRef", "secretKeyRef"}:
            reference = entry["valueFrom"][source]
            if (value := data(source, reference).get(reference["key"])) is None:
                raise MissingSetting(f"couldn't find key {reference['key']} in {reference['name']}")
            env[entry["name"]] = value
    return env


def megabytes_allowed(container: Json) -> float:
    if not (limit := _QUANTITY.fullmatch(container.get("resources", {}).get("limits", {}).get("memory", ""))):
        return float("inf")
    unit = (limit[2] or " ").upper()
    return float(float(limit[1]) * (1024 if unit.endswith("I") else 1000) ** " KMGT".index(unit[0]) / 2**20)


def pod_status(pod: Pod, container: str, clock: Clock) -> Json:
    now, stop = clock.now(), pod.state.stop
    state: Json = {"running": {"startedAt": clock.stamp(pod.since)}}
    if stop:
        reason = "CrashLoopBackOff" if stop.exit_code else stop.reason
        state = {"waiting": {"reason": reason, "message": warning(stop, container)[1]}}
    own = {"name": container, "image": pod.image, "ready": not stop, "restartCount": pod.restarts(now), "state": state}
    for at, crash in pod.crashes(now):
        times = {"startedAt": clock.stamp(at), "finishedAt": clock.stamp(at)}
        own["lastState"] = {"terminated": {"exitCode": crash.exit_code, "reason": crash.reason, **times}}
    return {
        "phase": "Pending" if stop and not stop.exit_code else "Running",
        "podIP": pod.address,
        "startTime": clock.stamp(pod.created),
        "conditions": [{"type": "Ready", "status": str(not stop), "lastTransitionTime": clock.stamp(pod.since)}],
        "containerStatuses": [own],
    }


def warning(stop: Stop, container: str) -> tuple[str, str]:
    """The reason and message of the event."""
    if stop.exit_code:
        return "BackOff", f"Back-off restarting failed container {container}"
    return "Failed", stop.message
