"""Makes a scratch cluster's objects older. The API server stamps their times itself, so this edits its store."""

import re
from base64 import b64decode, b64encode
from datetime import datetime, timedelta

from app.domain.json_types import Json
from app.evaluation.systems.kubernetes import Cluster

_TIME = re.compile(r'(?<=")\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?=(\.\d+)?Z")')


def age(cluster: Cluster, prefix: str, seconds: int) -> None:
    """Moves back every time in the objects whose keys begin with `prefix`, such as `pods/shop/`."""

    def earlier(found: re.Match[str]) -> str:
        return (datetime.fromisoformat(found[0]) - timedelta(seconds=seconds)).isoformat()

    first = f"/registry/{prefix}"
    waiting = _ask(cluster, "range", {"key": _encoded(first), "range_end": _encoded(f"{first}~")}).get("kvs", [])
    while waiting:
        stored = waiting.pop()
        key = {"key": stored["key"]}
        change = {
            "compare": [{**key, "target": "MOD", "mod_revision": stored["mod_revision"]}],
            "success": [{"request_put": {**key, "value": _encoded(_TIME.sub(earlier, _decoded(stored["value"])))}}],
            "failure": [{"request_range": key}],
        }
        # If a controller wrote first, its version is aged in turn.
        (response,) = _ask(cluster, "txn", change)["responses"]
        waiting += response.get("response_range", {}).get("kvs", [])


def _ask(cluster: Cluster, verb: str, body: Json) -> Json:
    return dict(cluster.etcd.post(f"/v3/kv/{verb}", json=body).raise_for_status().json())


def _encoded(text: str) -> str:
    return b64encode(text.encode()).decode()


def _decoded(text: str) -> str:
    return b64decode(text).decode()
