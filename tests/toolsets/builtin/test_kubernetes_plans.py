"""Plans, drift and undo, on a real API server with its controllers."""

import json
import shutil
from base64 import b64encode
from uuid import uuid4

import pytest
import yaml
from pydantic import ValidationError

from app.config.builtin import KubernetesConfig
from app.evaluation.systems.programs import wait_until
from app.tools.tool import InvalidArguments, PlanFailed
from tests.support.builtin import builtin
from tests.support.provider import Call

CORE, APPS = "/api/v1/namespaces/default", "/apis/apps/v1/namespaces/default"
RELEASED = ["restart", "scale", "rollback", "delete_pod"]
NAMESPACED = [*RELEASED, "set_image", "set_resources", "patch", "apply"]
OLD, NEW = "correct-horse", "battery-staple"


@pytest.fixture
def cluster(controlled_cluster):
    return controlled_cluster


@pytest.fixture
def kubeconfig(cluster, tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path_factory.getbasetemp()))
    return shutil.copyfile(cluster.kubeconfigs["admin"], tmp_path / "kubeconfig")


@pytest.fixture
async def tools(kubeconfig):
    async with builtin("kubernetes", kubeconfig=kubeconfig, writes=[*NAMESPACED, "cordon", "uncordon"]) as tools:
        yield tools


class Workload:
    """Has one revision for each image."""

    def __init__(self, cluster, *images, kind="deployment", name=None, **metadata):
        self.cluster, self.name = cluster, name or f"w{uuid4().hex[:8]}"
        self.path, self.place = f"{APPS}/{kind}s/{self.name}", {"kind": kind, "name": self.name, "namespace": "default"}
        labels = {"app": self.name}
        template = {"metadata": {"labels": labels}, "spec": {"containers": self._containers(images[0])}}
        spec = {"replicas": 2, "selector": {"matchLabels": labels}, "template": template}
        cluster.create(f"{APPS}/{kind}s", {"metadata": {"name": self.name, **metadata}, "spec": spec})
        for image in images:
            self.release(image)

    def _containers(self, image):
        app = {"name": "app", "image": image, "args": ["a && <b> é\u2028\x85"]}
        return [app | {"env": [{"name": "DB_PASSWORD", "value": OLD}]}, {"name": "proxy", "image": "proxy:1"}]

    def release(self, image):
        self.set_containers(self._containers(image))

    def set_containers(self, containers):
        self.cluster.patch(self.path, {"spec": {"template": {"spec": {"containers": containers}}}})

        def is_recorded():
            live = self.cluster.get(self.path)
            return live["status"].get("observedGeneration") == live["metadata"]["generation"]

        wait_until(is_recorded, "the controller")

    @property
    def spec(self):
        return self.cluster.get(self.path)["spec"]

    @property
    def containers(self):
        return self.spec["template"]["spec"]["containers"]


def compared(plan):
    return plan.target, plan.detail, plan.pins


def changed_lines(plan):
    return [line[0] + line[1:].strip() for line in plan.detail.splitlines()[2:] if line[0] in "+-"]


async def undo(tools, plan):
    name, arguments = plan.inverse.tool.removeprefix("kubernetes_"), plan.inverse.arguments
    inverse = await tools.plan(name, **arguments)
    assert plan.inverse.same_pins.items() <= inverse.pins.items()
    assert (await tools.run_as_planned(inverse, name, **arguments)).kind == "success"


PATCH = {"spec": {"template": {"spec": {"containers": [{"name": "app", "env": [{"name": "POOL", "value": "9"}]}]}}}}
WRITES = [
    ("restart", {}, ["+kubectl.kubernetes.io/restartedAt: (the time of the write)"]),
    ("scale", {"replicas": 0}, ["-replicas: 2", "+replicas: 0"]),
    ("set_image", {"container": "app", "image": "shop:3"}, ["-image: shop:2", "+image: shop:3"]),
    ("set_resources", {"container": "app", "memory_limit": "1024Mi"}, ["+memory: 1Gi"]),
    ("patch", {"patch": json.dumps(PATCH)}, ["+- name: POOL", "+value: '9'"]),
]


@pytest.mark.parametrize(("tool", "more", "lines"), WRITES, ids=[row[0] for row in WRITES])
async def test_a_write_shows_its_change_outlives_others_and_is_undone(cluster, tools, tool, more, lines):
    web = Workload(cluster, "shop:2")
    plan = await tools.plan(tool, **web.place, **more)
    assert changed_lines(plan) == lines and "2 pods" in plan.summary and cluster.url in plan.target

    cluster.patch(web.path, {"spec": {"template": {"metadata": {"annotations": {"neighbour": "new"}}}}})
    app, proxy = web.containers
    web.set_containers([proxy | {"image": "proxy:2"}, app | {"resources": {"limits": {"cpu": "1"}}}])
    before = web.spec
    assert compared(await tools.plan(tool, **web.place, **more)) == compared(plan)
    assert (await tools.run_as_planned(plan, tool, **web.place, **more)).kind == "success"
    assert web.spec != before and web.containers[0] == before["template"]["spec"]["containers"][0]

    if tool == "restart":
        assert plan.inverse is None
    elif tool == "patch":
        # It goes by index, and the containers have changed places.
        with pytest.raises(PlanFailed):
            await undo(tools, plan)
    else:
        await undo(tools, plan)
        assert web.spec == before


