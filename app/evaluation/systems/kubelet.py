"""Stands in for the kubelets from which an API server fetches containers' logs."""

import asyncio
import ssl
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from itertools import islice, takewhile

from aiohttp import web
from yarl import URL

from app.demo.loopback import serve_in_thread
from app.evaluation.systems.kubernetes import Cluster

# Takes a pod, a container and whether the previous run is meant. Gives timed lines, newest first, or raises `NoLog`.
LogReader = Callable[[str, str, bool], Iterable[tuple[datetime, str]]]


class NoLog(Exception):
    """A container's log cannot be read. The message says why."""


@contextmanager
def running_kubelet(cluster: Cluster, nodes: Sequence[str], readers: Mapping[str, LogReader]) -> Iterator[None]:
    """Creates the nodes. `readers` has one for each namespace, and may change meanwhile."""

    def read(request: web.Request) -> bytes:
        query, place = request.query, request.match_info
        lines = readers[place["namespace"]](place["pod"], place["container"], query.get("previous") == "true")
        if "sinceTime" in query:
            since = datetime.fromisoformat(query["sinceTime"])
            lines = takewhile(lambda line: line[0] >= since, lines)
        elif "sinceSeconds" in query:
            oldest = time.time() - int(query["sinceSeconds"])
            lines = takewhile(lambda line: line[0].timestamp() >= oldest, lines)
        tail = list(islice(lines, int(query["tailLines"]) if "tailLines" in query else None))
        if query.get("timestamps") == "true":
            text = "".join(f"{at.isoformat(timespec='microseconds')} {line}\n" for at, line in reversed(tail))
        else:
            text = "".join(f"{line}\n" for _, line in reversed(tail))
        return text.encode()[: int(query["limitBytes"]) if "limitBytes" in query else None]

    async def serve(request: web.Request) -> web.Response:
        try:
            return web.Response(body=await asyncio.to_thread(read, request), content_type="text/plain")
        except NoLog as error:
            raise web.HTTPBadRequest(text=str(error)) from None

    app = web.Application()
    app.router.add_get("/containerLogs/{namespace}/{pod}/{container}", serve)
    certificates = cluster.kubeconfigs["admin"].parent / "certificates"
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificates / "apiserver.crt", certificates / "apiserver.key")
    with serve_in_thread(app, tls) as url:
        status = {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": URL(url).port}},
            "conditions": [{"type": "Ready", "status": "True", "reason": "KubeletReady"}],
        }
        for node in nodes:
            cluster.create("/api/v1/nodes?fieldManager=kubelet", {"metadata": {"name": node}, "status": status})
            cluster.patch(f"/api/v1/nodes/{node}?fieldManager=kubelet", {"spec": {"taints": None}})
        yield
