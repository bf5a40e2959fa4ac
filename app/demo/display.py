"""What the demo itself says, around the investigation."""

from collections.abc import Sequence

from rich import box
from rich.console import Group, RenderableType
from rich.panel import Panel
from rich.rule import Rule
from rich.table import Table
from rich.text import Text

from app.client import Attempt
from app.client.terminal.text import as_json, duration, one_line
from app.demo.scripted_model import HEALTHY_ERROR_PERCENT
from app.demo.shop import Deployment

_BAR_CELLS = 20
_STATUS_STYLES = {"succeeded": "green", "denied": "yellow"}


def welcome(*, scripted: bool) -> RenderableType:
    text = Text("A sample shop is about to ship a bad release. Inquest will find the cause, and ask before it acts.")
    if scripted:
        text.append("\n\nThis run uses a scripted model, not an LLM.", "bold yellow")
        text.append(
            " It follows a fixed procedure over the tools' real output. The shop, the service and the database are"
            " real. For a real model, set INQUEST_MODEL or a provider's key, or pass --config."
        )
    return Panel(text, title=Text("Inquest demo", "bold"), title_align="left", border_style="cyan", padding=(1, 2))


def heading(title: str) -> RenderableType:
    return Group(Text(), Rule(Text(title, "bold"), align="left", style="cyan"))


def is_healthy(deployment: Deployment) -> bool:
    return deployment.error_percent < HEALTHY_ERROR_PERCENT


def health(deployment: Deployment) -> Text:
    """The share of checkouts that fail, as a bar."""
    percent = deployment.error_percent
    failing = round(_BAR_CELLS * percent / 100)
    return Text.assemble(
        (f"  {deployment.at}", "dim"),
        f"  {deployment.release.version}  ",
        ("█" * failing, "red"),
        ("░" * (_BAR_CELLS - failing), "green"),
        (f"  {percent}% of checkouts fail", "green" if is_healthy(deployment) else "bold red"),
    )


def journal(attempts: Sequence[Attempt]) -> RenderableType:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0), header_style="dim")
    for column in ("Tool", "Arguments", "Effect", "Status", "Runs", "Decided by", "Took"):
        table.add_column(column, overflow="fold", no_wrap=column != "Arguments")
    for attempt in attempts:
        table.add_row(
            one_line(attempt.tool_name, "bold" if attempt.effect == "write" else ""),
            Text(as_json(attempt.arguments) if attempt.arguments else ""),
            one_line(attempt.effect or ""),
            one_line(attempt.status, _STATUS_STYLES.get(attempt.status, "red")),
            str(attempt.executions),
            one_line(attempt.decided_by or ""),
            "" if attempt.duration_ms is None else duration(attempt.duration_ms),
        )
    return table
