"""A real kube-apiserver."""

from base64 import b64encode

import pytest
import yaml
from aiohttp import web

from app.demo.loopback import free_port, serve_in_thread
from app.evaluation.systems.kubernetes import PROGRAMS, running_cluster
from app.tools.tool import InvalidArguments, PlanFailed
from tests.support.builtin import builtin, example
from tests.support.programs import require_program

CORE, APPS = "/api/v1/namespaces/shop", "/apis/apps/v1/namespaces/shop"
WEB = {"kind": "deployment", "name": "web", "namespace": "shop"}
PASSWORD = "correct-horse"
ENCODED = b64encode(PASSWORD.encode()).decode()


def pod(name, app="web", image="web:2"):
    spec = {"nodeName": "worker", "containers": [{"name": "app", "image": image}]}
    return {"metadata": {"name": name, "labels": {"app": app}}, "spec": spec}


def workload(image):
    return {"selector": {"matchLabels": {"app": "web"}}, "template": pod("web", image=image)}


def stage(cluster):
    cluster.create("/api/v1/namespaces", {"metadata": {"name": "shop"}})
    cluster.create("/api/v1/nodes", {"metadata": {"name": "worker"}})
    for name, app in [("web-1", "web"), ("web-2", "web"), ("db-1", "db")]:
        cluster.create(f"{CORE}/pods", pod(name, app))
    crashing = {"name": "app", "restartCount": 7, "state": {"waiting": {"reason": "CrashLoopBackOff"}}}
    cluster.patch(f"{CORE}/pods/web-2/status", {"status": {"phase": "Running", "containerStatuses": [crashing]}})
    for name, kind, reason in [("web-1", "Normal", "Pulled"), ("web-2", "Warning", "BackOff")]:
        about = {"apiVersion": "v1", "kind": "Pod", "name": name, "namespace": "shop"}
        about["uid"] = cluster.get(f"{CORE}/pods/{name}")["metadata"]["uid"]
        event = {"metadata": {"name": name}, "involvedObject": about, "type": kind, "reason": reason}
        cluster.create(f"{CORE}/events", event)
    owner = cluster.create(f"{APPS}/deployments", {"metadata": {"name": "web"}, "spec": workload("web:2")})["metadata"]
    for revision in "12":
        metadata = {
            "name": f"web-{revision}",
            "labels": {"app": "web"},
            "annotations": {"deployment.kubernetes.io/revision": revision},
            "ownerReferences": [
                {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": owner["uid"], "controller": True}
            ],
        }
        cluster.create(f"{APPS}/replicasets", {"metadata": metadata, "spec": workload(f"web:{revision}")})
    copies = {"kubectl.kubernetes.io/last-applied-configuration": ENCODED, "tool/original": ENCODED}
    metadata = {"name": "db", "annotations": {"kubernetes.io/service-account.name": "default", **copies}}
    secret = {"metadata": metadata, "type": "kubernetes.io/service-account-token", "data": {"token": ENCODED}}
    cluster.create(f"{CORE}/secrets", secret)


@pytest.fixture(scope="module")
def cluster():
    for program in PROGRAMS:
        require_program(program)
    with running_cluster() as running:
        stage(running)
        yield running


@pytest.fixture(autouse=True)
def _scratch_home(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path_factory.getbasetemp()))


@pytest.fixture
async def tools(cluster, monkeypatch):
    async with example("kubernetes", monkeypatch, KUBECONFIG=cluster.kubeconfigs["admin"]) as tools:
        yield tools


def rerouted(cluster, url, folder):
    """A kubeconfig like the admin's, for another address."""
    config = yaml.safe_load(cluster.kubeconfigs["admin"].read_text())
    config["clusters"][0]["cluster"] = {"server": url}
    (folder / "kubeconfig").write_text(yaml.safe_dump(config))
    return folder / "kubeconfig"


async def unplanned(tools, tool, **arguments):
    with pytest.raises(PlanFailed) as failed:
        await tools.plan(tool, **arguments)
    return str(failed.value)


async def test_a_list_is_narrowed_and_keeps_its_header(tools):
    header, row = (await tools.text("list", kind="pods", contains="crashloop|evicted")).splitlines()
    assert header.startswith("NAME") and row.startswith("web-2")
    listed = await tools.text("list", kind="po", selector="app=web", field_selector="spec.nodeName=worker", limit=1)
    assert "web-1" in listed and "[1 of 2 objects. Left out: 1 of unready CrashLoopBackOff restarted." in listed


