"""The timeline and a workload's health, on a real API server with its controllers. The test sets pods' status."""

import time
from base64 import b64encode

import pytest

from app.evaluation.systems.programs import wait_until
from app.tools.tool import InvalidArguments
from app.toolsets.builtin.times import iso
from tests.support.builtin import builtin

CORE, APPS = "/api/v1/namespaces/store", "/apis/apps/v1/namespaces/store"
RBAC = "/apis/rbac.authorization.k8s.io/v1/namespaces/store"
OLD, NEW = "correct-horse", "battery-staple"
SECRETS = [OLD, NEW, *(b64encode(each.encode()).decode() for each in (OLD, NEW))]
LONG_AGO = "2020-01-01T00:00:00Z"


def template(app, image, password=OLD, memory="1Gi"):
    container = {"name": "app", "image": image, "env": [{"name": "DB_PASSWORD", "value": password}]}
    container |= {"args": ["--token", password], "resources": {"limits": {"memory": memory}}}
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    spec = {"nodeName": "tired", "containers": [container], "volumes": volumes}
    return {"metadata": {"labels": {"app": app}}, "spec": spec}


def release(cluster, path, name, *templates, **spec):
    """The workload is made from the first template, and has a revision for each."""
    spec |= {"selector": {"matchLabels": templates[0]["metadata"]["labels"]}, "template": templates[0]}
    cluster.create(path, {"metadata": {"name": name}, "spec": spec})
    for each in templates:
        change(cluster, f"{path}/{name}", {"spec": {"template": each}})


def change(cluster, path, body):
    cluster.patch(path, body)

    def is_seen():
        live = cluster.get(path)
        return live["status"].get("observedGeneration") == live["metadata"]["generation"]

    wait_until(is_seen, "the controller")


def pods_of(cluster, image, count):
    def names():
        pods = cluster.get(f"{CORE}/pods")["items"]
        return [pod["metadata"]["name"] for pod in pods if pod["spec"]["containers"][0]["image"] == image]

    wait_until(lambda: len(names()) == count, "the pods")
    return names()


def warn(cluster, pod, reason, message, **more):
    about = {"kind": "Pod", "name": pod, "namespace": "store"}
    event = {"metadata": {"generateName": "e"}, "involvedObject": about, "type": "Warning", "reason": reason}
    cluster.create(f"{CORE}/events", event | {"message": message, **more})


def stage_objects(cluster):
    cluster.create("/api/v1/nodes", {"metadata": {"name": "tired"}})
    cluster.patch("/api/v1/nodes/tired", {"spec": {"taints": None}})
    pressure = [{"type": kind, "status": "True", "lastTransitionTime": LONG_AGO} for kind in ("Ready", "DiskPressure")]
    cluster.patch("/api/v1/nodes/tired/status", {"status": {"conditions": pressure}})
    for namespace in ("store", "elsewhere"):
        cluster.create("/api/v1/namespaces", {"metadata": {"name": namespace}})
        cluster.create(f"/api/v1/namespaces/{namespace}/configmaps", {"metadata": {"name": f"of-{namespace}"}})
    copy = {"kubectl.kubernetes.io/last-applied-configuration": OLD}
    secret = {"metadata": {"name": "db", "annotations": copy}, "stringData": {"url": OLD}}
    cluster.create(f"{CORE}/secrets?fieldManager=helm", secret)
    ports = [{"port": 80, "targetPort": 8080}]
    cluster.create(
        f"{CORE}/services", {"metadata": {"name": "web"}, "spec": {"selector": {"app": "web"}, "ports": ports}}
    )
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    cluster.create(f"{CORE}/persistentvolumeclaims", {"metadata": {"name": "data"}, "spec": claim})
    scaler = {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}, "maxReplicas": 3}
    scalers = "/apis/autoscaling/v2/namespaces/store/horizontalpodautoscalers"
    cluster.create(scalers, {"metadata": {"name": "web"}, "spec": scaler})
    limited = [{"type": "ScalingLimited", "status": "True", "reason": "TooManyReplicas"}]
    cluster.patch(f"{scalers}/web/status", {"status": {"desiredReplicas": 3, "conditions": limited}})