@pytest.mark.parametrize(("tool", "more"), [WRITES[1][:2], WRITES[2][:2], WRITES[4][:2]])
async def test_an_object_that_was_replaced_in_the_gap_is_left_alone(cluster, tools, tool, more):
    web = Workload(cluster, "shop:2")
    plan = await tools.plan(tool, **web.place, **more)
    cluster.client.delete(web.path)
    before = Workload(cluster, "shop:2", name=web.name).spec
    assert (await tools.run_as_planned(plan, tool, **web.place, **more)).kind == "stale" and web.spec == before


async def test_a_count_that_moved_in_the_gap_is_left_alone(cluster, tools):
    web = Workload(cluster, "shop:1")
    plan = await tools.plan("scale", **web.place, replicas=3)
    cluster.patch(web.path, {"spec": {"replicas": 0}})
    assert (await tools.run_as_planned(plan, "scale", **web.place, replicas=3)).kind == "stale"
    idle = await tools.plan("scale", **web.place, replicas=0)
    assert (idle.detail, idle.inverse) == ("", None) and idle.summary.startswith("Changes nothing")


@pytest.mark.parametrize("kind", ["deployment", "statefulset", "daemonset"])
async def test_a_rollback_is_pinned_to_its_revisions(cluster, tools, kind):
    web = Workload(cluster, "shop:good", "shop:broken", kind=kind)
    late = await tools.plan("rollback", **web.place)
    assert changed_lines(late) == ["-image: shop:broken", "+image: shop:good"]
    assert (await tools.run_as_planned(late, "rollback", **web.place)).kind == "success"
    web.set_containers(web.containers)
    assert (await tools.run_as_planned(late, "rollback", **web.place)).kind == "stale"
    assert web.containers[0]["image"] == "shop:good"
    await undo(tools, late)
    assert web.containers[0]["image"] == "shop:broken"


async def test_a_pod_that_took_the_name_is_not_deleted(cluster, tools):
    pod = {"name": f"{Workload(cluster, 'db:1', kind='statefulset').name}-0", "namespace": "default"}

    def uid():
        return cluster.client.get(f"{CORE}/pods/{pod['name']}").json()["metadata"].get("uid")

    wait_until(uid, "the pod")
    first, plan = uid(), await tools.plan("delete_pod", **pod)
    assert uid() == first and plan.inverse is None
    assert (await tools.run_as_planned(plan, "delete_pod", **pod)).kind == "success"
    wait_until(lambda: uid() not in (None, first), "its replacement")
    second = uid()
    assert (await tools.run_as_planned(plan, "delete_pod", **pod)).kind == "stale" and uid() == second


async def test_a_kubeconfig_that_names_another_cluster_stops_the_write(cluster, tools, kubeconfig):
    web = Workload(cluster, "shop:1")
    plan = await tools.plan("restart", **web.place)
    kubeconfig.write_text(kubeconfig.read_text().replace("127.0.0.1", "localhost"))
    assert (await tools.run_as_planned(plan, "restart", **web.place)).kind == "stale"


