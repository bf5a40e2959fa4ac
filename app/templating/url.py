"""Puts values into a URL so that no argument can change the host or leave its path segment."""

import re
from collections.abc import Mapping
from functools import lru_cache
from urllib.parse import quote, unquote

from yarl import URL

from app.templating.syntax import CONFIGURED, SLOT
from app.templating.template import Rendered, Template, UnusableValue, Value, fill

_PARTS = re.compile(r"(?P<origin>https?://[^/?#]+)(?P<path>[^?#]*)(?P<query>[^#]*)", re.IGNORECASE)
_STRAY_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")
_BEFORE_CREDENTIALS = re.compile(r"://[^/?#@]*$")
_AFTER_CREDENTIALS = re.compile(r"[^/?#]*@")
_ARGUMENT_IN_HOST = "an argument could change the host; put a `/` or `?` between the host and the first argument"


def check_url_template(template: Template, env: Mapping[str, str]) -> None:
    """Raises ValueError."""
    for skeleton in map(str.strip, template.skeletons(env)):
        if skeleton.startswith(SLOT):
            raise ValueError(_ARGUMENT_IN_HOST)
        if not skeleton.startswith(CONFIGURED):
            _split(skeleton.replace(CONFIGURED, "1"))


def build_url(rendered: Rendered) -> URL:
    """Raises UnusableValue for an argument's fault and ValueError for the template's."""
    skeleton, arguments = _with_operator_values(rendered)
    origin, path, query = _split(skeleton)
    texts = [quote(value.text or "", safe="") for value in arguments]
    used = 0
    for segment in path.split("/") if SLOT in path else ():
        count = segment.count(SLOT)
        if count and unquote(fill(segment, texts[used : used + count])) in ("", ".", ".."):
            raise UnusableValue(f"{arguments[used].label} is part of a URL's path, so it cannot be empty, `.` or `..`")
        used += count
    return URL(origin + fill(path + query, texts[: used + query.count(SLOT)]), encoded=True)


def _with_operator_values(rendered: Rendered) -> tuple[str, list[Value]]:
    """A configured value may be a whole base URL, so it is encoded only in the query and in `user:password@`."""
    text, *literals = rendered.skeleton.split(SLOT)
    arguments = []
    for index, value in enumerate(rendered.values):
        if value.sources:
            arguments.append(value)
            text += SLOT
        elif "?" in text or (_BEFORE_CREDENTIALS.search(text) and _AFTER_CREDENTIALS.match("".join(literals[index:]))):
            text += quote(value.text or "", safe="")
        else:
            own = (value.text or "").strip()
            text += own.rstrip("/") if literals[index].startswith("/") else own
        text += literals[index]
    return text.strip(), arguments


@lru_cache(maxsize=1024)
def _split(skeleton: str) -> tuple[str, str, str]:
    """The origin, path and query, with the author's own text encoded."""
    parts = _PARTS.match(skeleton)
    if not parts:
        raise ValueError("it must start with http:// or https:// and a host")
    if SLOT in parts["origin"]:
        raise ValueError(_ARGUMENT_IN_HOST)
    try:
        origin = URL(parts["origin"])
    except ValueError:
        raise ValueError("its host or port is not valid") from None
    if not origin.host:
        raise ValueError("it has no host")
    return str(origin), _encoded(parts["path"]), _encoded(parts["query"])


def _encoded(text: str) -> str:
    return quote(_STRAY_PERCENT.sub("%25", text), safe=SLOT + "/?%!$&'()*+,;=:@")
