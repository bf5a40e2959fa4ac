"""Makes text from the server safe to print, so that it can neither move the cursor nor style itself."""

import json
import re
import unicodedata
from datetime import UTC, datetime, timedelta

from markdown_it import MarkdownIt
from rich.console import Console
from rich.markdown import Markdown
from rich.text import Text

from app.client.types import Usage

UNUSUAL = re.compile(r"[^\t\n -~]")
# Controls (ESC, C1), formats (bidi, zero width), surrogates and line separators.
INVISIBLE_CATEGORIES = frozenset({"Cc", "Cf", "Cs", "Zl", "Zp"})
# With HTML on, rich would drop a placeholder such as <pod> from the answer.
MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])


def new_console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def visible(text: str) -> str:
    """Spells out characters that a terminal would obey or hide, as `\\u001b`."""
    return UNUSUAL.sub(_spell, text.replace("\r\n", "\n"))


def _spell(match: re.Match[str]) -> str:
    character = match[0]
    if unicodedata.category(character) not in INVISIBLE_CATEGORIES:
        return character
    return json.dumps(character)[1:-1] if character != "\x7f" else "\\u007f"


def plain(text: str, style: str = "") -> Text:
    return Text(visible(text), style)


def one_line(text: str, style: str = "") -> Text:
    return plain(" ".join(text.split()), style)


def markdown(text: str) -> Markdown:
    # Without hyperlinks a link shows its address, so that its label cannot disguise it.
    rendered = Markdown("", hyperlinks=False)
    rendered.parsed = MARKDOWN.parse(text)
    # Cleaned after parsing, which turns an entity such as &#13; into its character.
    tokens = list(rendered.parsed)
    while tokens:
        token = tokens.pop()
        token.content = visible(token.content)
        tokens.extend(token.children or ())
    return rendered


def as_json(value: object, *, indent: int | None = None) -> str:
    """Still valid JSON, since `visible` spells characters as JSON does."""
    return visible(json.dumps(value, ensure_ascii=False, indent=indent))


def duration(milliseconds: float) -> str:
    return f"{milliseconds:.0f} ms" if milliseconds < 1000 else f"{milliseconds / 1000:.1f} s"


def time_left(deadline: datetime) -> str:
    return _span(deadline - datetime.now(UTC))


def time_since(moment: datetime) -> str:
    return _span(datetime.now(UTC) - moment)


def _span(length: timedelta) -> str:
    seconds = max(0, round(length.total_seconds()))
    for size, unit in ((86400, "d"), (3600, "h"), (60, "min")):
        if seconds >= 2 * size:
            return f"{round(seconds / size)} {unit}"
    return f"{seconds} s"


def spending(usage: Usage) -> str:
    cost = "cost unknown" if usage.cost is None else f"${usage.cost:.4f}"
    return f"{usage.prompt_tokens:,} tokens in, {usage.completion_tokens:,} out, {cost}"