async def test_a_cut_list_keeps_the_odd_row_and_an_empty_one_says_what_was_empty(tools):
    assert "CrashLoopBackOff" in await tools.text("list", kind="pods", limit=2)
    assert (await tools.text("list", kind="jobs")).startswith("Nothing found: kubectl get jobs --namespace=shop")
    assert await tools.text("events", contains="oom") == "Nothing found: of 2 events, none contains 'oom'."
    assert (await tools.text("list", kind="all")).count("NAME ") == 3


async def test_get_shows_a_manifest_or_a_part(tools):
    manifest = yaml.safe_load(await tools.text("get", kind="pod", name="web-2"))
    assert manifest["spec"]["nodeName"] == "worker" and "managedFields" not in manifest["metadata"]
    assert await tools.text("get", kind="pod", name="web-2", path=".spec.containers[0].image") == "web:2"
    assert "it has: apiVersion, kind" in await tools.failure("get", kind="pod", name="web-2", path="spek")
    assert "NotFound" in await tools.failure("get", kind="pod", name="gone")


async def test_describe_and_events(tools):
    described = await tools.text("describe", kind="pod", name="web-2")
    assert "CrashLoopBackOff" in described and "Warning  BackOff" in described
    warnings, of_one = (
        await tools.text("events", warnings_only=True),
        await tools.text("events", kind="po", name="web-1"),
    )
    assert ("BackOff" in warnings, "Pulled" in warnings, "BackOff" in of_one, "Pulled" in of_one) == (1, 0, 0, 1)


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("get", {"kind": "secret", "name": "db"}),
        ("get", {"kind": "Secrets.v1.", "name": "db", "path": "data"}),
        ("describe", {"kind": "SECRET", "name": "db"}),
        ("list", {"kind": "secrets"}),
    ],
)
async def test_a_secret_shows_its_keys_but_no_value(tools, tool, arguments):
    shown = await tools.text(tool, **arguments)
    assert "token" in shown and PASSWORD not in shown and ENCODED not in shown


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("delete_pod", {"name": "--all", "namespace": "shop"}),
        ("delete_pod", {"name": "web-1 web-2", "namespace": "shop"}),
        ("delete_pod", {"name": "web-1", "namespace": ""}),
        ("delete_pod", {"name": "web-1", "namespace": "kube-system"}),
        ("describe", {"kind": "pods,secrets", "name": "db"}),
        ("get", {"kind": "pod", "name": "../secrets/db"}),
        ("list", {"kind": "-oyaml"}),
        ("list", {"kind": "pods", "namespace": "default"}),
        ("events", {"name": "web-1"}),
    ],
)
async def test_names_stay_names_within_the_namespaces(tools, tool, arguments):
    with pytest.raises(InvalidArguments):
        await tools.preview(tool, **arguments)


async def test_a_selector_stays_one_value(tools):
    assert "unable to parse requirement" in await tools.failure("list", kind="secrets", selector="a --output=yaml")


async def test_the_four_remedies(tools, cluster):
    preview = await tools.preview("scale", **WEB, replicas=3.0)
    assert (preview.effect, preview.description) == ("write", "Scale deployment/web in shop to 3 replicas")
    await tools.text("scale", **WEB, replicas=3)
    await tools.text("rollback", **WEB)
    await tools.text("restart", **WEB)
    await tools.text("delete_pod", name="db-1", namespace="shop")
    spec = cluster.get(f"{APPS}/deployments/web")["spec"]
    assert (spec["replicas"], spec["template"]["spec"]["containers"][0]["image"]) == (3, "web:1")
    assert "kubectl.kubernetes.io/restartedAt" in spec["template"]["metadata"]["annotations"]
    assert "deletionTimestamp" in cluster.get(f"{CORE}/pods/db-1")["metadata"]


async def test_a_write_that_cannot_be_made_has_no_plan(tools, cluster, tmp_path):
    await unplanned(tools, "scale", **WEB, replicas=0, current_replicas=9)
    await unplanned(tools, "scale", **WEB | {"name": "gone"}, replicas=0)
    await unplanned(tools, "rollback", **WEB, to_revision=9)
    await unplanned(tools, "delete_pod", name="gone", namespace="shop")
    kubeconfig = rerouted(cluster, f"http://127.0.0.1:{free_port()}", tmp_path)
    async with builtin("kubernetes", kubeconfig=kubeconfig) as down:
        assert "refused" in await unplanned(down, "restart", **WEB)
        assert "refused" in await down.toolset.probe()
    assert await tools.toolset.probe() is None


