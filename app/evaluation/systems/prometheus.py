"""A real Prometheus that scrapes and evaluates several times a second."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import httpx
import yaml

from app.demo.loopback import free_port
from app.domain.json_types import Json
from app.evaluation.systems.programs import answers, running_program, scratch_folder, wait_until

PROGRAMS = ("prometheus",)
_INTERVAL = "250ms"


@dataclass(frozen=True)
class Prometheus:
    """A running Prometheus that can be queried."""

    url: str
    client: httpx.Client

    def query(self, expression: str) -> list[Json]:
        reply = self.client.get("/api/v1/query", params={"query": expression}).raise_for_status()
        return list(reply.json()["data"]["result"])

    def wait_for(self, expression: str) -> None:
        wait_until(lambda: self.query(expression), f"Prometheus to have {expression}")

    def firing(self) -> set[str]:
        alerts = self.client.get("/api/v1/alerts").raise_for_status().json()["data"]["alerts"]
        return {alert["labels"]["alertname"] for alert in alerts if alert["state"] == "firing"}


@contextmanager
def running_prometheus(
    targets: Mapping[str, Sequence[str]], rules: Sequence[Json] = (), alertmanager: str | None = None
) -> Iterator[Prometheus]:
    """`targets` gives each job's base URLs. The first scrape comes about 5 s after the start."""
    config: Json = {
        "global": {"scrape_interval": _INTERVAL, "evaluation_interval": _INTERVAL},
        "rule_files": ["rules.yaml"],
        "scrape_configs": [{"job_name": job, **_static(urls)} for job, urls in targets.items()],
        "alerting": {"alertmanagers": [_static([alertmanager])] if alertmanager else []},
    }
    with _running(config, rules) as prometheus:
        yield prometheus


@contextmanager
def running_federation(url: str) -> Iterator[Prometheus]:
    """Scrapes `url`/federate, whose samples bring their own labels and times. They may be up to six hours old."""
    job = {"job_name": "federate", "metrics_path": "/federate", "honor_labels": True, **_static([url])}
    flags = ["--storage.tsdb.min-block-duration=12h", "--query.lookback-delta=40s"]
    with _running({"global": {"scrape_interval": "2s"}, "scrape_configs": [job]}, (), flags) as prometheus:
        yield prometheus


@contextmanager
def _running(config: Json, rules: Sequence[Json], flags: Sequence[str] = ()) -> Iterator[Prometheus]:
    address = f"127.0.0.1:{free_port()}"
    command = [
        "prometheus",
        "--config.file=prometheus.yaml",
        "--storage.tsdb.path=data",
        f"--web.listen-address={address}",
        f"--web.external-url=http://{address}",
        "--rules.alert.resend-delay=1s",
        *flags,
    ]
    with scratch_folder() as folder, httpx.Client(base_url=f"http://{address}", trust_env=False, timeout=60) as client:
        (folder / "prometheus.yaml").write_text(yaml.safe_dump(config))
        (folder / "rules.yaml").write_text(yaml.safe_dump({"groups": [{"name": "rules", "rules": list(rules)}]}))
        with running_program(command, folder, lambda: answers(client, "/-/ready")):
            yield Prometheus(f"http://{address}", client)


def _static(urls: Sequence[str]) -> Json:
    return {"static_configs": [{"targets": [url.removeprefix("http://") for url in urls]}]}
