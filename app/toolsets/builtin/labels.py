"""Lists label names, or one label's values, as Prometheus and Loki both do."""

import re
from collections.abc import Callable, Mapping

from app.domain.json_types import Json
from app.toolsets.builtin.listing import name_listing
from app.toolsets.builtin.operations import Prepared
from app.toolsets.builtin.query_server import LARGE_REPLY_BYTES, Query, QueryServer
from app.toolsets.builtin.series import label_name, metric_name, quoted

_FIT_FOR_A_PATH = re.compile(r"[A-Za-z_][\w.]*", re.ASCII)


def list_labels(
    server: QueryServer, api: str, parameters: Mapping[str, str | None], arguments: Json, when: str = ""
) -> Prepared:
    label = arguments.get("label", "").strip('"')
    shown: Callable[[str], str]
    if not label:
        path, what, shown = "labels", "label names", label_name
    elif label == "__name__":
        path, what, shown = "label/__name__/values", "metric names", metric_name
    else:
        path, what, shown = f"label/{_escaped(label)}/values", f"values of {label_name(label)}", _value
    what = " ".join(filter(None, [what, f"for {arguments['match']}" if "match" in arguments else "", when]))
    return server.get(
        Query(f"{api}/{path}", parameters, LARGE_REPLY_BYTES, "Narrow it with match."),
        lambda reply: name_listing(map(shown, reply.get("data") or []), what, arguments.get("contains", "")),
    )


def _escaped(label: str) -> str:
    """Prometheus's "values" escaping, by which any name can stand in a path."""
    if _FIT_FOR_A_PATH.fullmatch(label):
        return label
    return "U__" + re.sub(r"^\d|[^A-Za-z0-9]", lambda found: "__" if found[0] == "_" else f"_{ord(found[0]):x}_", label)


def _value(value: str) -> str:
    """Bare, unless quotes alone would not turn it into the string that a query needs."""
    return value if quoted(value) == f'"{value.strip()}"' else quoted(value)