async def test_a_check_finds_missing_namespaces_and_rights(cluster):
    async def checked(user, **keys):
        async with builtin("kubernetes", kubeconfig=cluster.kubeconfigs[user], **keys) as tools:
            return await tools.toolset.probe() or " ".join(await tools.toolset.cautions())

    assert await checked("admin", namespaces=["shop"]) == ""
    assert await checked("admin", namespaces=["shop", "shpo"]) == "the cluster has no namespace shpo"
    assert "may list no pods" in await checked("nobody")
    cluster.create("/api/v1/namespaces", {"metadata": {"name": "watched"}})
    rules = [{"apiGroups": ["", "apps"], "resources": ["pods", "events", "deployments", "replicasets"], "verbs": ["*"]}]
    binding = {"roleRef": {"kind": "Role", "name": "own"}, "subjects": [{"kind": "User", "name": "nobody"}]}
    for kind, body in {"roles": {"rules": rules}, "rolebindings": binding}.items():
        path = f"/apis/rbac.authorization.k8s.io/v1/namespaces/watched/{kind}"
        cluster.create(path, {"metadata": {"name": "own"}, **body})
    assert "events in wached; is it spelt right?" in await checked("nobody", namespaces=["wached"])
    assert "may not get pods/log, patch deployments.apps/scale." in await checked("nobody", namespaces=["watched"])
    assert "may not get pods/log." in await checked("nobody", namespaces=["watched"], read_only=True)


async def test_rbac_refusals_reach_the_model(cluster):
    role = {"metadata": {"name": "look"}, "rules": [{"apiGroups": ["apps"], "resources": ["*"], "verbs": ["get"]}]}
    binding = {"roleRef": {"kind": "Role", "name": "look"}, "subjects": [{"kind": "User", "name": "nobody"}]}
    cluster.create("/apis/rbac.authorization.k8s.io/v1/namespaces/shop/roles", role)
    cluster.create(
        "/apis/rbac.authorization.k8s.io/v1/namespaces/shop/rolebindings", {"metadata": role["metadata"], **binding}
    )
    async with builtin("kubernetes", kubeconfig=cluster.kubeconfigs["nobody"], context="scratch") as tools:
        assert "at the cluster scope" in await tools.failure("list", kind="pods")
        assert "forbidden" in await unplanned(tools, "restart", **WEB)
        assert "forbidden" in await unplanned(tools, "scale", **WEB, replicas=0)
        assert "forbidden" in await unplanned(tools, "delete_pod", name="web-1", namespace="shop")


@pytest.mark.parametrize("fault", ["gateway", "cut"])
async def test_a_write_whose_answer_is_lost_is_uncertain(cluster, tmp_path, fault):
    async def relay(request):
        path, headers = request.path_qs.removeprefix("/gateway"), {"Accept": request.headers["Accept"]}
        reply = cluster.client.request(request.method, path, headers=headers, content=await request.read())
        if request.method == "GET" or "dryRun" in request.query:
            return web.Response(body=reply.content, headers={"Content-Type": reply.headers["Content-Type"]})
        if fault == "cut":
            request.transport.abort()
        return web.Response(status=504)

    cluster.create(f"{CORE}/pods", pod(fault, app="spare"))
    app = web.Application()
    app.router.add_route("*", "/gateway/{path:.*}", relay)
    with serve_in_thread(app) as url:
        async with builtin("kubernetes", kubeconfig=rerouted(cluster, f"{url}/gateway", tmp_path)) as tools:
            assert (await tools.call("delete_pod", name=fault, namespace="shop")).kind == "uncertain"
    assert "deletionTimestamp" in cluster.get(f"{CORE}/pods/{fault}")["metadata"]


async def test_the_shell_reads_the_same_cluster(cluster):
    command = "kubectl -n shop get pods -l app=web -o jsonpath={.items[*].metadata.name} | tr ' ' '\\n' | tail -1"
    async with builtin("shell", env={"KUBECONFIG": str(cluster.kubeconfigs["admin"])}) as shell:
        assert (await shell.call_as("read", "shell", command=command)).text == "web-2"


async def test_read_only_and_unavailable(cluster, tmp_path):
    async with builtin("kubernetes", kubeconfig=cluster.kubeconfigs["admin"], read_only=True) as tools:
        assert {tool.effect for tool in tools.by_name.values()} == {"read"}
    for keys, reason in [({"kubectl": "no-kubectl"}, "not installed"), ({"kubeconfig": tmp_path / "no"}, "not a file")]:
        async with builtin("kubernetes", **keys) as tools:
            assert reason in tools.toolset.unavailable and not tools.by_name
