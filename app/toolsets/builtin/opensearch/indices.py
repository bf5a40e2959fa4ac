"""Requests to the configured indices, and what their replies say of failures and of empty results."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from app.config.opensearch import OpenSearchConfig
from app.domain.json_types import Json
from app.redaction.hygiene import shorten
from app.tools.tool import NOTHING_FOUND
from app.toolsets.builtin.query_server import Query, QueryFailed, QueryServer
from app.toolsets.builtin.times import Window, iso
from app.toolsets.http_client import HttpClient

_Read = TypeVar("_Read")

_REPLY_BYTES = 32_000_000
_REASON_CHARS = 600
# Of the call's timeout. The server then answers with what it has, and says so.
_SERVER_SHARE = 0.4


class Indices:
    """No argument goes into a request's path, so no call can reach another index or API."""

    def __init__(self, config: OpenSearchConfig, http_client: HttpClient) -> None:
        self.config = config
        self._server = QueryServer(
            config, http_client, is_answer=lambda reply: "hits" in reply or isinstance(reply["fields"], dict)
        )

    def __str__(self) -> str:
        return ",".join(self.config.indices)

    def search(self, body: Json) -> Query:
        body = {**body, "timeout": f"{int(self.config.timeout_seconds * _SERVER_SHARE * 1000)}ms"}
        return Query(f"{self}/_search", {}, _REPLY_BYTES, "Ask for fewer entries, or lower `max_lines`.", body=body)

    def field_query(self, fields: str) -> Query:
        return Query(f"{self}/_field_caps", {"fields": fields}, _REPLY_BYTES)

    def matching(self, query: str | None, window: Window, more: Sequence[Json] = ()) -> Json:
        lucene = [{"query_string": {"query": query, "default_operator": "AND"}}] if query else []
        span = self.between(gte=int(window.start * 1000), lte=int(window.end * 1000))
        return {"bool": {"filter": [span, *lucene, *more]}}

    def between(self, **milliseconds: int) -> Json:
        return {"range": {self.config.time_field: {**milliseconds, "format": "epoch_millis"}}}

    async def ask(self, query: Query, read: Callable[[Json], _Read]) -> _Read:
        try:
            return await self._server.ask(query, read)
        except QueryFailed as error:
            raise QueryFailed(_in_brief(str(error))) from None

    async def check_time_field(self) -> str:
        """Raises QueryFailed. A search by a field that is missing would find nothing, and report no error."""
        name = self.config.time_field
        reply = await self.ask(self.field_query(name), lambda reply: reply)
        if reply.get("indices") == []:
            raise QueryFailed(f"No index matches {self}.")
        if not field_types(reply).get(name, "").startswith("date"):
            raise QueryFailed(f"{self} has no date field {name}; the toolset's `time_field` must name one.")
        return f"{name} is a date"

    async def why_empty(self, query: str | None, window: Window) -> str:
        """Tells an empty range from a query that matches nothing in it. Raises QueryFailed."""
        await self.check_time_field()
        counts = {
            "within": {"filter": self.matching(None, window)},
            "newest": {"max": {"field": self.config.time_field}},
        }
        found = await self.ask(self.search({"size": 0, "aggs": counts}), lambda reply: dict(reply["aggregations"]))
        if query and (within := found["within"]["doc_count"]):
            return (
                f"{NOTHING_FOUND} of {within:,} entries in {self} {window}, none matches {query}. "
                "A field that does not exist matches nothing, and a keyword field only its whole value."
            )
        newest = found["newest"]["value"]
        last = f" Its newest is of {iso(newest / 1000)}." if newest else ""
        return f"{NOTHING_FOUND} {self} has no entries {window}.{last}"


def field_types(reply: Json) -> dict[str, str]:
    """Without the server's own fields, and those that only hold others."""
    found = {name: " or ".join(types) for name, types in sorted(reply["fields"].items())}
    return {name: kind for name, kind in found.items() if kind != "object" and (name[0] != "_" or name == "_index")}


def gaps_in(reply: Json) -> list[str]:
    """A reply is 200 even when shards failed or ran out of time."""
    notes = ["The server ran out of time, so entries are missing."] if reply.get("timed_out") else []
    shards = reply.get("_shards", {})
    if lost := shards.get("failed") or shards.get("total", 0) - shards.get("successful", 0):
        causes = (
            f" {failure.get('index')}: {_reason(failure['reason'])}" for failure in shards.get("failures", ())[:2]
        )
        notes.append(f"{lost} of {shards['total']} shards failed, so their entries are missing.{''.join(causes)}")
    if skipped := reply.get("_clusters", {}).get("skipped"):
        notes.append(f"{skipped} remote clusters were skipped, so their entries are missing.")
    return notes


def _in_brief(failure: str) -> str:
    """An error repeats its cause for each shard and layer."""
    heading, _, body = failure[:100_000].partition("\n")
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        return f"{heading}: {_reason(json.loads(body)['error']['root_cause'][0])}"
    return shorten(failure, 4 * _REASON_CHARS)


def _reason(cause: Json) -> str:
    return str(cause.get("reason") or cause["type"])[:_REASON_CHARS]
