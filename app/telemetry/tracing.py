"""Switches tracing on. OpenTelemetry's SDK is imported only if the standard variables ask for it."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from app.config.telemetry import TelemetryConfig

if TYPE_CHECKING:
    from app.telemetry.tracer import Tracer

log = logging.getLogger(__name__)

# None while tracing is off.
tracer: "Tracer | None" = None


@contextmanager
def open_tracing(config: TelemetryConfig) -> Iterator[None]:
    """Sends the last spans on the way out."""
    global tracer
    if not (exporters := chosen_exporters()):
        yield
        return
    from app.telemetry.tracer import Tracer

    tracer = opened = Tracer(exporters, capture_content=config.capture_content)
    try:
        yield
    finally:
        tracer = None
        opened.close()


def chosen_exporters() -> set[str]:
    if _setting("OTEL_SDK_DISABLED") == "true":
        return set()
    has_endpoint = _setting("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT")
    listed = _setting("OTEL_TRACES_EXPORTER") or ("otlp" if has_endpoint else "none")
    chosen = {name.strip() for name in listed.split(",")} - {"none"}
    if unknown := chosen - {"otlp", "console"}:
        log.warning("OTEL_TRACES_EXPORTER: no spans go to %s; use otlp or console", ", ".join(sorted(unknown)))
    protocol = _setting("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL") or "http/protobuf"
    if "otlp" in chosen and protocol != "http/protobuf":
        log.warning("OTEL_EXPORTER_OTLP_PROTOCOL: no spans go out by %s; use http/protobuf (port 4318)", protocol)
        chosen.remove("otlp")
    return chosen - unknown


def _setting(*names: str) -> str:
    """The first that is set."""
    return next(filter(None, (os.environ.get(name, "").strip().lower() for name in names)), "")
