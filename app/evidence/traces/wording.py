"""How times and paths of spans are written."""

from datetime import UTC, datetime

from app.evidence.traces.tree import Span, Trace

_PATH_SPANS = 8


def length(microseconds: float) -> str:
    if microseconds >= 999_500:
        return f"{microseconds / 1e6:,.2f}s"
    return f"{microseconds / 1000:.3g}ms"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def clock(microseconds: int) -> str:
    return datetime.fromtimestamp(microseconds // 10**6, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def path(trace: Trace, span: Span) -> str:
    spans = trace.path_to(span, _PATH_SPANS)
    return " > ".join([*(["..."] if spans[0] is not trace.root else []), *(step.name for step in spans)])
