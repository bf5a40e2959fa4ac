"""The service of config/, set up alike for the release that records and for the version that is tested."""

import json
import os
import sys
from pathlib import Path

import yaml

from tests.support.mcp import SCRIPT

RELEASED = Path(__file__).with_name("released")
_FOLDER = Path(__file__).with_name("config")
CONFIG = yaml.safe_load((_FOLDER / "inquest.yaml").read_text())
KEYS = {entry["name"]: entry["key"] for entry in CONFIG["auth"]["keys"]}

# Requests that are sent again after the upgrade, and must find the turns that they started.
KEYED_TURN = {"json": {"ask": "Is the shop up?", "max_steps": 5}, "headers": {"Idempotency-Key": "ticket-7"}}
ALERTS = [
    {"status": "firing", "labels": {"alertname": name}, "startsAt": "2020-03-01T10:00:00Z"}
    for name in ("DiskFull", "QueueLong", "CacheCold")
]
SUMMARY = "So far the logs are clean."


def deploy(launch, database, provider, target, webhook_url):
    """A service that is starting. Its Kubernetes cluster is the target, so kubectl reaches no real one."""
    kubeconfig = {
        "clusters": [{"name": "shop", "cluster": {"server": target.url}}],
        "contexts": [{"name": "shop", "context": {"cluster": "shop"}}],
        "current-context": "shop",
    }
    files = {name: (_FOLDER / name).read_text() for name in ("tools.py", "extra.json")}
    files |= {"mcp_server.py": Path(SCRIPT).read_text(), "kubeconfig": json.dumps(kubeconfig)}
    env = {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "KUBECONFIG": "kubeconfig",
        "PROVIDER_URL": provider.url,
        "TARGET_SECRET": target.url,
        "WEBHOOK_URL": webhook_url,
    }
    return launch(database, env=env, files=files, wait=False, **CONFIG)


def answer_to(api, path):
    """What a GET gives, as JSON."""
    if path.endswith("/events"):
        return [event._asdict() for event in api.sse("GET", path)]
    return api.fetch(path)
