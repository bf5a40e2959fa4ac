"""Shows a plan: its target, summary, warnings, diff and age."""

import re

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from app.client.terminal.text import plain, time_since
from app.client.types import Plan

NO_PLAN = "No plan. This tool makes none, so nothing shows or checks what the call would change."
CUT_MARK = re.compile(r"^\[\.\.\. [\d,]+ characters omitted \.\.\.\]$", re.MULTILINE)
# Other text is not coloured, or the items of a YAML list would look like removals.
DIFF_HEADER = re.compile(r"^--- .*\n\+\+\+ |^@@ .* @@", re.MULTILINE)
SIGN_STYLES = {"+": "green", "-": "red", "@": "dim"}


def plan_rows(plan: Plan | None) -> dict[str, RenderableType]:
    if plan is None:
        return {"Plan": Text(NO_PLAN, "yellow")}
    lines = plan.summary.split("\n")
    parts: list[RenderableType] = [plain(line, "bold red" if line.startswith("Warning: ") else "") for line in lines]
    if CUT_MARK.search(plan.detail):
        parts.append(Text("Warning: The change is too long to show whole. The marked part is left out.", "bold red"))
    if plan.detail.strip():
        parts.append(_detail(plan.detail.removesuffix("\n")))
    undo = Text("Can be undone.") if plan.undoable else Text("Cannot be undone.", "bold")
    return {
        "Target": plain(plan.target),
        "Plan": Group(*parts),
        "Planned": Text.assemble(f"{time_since(plan.made_at)} ago. ", undo),
    }


def _detail(text: str) -> RenderableType:
    if not DIFF_HEADER.search(text):
        return plain(text)
    # The signs have a column of their own, so that the rest of a wrapped line cannot pass for another line.
    diff = Table.grid()
    diff.add_column(width=1)
    diff.add_column(overflow="fold")
    header_lines = 2 if text.startswith("--- ") else 0
    for number, line in enumerate(text.split("\n")):
        style = "dim" if number < header_lines else SIGN_STYLES.get(line[:1], "")
        shown = plain(line, style)
        diff.add_row(shown[:1], shown[1:], style=style)
    return diff
