"""What an approval of a command with no plan is bound to."""

import os

import pytest
import yaml

from app.tools.tool import PlanFailed
from app.toolsets.kube_destination import script_pins, server_pins
from tests.support.builtin import builtin


def write_kubeconfig(path, current="staging", token="one", namespace="shop", **servers):
    servers = {"staging": "https://staging.invalid", "production": "https://production.invalid"} | servers
    config = {
        "current-context": current,
        "clusters": [
            {"name": name, "cluster": {"server": server, "certificate-authority": "ca.crt"}}
            for name, server in servers.items()
        ],
        "contexts": [{"name": name, "context": {"cluster": name, "namespace": namespace}} for name in servers],
        "users": [{"name": "me", "user": {"token": token}}],
    }
    path.write_text(yaml.safe_dump(config))


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("KUBECONFIG", raising=False)
    (tmp_path / ".kube").mkdir()
    write_kubeconfig(tmp_path / ".kube/config")
    write_kubeconfig(tmp_path / "other")
    return tmp_path


SWITCHED, MOVED = {"current": "production"}, {"production": "https://elsewhere.invalid"}


@pytest.mark.parametrize(
    ("command", "file", "change", "is_voided"),
    [
        ("kubectl delete pod web", ".kube/config", SWITCHED, True),
        ("kubectl delete pod web", ".kube/config", {"namespace": "bank"}, True),
        ("kubectl delete pod web", ".kube/config", {"staging": "https://elsewhere.invalid"}, True),
        ("kubectl delete pod web", ".kube/config", {"token": "renewed"} | MOVED, False),
        ("/usr/bin/helm rollback web", ".kube/config", SWITCHED, True),
        ("kubectl --context production delete pod web", ".kube/config", SWITCHED, False),
        ("kubectl delete pod web \\\n --context='production'", ".kube/config", MOVED, True),
        ("helm rollback web --kube-context=production", ".kube/config", MOVED, True),
        ("kubectl --context=production get pod\nkubectl delete pod web", ".kube/config", SWITCHED, True),
        ("kubectl exec web -- tool --context=production", ".kube/config", SWITCHED, True),
        ("kubectl delete pod web # --context=production", ".kube/config", SWITCHED, True),
        ("kubectl delete pod web --cluster=production", ".kube/config", MOVED, True),
        ("kubectl --kubeconfig other delete pod web", "other", SWITCHED, True),
        ("kubectl --kubeconfig other delete pod web", ".kube/config", SWITCHED, False),
        ("KUBECONFIG=~/other kubectl delete pod web", "other", SWITCHED, True),
        ('kubectl --kubeconfig="$HOME/other" delete pod web', "other", SWITCHED, True),
        ("for c in production; do kubectl --context $c delete pod web; done", ".kube/config", MOVED, True),
        ("sh -c 'kubectl --context=production delete pod web'", ".kube/config", MOVED, True),
        ("touch helm-notes kubectl.log", ".kube/config", SWITCHED, False),
    ],
)
async def test_a_command_is_bound_to_the_cluster_that_it_would_reach(home, command, file, change, is_voided):
    async with builtin("shell", working_directory=home) as shell:
        approved = await shell.plan("shell", command=command)
        write_kubeconfig(home / file, **change)
        assert (await shell.plan("shell", command=command) != approved) == is_voided


async def test_the_first_file_of_a_list_wins_and_its_authority_counts(home):
    async def pins():
        return await script_pins("kubectl delete pod web", {"KUBECONFIG": "missing:other:.kube/config"}, home)

    approved = await pins()
    write_kubeconfig(home / ".kube/config", **SWITCHED)
    assert await pins() == approved
    (home / "ca.crt").write_text("another cluster's")
    assert await pins() != approved


async def test_a_pod_with_no_kubeconfig_is_bound_to_its_own_cluster(home):
    (home / ".kube/config").unlink()
    here, there = [await script_pins("kubectl x", {"KUBERNETES_SERVICE_HOST": host}, home) for host in "ab"]
    assert here != there


@pytest.mark.parametrize(
    "command",
    [
        "kubectl --kubeconfig $(cat which) delete pod web",
        "cd /tmp && kubectl --kubeconfig other delete pod web",
        "kubectl --kubeconfig broken delete pod web",
        "kubectl --kubeconfig pipe delete pod web",
    ],
)
async def test_nobody_is_asked_about_a_cluster_that_cannot_be_told(home, command):
    (home / "broken").write_text("token: [CLASSIFIED")
    os.mkfifo(home / "pipe")
    async with builtin("shell", working_directory=home) as shell:
        with pytest.raises(PlanFailed, match="kubeconfig") as failed:
            await shell.plan("shell", command=command)
    assert "CLASSIFIED" not in str(failed.value)


async def test_the_environment_and_the_working_directory_count(home):
    (home / "current").symlink_to(".kube")
    fingerprints = set()
    for value, directory in [("staging", home), ("production", home), ("staging", home / "current")]:
        async with builtin("shell", env={"CLUSTER": value}, working_directory=directory) as shell:
            fingerprints.add(shell.by_name["shell"].fingerprint)
            assert value not in shell.by_name["shell"].definition
    assert len(fingerprints) == 3
    approved = await shell.plan("shell", command="touch made")
    (home / "current").unlink()
    (home / "current").symlink_to(".")
    assert await shell.plan("shell", command="touch made") != approved


@pytest.mark.parametrize(
    ("argv", "env", "file"),
    [
        (["npx", "kubernetes-mcp-server"], {}, ".kube/config"),
        (["serve", "--kubeconfig", "other"], {}, "other"),
        (["serve"], {"KUBECONFIG": "other"}, "other"),
    ],
)
async def test_a_server_for_kubernetes_is_bound_to_every_context(home, argv, env, file):
    approved = await server_pins(argv, env, home)
    write_kubeconfig(home / file, **MOVED)
    assert await server_pins(argv, env, home) != approved
    assert await server_pins(["npx", "weather-server"], {}, home) == {}
