"""The Prometheus that an incident's model can ask."""

import asyncio
import threading
from contextlib import ExitStack

from aiohttp import web

from app.demo.loopback import serve_in_thread
from app.evaluation.production.metrics import Meter
from app.evaluation.production.simulation import Simulation
from app.evaluation.systems.prometheus import running_federation


class Monitoring:
    """Starts at once, as a Prometheus takes seconds to scrape, and has no samples until `begin`."""

    def __init__(self, stack: ExitStack, simulation: Simulation, namespace: str) -> None:
        self._simulation, self._namespace = simulation, namespace
        self._meter: Meter | None = None
        self._has_history = False
        self._sampling = threading.Lock()
        app = web.Application()
        app.router.add_get("/federate", self._federate)
        app.router.add_route("*", "/{rest:.*}", _unavailable)
        # Answers any query as a proxy does whose Prometheus is down.
        self.broken_url = stack.enter_context(serve_in_thread(app))
        self._prometheus = stack.enter_context(running_federation(self.broken_url))

    def begin(self) -> str:
        """Gives the URL, once it has the past hour."""
        self._meter = Meter(self._namespace, self._simulation.clock)
        self._sample()
        self._prometheus.wait_for("build_info")
        self._has_history = True
        return self._prometheus.url

    def _sample(self) -> str:
        pods = list(self._simulation.pods.values())
        with self._sampling:
            return self._meter.exposition(pods, whole=not self._has_history) if self._meter else ""

    async def _federate(self, _: web.Request) -> web.Response:
        return web.Response(text=await asyncio.to_thread(self._sample))


async def _unavailable(_: web.Request) -> web.Response:
    raise web.HTTPServiceUnavailable(text="no healthy upstream")
