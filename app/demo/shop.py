"""A small shop with customers, logs, metrics and a rollback. All that it reports comes from requests it served."""

import asyncio
import itertools
import time
import traceback
from collections import deque
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

import aiohttp
from aiohttp import web
from prometheus_client import CollectorRegistry, Counter, Gauge, generate_latest

from app.demo.loopback import serve_in_thread
from app.demo.releases import BAD, GOOD, PRICES, RELEASES, Release
from app.domain.errors import StartupError
from app.domain.json_types import Json

_CURRENCIES = ("eur", "gbp", "USD", "eur", "sek")
_SECONDS_BETWEEN_CUSTOMERS = 0.04
_CHECKOUTS_TO_JUDGE_BY = 20
_LOG_LINES_SHOWN = 8
_LEVELS = ("info", "error")


def _now() -> str:
    return datetime.now(UTC).strftime("%H:%M:%S")


@dataclass
class Deployment:
    """One spell of a release in service, with the checkouts that it served."""

    release: Release
    at: str = field(default_factory=_now)
    checkouts: int = 0
    failed: int = 0

    @property
    def has_served_enough(self) -> bool:
        return self.checkouts >= _CHECKOUTS_TO_JUDGE_BY

    @property
    def error_percent(self) -> int:
        return round(100 * self.failed / max(1, self.checkouts))


class Shop:
    """Serves the checkout and the admin API, and sends itself customers."""

    def __init__(self) -> None:
        # Empty until the shop listens.
        self.url = ""
        self.deployments: list[Deployment] = []
        self._log: deque[tuple[str, str]] = deque(maxlen=2000)
        self._registry = CollectorRegistry()
        self._checkouts = Counter("shop_checkouts", "Checkouts by HTTP status", ["status"], registry=self._registry)
        self._running = Gauge("shop_release_info", "The release that is serving", ["version"], registry=self._registry)
        for status in ("200", "500"):
            self._checkouts.labels(status)
        self.deploy(GOOD)

    @property
    def current(self) -> Deployment:
        return self.deployments[-1]

    def deploy(self, release: Release) -> None:
        self.deployments.append(Deployment(release))
        self._running.clear()
        self._running.labels(release.version).set(1)
        self._write("info", f"deployed: {release.summary}")

    def wait_for_customers(self) -> None:
        """Blocks until the current release has served enough checkouts to be judged."""
        deadline = time.monotonic() + 60
        while not self.current.has_served_enough:
            if time.monotonic() > deadline:
                raise StartupError(f"The sample shop's customers cannot reach it at {self.url}")
            time.sleep(_SECONDS_BETWEEN_CUSTOMERS)

    def application(self) -> web.Application:
        app = web.Application()
        app.router.add_post("/checkout", self._checkout)
        app.router.add_get("/metrics", self._prometheus)
        app.router.add_get("/admin/metrics", self._metrics)
        app.router.add_get("/admin/logs", self._logs)
        app.router.add_get("/admin/releases", self._releases)
        app.router.add_get("/admin/rollback", self._plan_rollback)
        app.router.add_post("/admin/rollback", self._rollback)
        app.cleanup_ctx.append(self._with_customers)
        return app

    def _write(self, level: str, message: str) -> None:
        self._log.append((level, f"{_now()} {level.upper()} release={self.current.release.version} {message}"))

    async def _checkout(self, request: web.Request) -> web.Response:
        product, currency = request.query.get("product"), request.query.get("currency", "USD")
        if product not in PRICES:
            raise web.HTTPBadRequest(text=f"product must be one of {', '.join(PRICES)}")
        deployment = self.current
        deployment.checkouts += 1
        try:
            total = deployment.release.total(product, currency)
        except KeyError as error:
            deployment.failed += 1
            self._checkouts.labels("500").inc()
            self._write(
                "error", f"POST /checkout 500 {error!r} in {traceback.extract_tb(error.__traceback__)[-1].name}"
            )
            raise web.HTTPInternalServerError() from error
        self._checkouts.labels("200").inc()
        self._write("info", f"POST /checkout 200 {product} for {total}")
        return web.json_response({"total": total})

    async def _prometheus(self, _: web.Request) -> web.Response:
        return web.Response(body=generate_latest(self._registry), content_type="text/plain")

    async def _metrics(self, _: web.Request) -> web.Response:
        rows = [
            {"release": d.release.version, "checkouts": d.checkouts, "error_percent": d.error_percent}
            for d in self.deployments
        ]
        return web.json_response({"current": rows[-1], "earlier": rows[:-1]})

    async def _logs(self, request: web.Request) -> web.Response:
        wanted = request.query.get("level")
        if wanted not in (None, *_LEVELS):
            raise web.HTTPBadRequest(text=f"level must be one of {', '.join(_LEVELS)}")
        lines = [line for level, line in self._log.copy() if wanted in (None, level)]
        return web.Response(text="\n".join(lines[-_LOG_LINES_SHOWN:]))

    async def _releases(self, _: web.Request) -> web.Response:
        return web.json_response(
            [
                {"version": d.release.version, "summary": d.release.summary, "at": d.at, "running": d is self.current}
                for d in reversed(self.deployments)
            ]
        )

    def _other_release(self, version: object) -> Release:
        if not isinstance(version, str) or version not in RELEASES:
            raise web.HTTPBadRequest(text=f"version must be one of {', '.join(RELEASES)}")
        if version == self.current.release.version:
            raise web.HTTPConflict(text=f"{version} is already running")
        return RELEASES[version]

    async def _plan_rollback(self, request: web.Request) -> web.Response:
        now, then = self.current.release, self._other_release(request.query.get("version"))
        lines = [f"--- {now.version} (running)", f"+++ {then.version}"]
        lines += (f"{sign}release {each.version}: {each.summary}" for sign, each in (("-", now), ("+", then)))
        return web.Response(text="\n".join(lines))

    async def _rollback(self, request: web.Request) -> web.Response:
        try:
            version = (await request.json())["version"]
        except (ValueError, TypeError, KeyError):
            version = None
        replaced, release = self.current.release, self._other_release(version)
        self.deploy(release)
        # As a real rollout does, it answers once the release is taking traffic.
        await asyncio.to_thread(self.wait_for_customers)
        return web.json_response({"replaced": replaced.version, "running": release.version})

    async def _with_customers(self, _: web.Application) -> AsyncIterator[None]:
        customers = asyncio.create_task(self._shop_for_ever())
        yield
        customers.cancel()
        await asyncio.gather(customers, return_exceptions=True)

    async def _shop_for_ever(self) -> None:
        async with aiohttp.ClientSession() as browser:
            for product, currency in zip(itertools.cycle(PRICES), itertools.cycle(_CURRENCIES)):
                await asyncio.sleep(_SECONDS_BETWEEN_CUSTOMERS)
                if not self.url:
                    continue
                with suppress(aiohttp.ClientError):
                    order = {"product": product, "currency": currency}
                    async with browser.post(f"{self.url}/checkout", params=order) as response:
                        await response.read()