async def test_what_will_revert_a_change_is_named(cluster, tools):
    marks = {"meta.helm.sh/release-name": "shop", "argocd.argoproj.io/tracking-id": "store:apps/Deployment:x"}
    web = Workload(cluster, "shop:1", annotations=marks)
    spec = {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": web.name}, "maxReplicas": 4}
    scalers = "/apis/autoscaling/v2/namespaces/default/horizontalpodautoscalers"
    cluster.create(scalers, {"metadata": {"name": "busy"}, "spec": spec})
    warnings = " ".join((await tools.plan("scale", **web.place, replicas=9)).warnings)
    assert all(part in warnings for part in ("Argo CD manages it (store)", "Helm manages it (shop)", "busy (1 to 4)"))


async def test_a_pod_s_account_with_few_rights_can_plan_and_write(cluster, kubeconfig, tmp_path):
    rules = [
        {"apiGroups": ["apps"], "resources": ["deployments"], "verbs": ["get"]},
        {"apiGroups": ["apps"], "resources": ["deployments/scale"], "verbs": ["get", "patch"]},
    ]
    rbac, named = "/apis/rbac.authorization.k8s.io/v1/namespaces/default", {"metadata": {"name": "scale"}}
    cluster.create(f"{rbac}/roles", named | {"rules": rules})
    binding = {"roleRef": {"kind": "Role", "name": "scale"}, "subjects": [{"kind": "User", "name": "nobody"}]}
    cluster.create(f"{rbac}/rolebindings", named | binding)
    # A pod's credentials are at a fixed path, so flags stand in for them.
    config = yaml.safe_load(cluster.kubeconfigs["nobody"].read_text())
    token, authority = config["users"][0]["user"]["token"], config["clusters"][0]["cluster"]["certificate-authority"]
    flags = f"--server={cluster.url} --token={token} --certificate-authority={authority}"
    (tmp_path / "kubectl").write_text(f'#!/bin/sh\nexec kubectl "$@" {flags}\n')
    (tmp_path / "kubectl").chmod(0o700)
    host, port = cluster.url.removeprefix("https://").split(":")
    env = {"KUBECONFIG": "/dev/null", "KUBERNETES_SERVICE_HOST": host, "KUBERNETES_SERVICE_PORT": port}
    web = Workload(cluster, "shop:1")
    async with builtin("kubernetes", kubectl=str(tmp_path / "kubectl"), env=env) as tools:
        plan = await tools.plan("scale", **web.place, replicas=1)
        assert f"in-cluster ({cluster.url})" in plan.target and "is not known" in plan.warnings[0]
        assert (await tools.run_as_planned(plan, "scale", **web.place, replicas=1)).kind == "success"
        plan = await tools.plan("scale", **web.place, replicas=3)
        cluster.client.delete(f"{rbac}/rolebindings/scale")
        headers = {"Authorization": f"Bearer {token}"}
        wait_until(lambda: cluster.client.get(web.path, headers=headers).status_code == 403, "the right to go")
        assert (await tools.run_as_planned(plan, "scale", **web.place, replicas=3)).kind == "failure"


def encoded(text):
    return b64encode(text.encode()).decode()


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("secret", lambda value: {"metadata": {"annotations": {"copy": value}}, "stringData": {"db": value}}),
        ("configmap", lambda value: {"data": {"API_KEY": value, "app.ini": f"pool=3\npassword={value}\n"}}),
    ],
)
async def test_a_hidden_value_is_never_shown_but_counts(cluster, tools, kind, body):
    cluster.create(f"{CORE}/{kind}s", body(OLD) | {"metadata": body(OLD).get("metadata", {}) | {"name": "db"}})
    place = {"kind": kind, "name": "db", "namespace": "default"}
    arguments = place | {"patch": json.dumps(body(NEW))}
    plan = await tools.plan("patch", **arguments)
    cluster.patch(f"{CORE}/{kind}s/db", body("another-horse"))
    outcome = await tools.run_as_planned(plan, "patch", **arguments)
    with pytest.raises(PlanFailed) as failed:
        await tools.plan("patch", **place, type="merge", patch=json.dumps(body(NEW) | {"immutable": "very"}))
    shown = f"{plan.detail} {plan.summary} {plan.pins} {outcome.text} {failed.value}"
    assert not any(form in shown for value in (OLD, NEW, "another-horse") for form in (value, encoded(value)))
    assert "(hidden)" in plan.detail and plan.inverse is None and outcome.kind == "stale"


async def test_an_env_secret_stays_hidden_under_a_new_name(cluster, tools):
    rename = [{"op": "replace", "path": "/spec/template/spec/containers/0/env/0/name", "value": "PLAIN"}]
    plan = await tools.plan("patch", **Workload(cluster, "shop:1").place, type="json", patch=json.dumps(rename))
    assert "PLAIN" in plan.detail and OLD not in plan.detail and plan.inverse is None


async def test_apply_only_creates_what_was_absent_and_an_update_is_undone(cluster, tools):
    def applying(pool):
        manifest = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "pool"}, "data": {"size": pool}}
        return {"manifest": yaml.safe_dump(manifest), "namespace": "default"}

    creation = await tools.plan("apply", **applying("3"))
    assert "+size: '3'" in changed_lines(creation) and creation.inverse is None
    assert (await tools.run_as_planned(creation, "apply", **applying("3"))).kind == "success"
    assert (await tools.run_as_planned(creation, "apply", **applying("3"))).kind == "stale"
    update = await tools.plan("apply", **applying("9"))
    cluster.patch(f"{CORE}/configmaps/pool", {"data": {"other": "kept"}})
    assert (await tools.run_as_planned(update, "apply", **applying("9"))).kind == "success"
    await undo(tools, update)
    assert cluster.get(f"{CORE}/configmaps/pool")["data"] == {"size": "3", "other": "kept"}
    cluster.client.delete(f"{CORE}/configmaps/pool")
    assert (await tools.run_as_planned(update, "apply", **applying("9"))).kind == "stale"


