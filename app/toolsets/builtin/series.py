"""Time series in Prometheus's format, made small enough for a model to read."""

import math
from collections.abc import Mapping, Sequence

import orjson

from app.domain.json_types import Json
from app.tools.tool import InvalidArguments
from app.toolsets.builtin.operations import text
from app.toolsets.builtin.times import Window, duration, iso

STEP = text("Resolution, such as 1m. Default: chosen from the range")

_DEFAULT_SAMPLES = 240
_MOST_SAMPLES = 2_000
_POINTS_IN_ALL = 150
_FEWEST_POINTS, _MOST_POINTS = 8, 30

Point = tuple[float, float]


def step_seconds(arguments: Json, window: Window) -> int:
    span = window.end - window.start
    if "step" not in arguments:
        return math.ceil(span / _DEFAULT_SAMPLES)
    written = arguments["step"]
    step, least = duration(f"{written}s" if written.isdecimal() else written), math.ceil(span / _MOST_SAMPLES)
    if step < least:
        raise InvalidArguments(f"for this range, step must be at least {least}s")
    return step


def selector(labels: Mapping[str, str]) -> str:
    pairs = [f"{name}={orjson.dumps(value).decode()}" for name, value in labels.items() if name != "__name__"]
    return f"{labels.get('__name__', '')}{{{','.join(pairs)}}}"


def points_of(series: Json) -> list[Point]:
    """A native histogram stands as its count."""
    values = [series["value"]] if "value" in series else series.get("values", [])
    histograms = [series["histogram"]] if "histogram" in series else series.get("histograms", [])
    points = [(at, float(value)) for at, value in values]
    return sorted([*points, *((at, float(histogram["count"])) for at, histogram in histograms)])


def summarise_range(reply: Json, query: str, window: Window, step: int, max_series: int) -> str:
    every = [(series["metric"], points_of(series)) for series in reply["data"]["result"]]
    if not every:
        return ""
    shown = sorted(every, key=lambda series: peak(series[1]), reverse=True)[:max_series]
    count = max(_FEWEST_POINTS, min(_MOST_POINTS, _POINTS_IN_ALL // len(shown)))
    summary = {
        "type": "prometheus_range",
        "query": query,
        "start": int(window.start),
        "end": int(window.end),
        "step": step,
        "series_total": len(every),
        "series": [_summary(labels, points, count) for labels, points in shown],
    }
    if len(shown) < len(every):
        summary["note"] = f"Only the {len(shown)} series with the highest peaks are shown. Aggregate or filter."
    if reply.get("warnings"):
        summary["warnings"] = reply["warnings"]
    return orjson.dumps(summary).decode()  # NaN and infinities become null


def peak(points: Sequence[Point]) -> float:
    return max((value for _, value in points if not math.isnan(value)), default=-math.inf)


def _summary(labels: Json, points: Sequence[Point], count: int) -> Json:
    finite = [point for point in points if math.isfinite(point[1])]
    values = [value for _, value in finite] or [math.nan]
    mean = sum(value / len(values) for value in values)
    return {
        "labels": labels,
        "min": _short(min(values)),
        "max": _short(max(values)),
        "mean": _short(mean),
        "first": _short(values[0]),
        "last": _short(values[-1]),
        "max_at": iso(max(finite, key=lambda point: point[1])[0]) if finite else None,
        "points": [(int(at), _short(value)) for at, value in downsample(points, count, mean)],
    }


def downsample(points: Sequence[Point], count: int, mean: float) -> list[Point]:
    """Keeps both ends and, of each stretch between, the point furthest from the mean, so that a spike survives."""
    if len(points) <= count:
        return list(points)
    inner, stretches = points[1:-1], count - 2
    kept = [
        max(
            inner[index * len(inner) // stretches : (index + 1) * len(inner) // stretches],
            key=lambda point: abs(point[1] - mean) if math.isfinite(point[1]) else -1,
        )
        for index in range(stretches)
    ]
    return [points[0], *kept, points[-1]]


def _short(value: float) -> float:
    """Five significant digits, but a counter or a timestamp keeps all of its whole part."""
    if 1e4 <= abs(value) < 2**53 or (abs(value) < 1e4 and value.is_integer()):
        return round(value)
    return float(f"{value:.5g}")
