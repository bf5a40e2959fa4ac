"""The HTTP API that Prometheus and Loki share: GET with parameters, and `{"status", "data"}` in reply."""

import asyncio
import re
from base64 import b64encode
from collections.abc import Callable, Mapping

import orjson
from yarl import URL

from app.config.builtin import QueryServerConfig
from app.domain.json_types import Json
from app.tools.tool import InvalidArguments, Outcome
from app.toolsets.builtin.operations import Prepared
from app.toolsets.http_client import HttpClient, Request, trusting

_MAX_REPLY_BYTES = 8_000_000


class QueryServer:
    def __init__(self, config: QueryServerConfig, http_client: HttpClient) -> None:
        self._url = URL(str(config.url))
        self._headers = _headers(config)
        self._tls = trusting(config.ca_file)
        self._http_client = http_client

    def get(self, path: str, parameters: Mapping[str, str | int | None], render: Callable[[Json], str]) -> Prepared:
        """Parameters that are None are left out. `render` runs off the event loop."""
        given = {name: str(value) for name, value in parameters.items() if value is not None}
        request = Request("GET", (self._url / path).with_query(given), self._headers, tls=self._tls)

        async def run() -> Outcome:
            outcome = await self._http_client.send(request, "read", half_bytes=_MAX_REPLY_BYTES // 2)
            return await asyncio.to_thread(_rendered, outcome.text, render) if outcome.kind == "success" else outcome

        return Prepared(" ".join([f"GET /{path}", *(f"{name}={value}" for name, value in given.items())]), run)


def labels_path(prefix: str, label: str | None) -> str:
    if label is None:
        return f"{prefix}/labels"
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_.]*", label):
        raise InvalidArguments(f"{label!r} is not a label's name")
    return f"{prefix}/label/{label}/values"


def _rendered(body: str, render: Callable[[Json], str]) -> Outcome:
    try:
        reply = orjson.loads(body)
        if reply["status"] != "success":
            return Outcome("failure", body)
        return Outcome("success", render(reply))
    except (ValueError, LookupError, TypeError):
        if len(body.encode()) >= _MAX_REPLY_BYTES:
            return Outcome("failure", f"The reply is over {_MAX_REPLY_BYTES:,} bytes. Aggregate or narrow the query.")
        return Outcome("failure", f"The reply is not in this API's format; is `url` right? It begins: {body[:300]}")


def _headers(config: QueryServerConfig) -> dict[str, str]:
    headers = {name: value.get_secret_value() for name, value in config.headers.items()}
    if config.tenant:
        headers["X-Scope-OrgID"] = config.tenant
    if config.token:
        headers["Authorization"] = f"Bearer {config.token.get_secret_value()}"
    if config.username:
        password = config.password.get_secret_value() if config.password else ""
        headers["Authorization"] = f"Basic {b64encode(f'{config.username}:{password}'.encode()).decode()}"
    return headers
