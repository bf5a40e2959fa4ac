import json

import pytest

from app.toolsets.builtin.kubernetes.manifest import show_manifest

CONTAINERS = [{"name": "app", "image": "web:2", "env": [{"name": "DB_PASSWORD", "value": "swordfish"}]}, {"name": "b"}]
OBJECT = {
    "kind": "Thing",
    "metadata": {"labels": {"app": "short", "app.kubernetes.io/name": "long"}},
    "data": {"app.yaml": "pool: 3", "password": "swordfish"},
    "spec": {"containers": CONTAINERS},
}


def shown(path):
    return show_manifest(json.dumps(OBJECT), path)


@pytest.mark.parametrize(
    ("path", "text"),
    [
        *((path, "pool: 3") for path in ("data.app.yaml", "data['app.yaml']", r"data.app\.yaml", '.data."app.yaml"')),
        *((path, "pool: 3") for path in ("data[app.yaml]", r"{.data.app\.yaml}", '$.data["app.yaml"]')),
        ("metadata.labels.app", "short"),
        ("metadata.labels.app.kubernetes.io/name", "long"),
        ("/metadata/labels/app.kubernetes.io~1name", "long"),
        ("spec.containers.0.image", "web:2"),
        ("spec.containers[-1].name", "b"),
        ("spec.containers[name=app].image", "web:2"),
        ('spec.containers[?(@.name=="app")].image', "web:2"),
        ("spec.containers[*].name", "- app\n- b\n"),
        ("spec.containers[].image", "- web:2\n"),
        ("data.password", "[REDACTED]"),
        ("spec.containers[0].env[0].value", "[REDACTED]"),
    ],
)
def test_a_path_finds_its_part(path, text):
    assert (shown(path).kind, shown(path).text) == ("success", text)


@pytest.mark.parametrize(
    ("path", "advice"),
    [("data.app.yml", "app.yaml, password"), ("spec.containers[2]", "a list of 2"), ("spec.containers[*].x", "image")],
)
def test_a_path_that_leads_nowhere_says_what_there_is(path, advice):
    assert shown(path).kind == "failure" and advice in shown(path).text
