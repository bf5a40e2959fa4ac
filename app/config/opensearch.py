"""The keys of the `opensearch` and `elasticsearch` toolsets."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from app.config.builtin import QueryServerConfig

_INDEX = re.compile(r"""(?!\.\.?$)[^\s\\/?"<>|,#%]{1,255}""")


def _index(pattern: str) -> str:
    if not _INDEX.fullmatch(pattern):
        raise ValueError("give the name of one index, alias or data stream, or a pattern such as logs-*")
    return pattern


class OpenSearchConfig(QueryServerConfig):
    """Which indices hold logs, and which of their fields mean what. The defaults follow the common shippers."""

    needed_when_enabled = ("url", "indices")

    indices: tuple[Annotated[str, AfterValidator(_index)], ...] = ()
    time_field: str = "@timestamp"
    message_fields: tuple[str, ...] = ("message", "log", "msg", "body")
    level_fields: tuple[str, ...] = ("log.level", "level", "severity", "severityText", "severity_text")
    source_fields: tuple[str, ...] = (
        *("service.name", "service", "serviceName", "app", "container.name", "host.name", "host"),
        *("kubernetes.pod.name", "kubernetes.pod_name", "kubernetes.container.name", "kubernetes.container_name"),
    )
    # The server's own limit on a page is 10,000.
    max_lines: int = Field(1000, ge=1, le=10_000)
