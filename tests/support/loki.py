"""Stands in for Loki, after https://github.com/grafana/loki/blob/main/docs/sources/reference/loki-http-api.md.

It knows one shape of log query, `{label="value"} |= "text"`, and `count_over_time` of it.
"""

import re
from datetime import datetime

from aiohttp import web

_LOG_QUERY = re.compile(r'\{(\w+)="([^"]*)"\}(?: \|= "([^"]*)")?')
_COUNT = re.compile(r"count_over_time\((.*) \[(\d+)s\]\)")


def fake_loki(streams, *, token, tenant):
    """`streams` is a list of (labels, [(nanoseconds, line), ...]). A third item of an entry is its metadata."""

    def accept(request, *names):
        if request.headers.get("Authorization") != f"Bearer {token}":
            raise web.HTTPUnauthorized(text="invalid token")
        if request.headers.get("X-Scope-OrgID") != tenant:
            raise web.HTTPUnauthorized(text="no org id")
        if unknown := set(request.query) - {"query", "start", "end", "since", *names}:
            raise web.HTTPBadRequest(text=f"not in the documentation: {unknown}")

    def select(query):
        if not (parsed := _LOG_QUERY.fullmatch(query)):
            raise web.HTTPBadRequest(text="parse error at line 1, col 1: syntax error")
        label, value, text = parsed.groups("")
        return [(labels, [e for e in entries if text in e[1]]) for labels, entries in streams if labels[label] == value]

    async def query_range(request):
        accept(request, "limit", "step", "interval", "direction")
        start, end = (_nanoseconds(request.query[key]) for key in ("start", "end"))
        if counted := _COUNT.fullmatch(request.query["query"]):
            span, times = int(counted[2]) * 10**9, range(start, end + 1, int(request.query["step"]) * 10**9)
            result = []
            for labels, entries in select(counted[1]):
                counts = [(at / 1e9, sum(at - span < when <= at for when, *_ in entries)) for at in times]
                result.append({"metric": labels, "values": [[at, str(count)] for at, count in counts if count]})
            return _success({"resultType": "matrix", "result": result, "stats": {}})
        backward = {"backward": True, "forward": False}[request.query.get("direction", "backward")]
        selected = select(request.query["query"])
        within = [(entry, labels) for labels, entries in selected for entry in entries if start <= entry[0] < end]
        within.sort(key=lambda found: found[0][0])
        categorize = request.headers.get("X-Loki-Response-Encoding-Flags") == "categorize-labels"
        by_labels = {}
        for (at, line, *more), labels in within[:: -1 if backward else 1][: int(request.query.get("limit", 100))]:
            metadata = more[0] if more else {}
            stream = labels if categorize else labels | metadata
            categories = [{"structuredMetadata": metadata} if metadata else {}] if categorize else []
            by_labels.setdefault(tuple(stream.items()), []).append([str(at), line, *categories])
        result = [{"stream": dict(stream), "values": values} for stream, values in by_labels.items()]
        return _success({"resultType": "streams", "result": result, "stats": {}})

    async def labels(request):
        accept(request)
        chosen = [labels for labels, _ in (select(request.query["query"]) if "query" in request.query else streams)]
        if name := request.match_info.get("name"):
            return _success(sorted({labels[name] for labels in chosen if name in labels}))
        return _success(sorted({name for labels in chosen for name in labels}))

    app = web.Application()
    app.router.add_get("/loki/api/v1/query_range", query_range)
    app.router.add_get("/loki/api/v1/labels", labels)
    app.router.add_get("/loki/api/v1/label/{name}/values", labels)
    return app


def _nanoseconds(written):
    return int(written) if written.isdecimal() else round(datetime.fromisoformat(written).timestamp() * 1e3) * 10**6


def _success(data):
    return web.json_response({"status": "success", "data": data})