def stage_trouble(cluster):
    strategy = {"rollingUpdate": {"maxSurge": 3, "maxUnavailable": 0}}
    versions = template("web", "web:1"), template("web", "web:2", NEW, "64Mi")
    release(cluster, f"{APPS}/deployments", "web", *versions, replicas=3, strategy=strategy)
    release(cluster, f"{APPS}/deployments", "web-canary", template("web", "canary:1"))
    pods_of(cluster, "canary:1", 1)
    crashing = {"waiting": {"reason": "CrashLoopBackOff"}}
    killed = {"terminated": {"reason": "OOMKilled", "exitCode": 137, "finishedAt": LONG_AGO}}
    for restarts, pod in enumerate(pods_of(cluster, "web:2", 3), start=5):
        status = {"name": "app", "restartCount": restarts, "state": crashing, "lastState": killed}
        cluster.patch(f"{CORE}/pods/{pod}/status", {"status": {"phase": "Running", "containerStatuses": [status]}})
        warn(cluster, pod, "BackOff", f"Back-off restarting {pod} at 10.0.0.{restarts}:80", count=restarts)
    for pod in pods_of(cluster, "web:1", 3):
        ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
        cluster.patch(f"{CORE}/pods/{pod}/status", {"status": ready})
    for code in (500, 503):
        warn(cluster, "db-0", "Unhealthy", f"probe failed with statuscode: {code}")
    warn(cluster, "db-0", "Ancient", "over", firstTimestamp=LONG_AGO, lastTimestamp=LONG_AGO)
    warn(cluster, "db-0", "Chronic", "still", firstTimestamp=LONG_AGO, lastTimestamp=iso(time.time()), count=900)
    wait_until(lambda: cluster.get(f"{APPS}/deployments/web")["status"].get("readyReplicas") == 3, "the controller")


@pytest.fixture(scope="module")
def cluster(controlled_cluster):
    cluster = controlled_cluster
    stage_objects(cluster)
    stage_trouble(cluster)
    for kind in ("deployment", "statefulset", "daemonset"):
        release(cluster, f"{APPS}/{kind}s", kind, *(template(kind, f"shop:{number}") for number in (1, 2)))
    wait_until(lambda: cluster.get(f"{CORE}/pods?labelSelector=app=daemonset")["items"], "the daemon's pod")
    # Kubernetes keeps whole seconds, and what follows must be later than what went before.
    time.sleep(1.1)
    for kind in ("deployment", "statefulset"):
        change(cluster, f"{APPS}/{kind}s/{kind}", {"spec": {"template": template(kind, "shop:1")}})
    cause = {"annotations": {"kubernetes.io/change-cause": f"set {NEW}"}}
    change(
        cluster,
        f"{APPS}/deployments/deployment",
        {"metadata": cause, "spec": {"template": template("deployment", "shop:1", NEW)}},
    )
    cluster.patch(f"{CORE}/secrets/db?fieldManager=rotator", {"stringData": {"url": NEW}})
    yield cluster
    cluster.client.delete("/api/v1/nodes/tired").raise_for_status()


@pytest.fixture(autouse=True)
def _scratch_home(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path_factory.getbasetemp()))


@pytest.fixture
async def tools(cluster):
    async with builtin("kubernetes", kubeconfig=cluster.kubeconfigs["admin"], namespaces=["store"]) as tools:
        yield tools


async def test_one_timeline_holds_revisions_writes_and_warnings_and_no_secret(tools):
    shown = await tools.text("changes", limit=500)
    *lines, limits = shown.splitlines()
    times, told = [line[:20] for line in lines], [line[21:] for line in lines]
    assert times == sorted(times) and "leaves no trace" in limits
    assert {
        "deployment/web revision 1, the first: web:1",
        "deployment/web revision 2, against 1: containers[app].args[1]: (hidden) -> (hidden); "
        "containers[app].env[DB_PASSWORD].value: (hidden) -> (hidden); containers[app].image: web:1 -> web:2; "
        "containers[app].resources.limits.memory: 1Gi -> 64Mi",
        "deployment/deployment revision 3 (a return to revision 1, at this time or before), against 2: "
        "containers[app].image: shop:2 -> shop:1",
        "statefulset/statefulset revision 3 (a return to an earlier one), against 2: "
        "containers[app].image: shop:2 -> shop:1",
        "daemonset/daemonset revision 2, against 1: containers[app].image: shop:1 -> shop:2",
        "secret/db created by helm",
        "secret/db changed by rotator, owner of data.url",
        "pod/db-0 Warning Unhealthy: probe failed with statuscode: 500",
        "pod/db-0 Warning Unhealthy: probe failed with statuscode: 503",
    } <= set(told)
    assert "revision 4 (change-cause: set (hidden)), against 3" in shown
    (back_off,) = (line for line in told if "BackOff" in line)
    assert back_off.count("pod/web-") == 3 and "(18x, last " in back_off
    assert lines[0].startswith(f"{LONG_AGO} pod/db-0 Warning Chronic (900x") and "Ancient" not in shown
    assert not any(secret in shown for secret in SECRETS) and "elsewhere" not in shown


