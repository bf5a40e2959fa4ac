"""Reads the traces in a reply of Jaeger's query API."""

from collections.abc import Iterable

from app.domain.json_types import Json
from app.evidence.traces.tree import Span, Trace

_NAME_CHARS = 120
_ERROR_CHARS = 300
_VALUE_CHARS = 160
_DETAILS_CHARS = 400
_MOST_NOTES = 3
# The first of each group that is there: OpenTelemetry's names, then OpenTracing's.
_ERROR_PARTS = (
    ("exception.type", "error.type", "error.kind"),
    ("otel.status_description", "exception.message", "error.message", "error.object", "message"),
)
_STATUSES = ("http.response.status_code", "http.status_code", "rpc.grpc.status_code")
_INSTANCES = ("k8s.pod.name", "host.name", "hostname", "service.version")
# These describe the tracing, or are shown as the error.
_NOT_DETAILS = ("internal.", "otel.", "sampler.", "span.kind", "error", "exception.", "thread.", "telemetry.")


def traces_of(reply: Json) -> list[Trace]:
    found = (trace for trace in reply["data"] or () if trace["spans"])
    return [Trace(trace["traceID"], [_span(span, trace["processes"]) for span in trace["spans"]]) for trace in found]


def notes_of(reply: Json) -> list[str]:
    """Jaeger's errors, and its warnings, such as that a clock is off. A missing parent is told by the summary."""
    notes = [error["msg"] for error in reply.get("errors") or ()]
    for trace in reply["data"] or ():
        notes += [note for part in (trace, *trace["spans"]) for note in part.get("warnings") or ()]
    kept = list(dict.fromkeys(_line(note, _ERROR_CHARS) for note in notes if not note.startswith("invalid parent")))
    return kept[:_MOST_NOTES] + ([f"{len(kept) - _MOST_NOTES:,} more are left out."] if kept[_MOST_NOTES:] else [])


def _span(span: Json, processes: Json) -> Span:
    tags, process = _pairs(span.get("tags")), processes.get(span["processID"]) or {}
    own = [link for link in span.get("references") or () if link["traceID"] == span["traceID"]]
    parent = min(own, key=lambda link: link["refType"] != "CHILD_OF", default=None)
    instance = {key: value for key, value in _pairs(process.get("tags")).items() if key in _INSTANCES}
    return Span(
        id=span["spanID"],
        parent_id=parent["spanID"] if parent else None,
        service=_line(process.get("serviceName", "unknown"), _NAME_CHARS),
        operation=_line(span["operationName"], _NAME_CHARS),
        start=int(span["startTime"]),
        # Jaeger keeps a negative length as an unsigned number.
        duration=int(span["duration"]) if 0 <= span["duration"] < 2**53 else 0,
        error=_error(tags, span.get("logs") or ()),
        is_awaited=not parent or (parent["refType"] == "CHILD_OF" and tags.get("span.kind") != "consumer"),
        details=_details(tags | instance),
    )


def _pairs(listed: Iterable[Json] | None) -> dict[str, str]:
    pairs = ((pair["key"], pair.get("value", "")) for pair in listed or ())
    return {key: str(value).lower() if isinstance(value, bool) else str(value) for key, value in pairs}


def _error(tags: dict[str, str], logs: Iterable[Json]) -> str | None:
    status = next((f"{key}={tags[key]}" for key in _STATUSES if key in tags), "")
    is_server_error = status.startswith("http") and status.partition("=")[2].startswith("5")
    if tags.get("error", "false") == "false" and tags.get("otel.status_code") != "ERROR" and not is_server_error:
        return None
    events = [_pairs(log.get("fields")) for log in logs]
    reports = [event for event in events if {event.get("event"), event.get("level")} & {"error", "exception"}]
    said = (reports[-1] if reports else {}) | {key: value for key, value in tags.items() if value != "true"}
    parts = [next((said[key] for key in group if said.get(key)), "") for group in _ERROR_PARTS]
    if not parts[1]:
        parts[1] = " ".join(
            said[key] for key in ("event", "error") if said.get(key) not in (None, "true", "error", "exception")
        )
    return _line(" ".join(filter(None, (*parts, status))), _ERROR_CHARS)


def _details(tags: dict[str, str]) -> str:
    shown = [key for key, value in tags.items() if value and not key.startswith(_NOT_DETAILS)]
    # A statement or an address says the most.
    shown.sort(key=lambda key: not key.endswith(("statement", "query.text", "status_code", "url", "url.full")))
    return _line(" ".join(f"{key}={_line(tags[key], _VALUE_CHARS)}" for key in shown), _DETAILS_CHARS)


def _line(text: str, chars: int) -> str:
    line = " ".join(text[: 4 * chars].split())
    return line if len(line) <= chars and len(text) <= 4 * chars else f"{line[:chars]}..."
