"""The files of examples/alerts, with a real Prometheus and a real Alertmanager. Only the model is scripted."""

from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

import httpx
import yaml

from app.demo.loopback import free_port
from app.demo.releases import BAD, GOOD
from app.demo.shop import running_shop
from app.evaluation.systems.programs import answers, running_program
from app.evaluation.systems.prometheus import running_prometheus
from tests.support.programs import require_program
from tests.support.provider import Call
from tests.support.waiting import eventually

EXAMPLE = Path(__file__).parents[2] / "examples" / "alerts"
KEYS = {"ALERTMANAGER_KEY": "the-key-of-alertmanager", "ONCALL_KEY": "the-key-of-the-engineer"}


def example(name):
    return yaml.safe_load((EXAMPLE / name).read_text())


def start_alertmanager(stack, folder, address, inquest_url):
    config = (EXAMPLE / "alertmanager.yaml").read_text().replace("http://127.0.0.1:8080", inquest_url)
    (folder / "alertmanager.yaml").write_text(config)
    (folder / "inquest.key").write_text(KEYS["ALERTMANAGER_KEY"])
    flags = ["--config.file=alertmanager.yaml", "--storage.path=data", "--cluster.listen-address="]
    command = [require_program("prometheus-alertmanager"), *flags, f"--web.listen-address={address}"]
    client = stack.enter_context(httpx.Client(base_url=f"http://{address}", trust_env=False, timeout=60))
    stack.enter_context(running_program(command, folder, lambda: answers(client, "/-/ready")))
    return client


def webhook_counts(alertmanager):
    samples = dict(line.rsplit(" ", 1) for line in alertmanager.get("/metrics").text.splitlines())
    names = ("alertmanager_notification_requests_total", "alertmanager_notification_requests_failed_total")
    return [int(samples[f'{name}{{integration="webhook"}}']) for name in names]


def test_an_alert_is_investigated_and_an_approval_resolves_it(launch, provider, tmp_path):
    require_program("prometheus")
    script = provider.script(
        Call("fetch_runbook", {"name": "checkout-errors"}),
        [Call("prometheus_query", {"query": "shop_release_info"}), Call("shop_logs"), Call("shop_releases")],
        Call("shop_rollback", {"version": GOOD.version}),
        Call("shop_logs"),
        "## Conclusions and Possible Root causes\nRelease 2.4.0.\n## Next Steps\nRolled back.",
    )
    (rule,) = example("rules.yaml")["groups"][0]["rules"]
    rule["labels"]["script"] = script.ask
    address = f"127.0.0.1:{free_port()}"
    with ExitStack() as stack:
        shop = stack.enter_context(running_shop(broken=False))
        prometheus = stack.enter_context(running_prometheus({"shop": [shop.url]}, [rule], f"http://{address}"))
        files = {str(path.relative_to(EXAMPLE)): path.read_text() for path in EXAMPLE.glob("runbooks/**/*.md")}
        env = {**KEYS, "SHOP_URL": shop.url, "PROMETHEUS_URL": prometheus.url}
        service = launch(files=files, env=env, **example("inquest.yaml"))
        alertmanager = start_alertmanager(stack, tmp_path, address, service.url)
        oncall = stack.enter_context(service.as_key(KEYS["ONCALL_KEY"]))
        prometheus.wait_for("shop_release_info")
        assert not prometheus.firing()

        shop.deploy(BAD)
        (approval,) = eventually(lambda: oncall.fetch("/v1/approvals")["items"], 120)
        assert (approval["tool_name"], approval["requested_by"]) == ("shop_rollback", "alertmanager")
        assert shop.current.release is BAD and prometheus.firing() == {"CheckoutErrors"}
        _, metric, logs, _ = script.results()
        assert BAD.version in metric and "KeyError" in logs
        assert "of checkouts fail" in script.requests[0]["messages"][1]["content"]

        end = oncall.decide({"turn_id": approval["turn_id"], "pending_approvals": [approval]}).last("ai_answer_end")
        assert end["sections"]["Next Steps"] == "Rolled back." and "KeyError" not in script.results()[-1]
        assert oncall.turn(end["turn_id"])["runbooks"] == ["shop-pages", "checkout-errors"]
        eventually(lambda: not prometheus.firing() and not alertmanager.get("/api/v2/alerts").json())
        eventually(lambda: webhook_counts(alertmanager)[0] >= 2)
        assert webhook_counts(alertmanager)[1] == 0 and len(oncall.fetch("/v1/conversations")["items"]) == 1


def test_a_real_group_grows_resolves_and_fires_again(launch, provider, tmp_path):
    script = provider.script("Done.")
    keys = [{"name": "alertmanager", "key": KEYS["ALERTMANAGER_KEY"]}]
    service = launch(auth={"keys": keys}, alerts={"group": True, "storm": {"max_group_turns": 1}})
    with ExitStack() as stack:
        alertmanager = start_alertmanager(stack, tmp_path, f"127.0.0.1:{free_port()}", service.url)
        api = stack.enter_context(service.as_key(KEYS["ALERTMANAGER_KEY"]))

        def fire(*pods, **times):
            alerts = [{"labels": {"alertname": script.ask, "pod": pod}, **times} for pod in pods]
            alertmanager.post("/api/v2/alerts", json=alerts).raise_for_status()

        def turns_once(*statuses):
            def arrived():
                turns = api.fetch("/v1/turns", order="asc")["items"]
                return tuple(turn["status"] for turn in turns) == statuses and turns

            return eventually(arrived)

        fire("web-1", "web-2", "web-3")
        (first,) = turns_once("completed")
        assert "(3 alerts)" in first["ask"] and "web-3" in first["ask"]
        fire("web-4")
        _, held = turns_once("completed", "queued")
        fire("web-5")
        eventually(lambda: "web-5" in api.get(f"/v1/conversations/{held['conversation_id']}").text)
        fire("web-4", "web-5", endsAt=datetime.now(UTC).isoformat())
        turns_once("completed", "cancelled")
        fire("web-4")
        *_, again = turns_once("completed", "cancelled", "queued")
        assert "pod=web-4" in again["ask"] and webhook_counts(alertmanager)[1] == 0 and len(script.requests) == 1