async def test_a_window_a_cut_and_an_empty_timeline(tools):
    past = await tools.text("changes", start="2019-12-31", end="2020-01-02")
    assert [line.split()[3] for line in sorted(past.splitlines()[:-1])] == ["Ancient:", "Chronic"]
    cut = await tools.text("changes", limit=25)
    assert all(word in cut for word in ("Chronic", "rotator", "web:1 -> web:2", "[25 of ", "Left out: "))
    empty = await tools.text("changes", start="2019-01-01", end="2019-01-02")
    assert empty.startswith("Nothing found: there are no changes or warnings in store from 2019-01-01T00:00:00Z to")


async def test_all_namespaces_and_further_kinds(cluster):
    async with builtin("kubernetes", kubeconfig=cluster.kubeconfigs["admin"]) as tools:
        shown = await tools.text("changes", also=["namespaces", "widgets"], contains="elsewhere")
    assert "configmap/of-elsewhere -n elsewhere created" in shown and "namespace/elsewhere created" in shown
    assert 'a resource type "widgets"' in shown


async def test_health_tells_why_the_new_pods_fail(tools):
    shown = await tools.text("health", kind="deployment", name="web")
    lines = shown.splitlines()
    assert lines[0] == "deployment/web in store: 3 wanted, 3 ready, 3 up to date."
    crashing, ready = (line for line in lines if line.startswith("3x "))
    assert crashing.startswith(
        "3x Running, NOT READY, revision 2; app waits in CrashLoopBackOff, restarted 7x, "
        f"last ended with exit code 137 (OOMKilled, memory limit 64Mi) at {LONG_AGO} [web-"
    )
    assert ready.startswith("3x Running, ready, revision 1 [web-") and ready.endswith(" on tired]")
    assert {
        "Services that select it: web (port 80 to 8080)",
        "Autoscaler web: 1 to 3, wants 3; TooManyReplicas",
        "Unbound claims: data Pending",
        f"Node tired: DiskPressure=True since {LONG_AGO}",
    } <= set(lines)
    assert "memory: 1Gi -> 64Mi" in shown and "Warning BackOff (18x" in lines[-1]
    assert not any(word in shown for word in (*SECRETS, "canary", "db-0"))


@pytest.mark.parametrize(("kind", "revision"), [("statefulset", 3), ("daemonset", 2)])
async def test_health_of_other_kinds(tools, kind, revision):
    shown = await tools.text("health", kind=kind, name=kind)
    assert f"{kind}/{kind} revision {revision}" in shown and "NOT READY, revision " in shown
    assert "No Service selects" in shown and "No warning events" in shown
    assert "NotFound" in await tools.failure("health", kind=kind, name="gone")


async def test_what_may_not_be_read_is_named_and_not_called_fine(cluster):
    async with builtin("kubernetes", kubeconfig=cluster.kubeconfigs["nobody"], namespaces=["store"]) as tools:
        assert "lack of the right" in await tools.failure("changes")
        rule = {"apiGroups": ["apps"], "resources": ["deployments", "replicasets"], "verbs": ["get", "list"]}
        cluster.create(f"{RBAC}/roles", {"metadata": {"name": "look"}, "rules": [rule]})
        binding = {"roleRef": {"kind": "Role", "name": "look"}, "subjects": [{"kind": "User", "name": "nobody"}]}
        cluster.create(f"{RBAC}/rolebindings", {"metadata": {"name": "look"}, **binding})
        asked = {"user": "nobody", "resourceAttributes": {"namespace": "store", "verb": "list", "group": "apps"}}
        asked["resourceAttributes"]["resource"] = "deployments"
        reviews = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        wait_until(lambda: cluster.create(reviews, {"spec": asked})["status"]["allowed"], "the role")
        changes, health = await tools.text("changes"), await tools.text("health", kind="deployment", name="web")
    assert "web:1 -> web:2" in changes and "deployment/web created" in changes
    assert "right to: controllerrevisions, events, statefulsets" in changes and "secrets" in changes
    assert "right to: pods, services" in health and "No " not in health and "no pods" not in health


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("changes", {"namespace": "elsewhere"}),
        ("changes", {"also": ["--all-namespaces"]}),
        ("changes", {"also": ["secret/db"]}),
        ("health", {"kind": "deployment", "name": "web", "namespace": "elsewhere"}),
        ("health", {"kind": "deployment", "name": "--all-namespaces"}),
    ],
)
async def test_the_limits_hold(tools, tool, arguments):
    with pytest.raises(InvalidArguments):
        await tools.preview(tool, **arguments)