@pytest.mark.parametrize(
    "manifest",
    [
        "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: NodePort, ports: [{port: 80}]}}",
        "{apiVersion: batch/v1, kind: Job, metadata: {name: once},"
        " spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}",
    ],
)
async def test_what_the_server_makes_up_does_not_make_a_plan_stale(tools, manifest):
    first, second = [await tools.plan("apply", manifest=manifest, namespace="default") for _ in range(2)]
    assert compared(first) == compared(second) and "(set by the server)" in first.detail


async def test_a_node_is_cordoned_and_undone_only_if_that_is_on(cluster, tools, kubeconfig):
    cluster.create("/api/v1/nodes", {"metadata": {"name": "worker"}})
    async with builtin("kubernetes", kubeconfig=kubeconfig, writes=["cordon"]) as one_way:
        assert (await one_way.plan("cordon", name="worker")).inverse is None
    plan = await tools.plan("cordon", name="worker")
    assert (await tools.run_as_planned(plan, "cordon", name="worker")).kind == "success"
    assert "already cordoned" in await tools.text("cordon", name="worker")
    await undo(tools, plan)
    assert "unschedulable" not in cluster.get("/api/v1/nodes/worker")["spec"]


MAP = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"
ROLE = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: %s}}"


@pytest.mark.parametrize(
    ("manifest", "namespace", "cause"),
    [
        (MAP, "kube-system", "only these namespaces"),
        (MAP.replace("a}", "a, namespace: kube-system}"), "default", "is for the namespace"),
        (f"{MAP}\n---\n{MAP}", "default", "one document"),
        (MAP.replace("}}", f"}}, items: [{MAP}]}}"), "default", "not a list"),
        (MAP.replace("}}", "}, data: {a: '[REDACTED]'}}"), "default", "hidden from you"),
        (ROLE % "new", "", "only objects in"),
        (ROLE % "new", "default", "cluster-wide"),
        (ROLE % "view", "default", "cluster-wide"),
    ],
)
async def test_a_manifest_stays_within_the_namespaces(kubeconfig, manifest, namespace, cause):
    async with builtin("kubernetes", kubeconfig=kubeconfig, namespaces=["default"], writes=NAMESPACED) as tools:
        with pytest.raises((InvalidArguments, PlanFailed), match=cause):
            await tools.plan("apply", manifest=manifest, namespace=namespace)


async def test_new_writes_are_off_until_listed(kubeconfig):
    for keys, expected in [({}, RELEASED), ({"writes": ["patch"]}, ["patch"]), ({"read_only": True}, [])]:
        async with builtin("kubernetes", **keys) as tools:
            assert [name for name, tool in tools.by_name.items() if tool.effect == "write"] == expected
    with pytest.raises(ValidationError, match="outside `namespaces`"):
        KubernetesConfig(namespaces=["shop"], writes=["cordon"])


async def test_a_rollout_is_not_called_finished_before_it_is(cluster, tools):
    web = Workload(cluster, "shop:1")
    assert "has not finished after 2 s" in await tools.failure("rollout_status", **web.place, wait_seconds=2)
    await tools.text("scale", **web.place, replicas=0)
    assert "successfully rolled out" in await tools.text("rollout_status", **web.place)


def test_late_approvals_and_an_undo_through_the_service(cluster, kubeconfig, launch, provider):
    bounce = {"name": "bounce", "command": "kubectl version --client"}
    own = {"env": {"KUBECONFIG": str(kubeconfig)}, "tools": [bounce]}
    api = launch(toolsets={"kubernetes": {"kubeconfig": str(kubeconfig)}, "own": own}).api
    web = Workload(cluster, "shop:good", "shop:broken")

    def propose(tool, **arguments):
        return api.pause(provider.script([Call(tool, arguments)], "Done.").ask)

    def approve(pause):
        api.decide(pause)
        return api.attempts(pause["turn_id"])[0]

    rollback = propose("kubernetes_rollback", **web.place)
    web.release("shop:good")
    assert (approve(rollback)["error_code"], web.containers[0]["image"]) == ("stale_plan", "shop:good")

    scaled = approve(propose("kubernetes_scale", **web.place, replicas=1))
    assert web.spec["replicas"] == 1
    api.decide(api.post(f"/v1/tool-call-attempts/{scaled['id']}/undo").json())
    assert web.spec["replicas"] == 2

    pauses = [propose("kubernetes_scale", **web.place, replicas=0), propose("bounce")]
    kubeconfig.write_text(kubeconfig.read_text().replace("127.0.0.1", "localhost"))
    assert [approve(pause)["error_code"] for pause in pauses] == ["stale_plan"] * 2 and web.spec["replicas"] == 2