@contextmanager
def running_shop(*, broken: bool = True) -> Iterator[Shop]:
    """A shop on loopback that has served customers on the good release and then, if `broken`, on the bad one."""
    shop = Shop()
    with serve_in_thread(shop.application()) as shop.url:
        shop.wait_for_customers()
        if broken:
            shop.deploy(BAD)
            shop.wait_for_customers()
        yield shop


def shop_toolset(url: str) -> Json:
    """The shop's admin API as an entry of the config's `toolsets`."""

    def tool(name: str, description: str, method: str = "GET", **parameters: Json) -> Json:
        return {
            "name": f"shop_{name}",
            "description": description,
            "effect": "read" if method == "GET" else "write",
            "parameters": parameters,
            "http": {"method": method, "url": f"{url}/admin/{name}"},
        }

    level = {"type": "string", "description": "error or info; leave it out for both", "required": False}
    version = {"type": "string", "description": "The version to go back to"}
    rollback = tool("rollback", "Roll the shop back to an earlier release", "POST", version=version) | {
        "user_description": "Puts release {{ version }} in service, for all customers.",
        "plan": {"http": {"url": url + "/admin/rollback?version={{ version }}"}},
        # The second word of the plan is the version that is running.
        "undo": {"tool": "shop_rollback", "arguments": {"version": "{{ plan.split()[1] }}"}},
    }
    return {
        "description": "The shop's admin API",
        "tools": [
            tool("metrics", "Checkouts and their error rate, for the current release and for earlier ones"),
            tool("logs", "The shop's latest log lines", level=level),
            tool("releases", "Deployments, newest first"),
            rollback,
        ],
    }
