"""The key `telemetry`."""

from typing import Literal

from app.config.base import Section


class TelemetryConfig(Section):
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    # `auto` is text on a terminal and JSON elsewhere.
    log_format: Literal["auto", "json", "text"] = "auto"
    access_log: bool = False
    # Lets spans hold arguments and results, and logs hold exception texts and query strings.
    capture_content: bool = False
