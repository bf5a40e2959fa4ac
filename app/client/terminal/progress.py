"""Events as lines. Streaming text stays in a passing status area, since `step_restarted` may void it."""

from rich.console import Console, Group, RenderableType
from rich.spinner import Spinner
from rich.text import Text

from app.client.json_types import Json
from app.client.terminal.text import duration, markdown, one_line, plain
from app.client.types import Event

DRAFT_CHARS = 2000
DRAFT_LINES = 6
NOT_RUN = ("denied", "expired", "cancelled")


class Progress:
    def __init__(self, console: Console) -> None:
        self._console = console
        self._spinner = Spinner("dots", style="cyan")
        self._draft = ""
        self._open_calls: dict[str, str] = {}

    def show(self, event: Event) -> None:
        data = event.data
        match event.name:
            case "ai_message_delta":
                self._draft = (self._draft + (data.get("content") or data.get("reasoning") or ""))[-DRAFT_CHARS:]
            case "step_restarted":
                self._draft = ""
                self._note("The model's reply was not usable, so it is asked again.")
            case "ai_message":
                self._draft = ""
                if data.get("content"):
                    self._console.print()
                    self._console.print(markdown(data["content"]))
            case "start_tool_calling":
                self._draft = ""
                self._open_calls[data["id"]] = data["tool_name"]
            case "tool_decided":
                verdict = "approved" if data["approved"] else "denied"
                self._note(f"{self._open_calls.get(data['tool_call_id'], 'Call')} {verdict} by {data['decided_by']}")
            case "tool_calling_result":
                self._open_calls.pop(data["tool_call_id"], None)
                self._show_result(data)
            case "conversation_history_compacted":
                self._note("Earlier messages were summarised to fit the model's context.")
            case "turn_cancelled":
                self._note(f"Stopped: {data['reason']}")

    def status(self) -> RenderableType:
        """What is going on now."""
        names = self._open_calls.values()
        self._spinner.update(text=one_line(f"Running {', '.join(names)}" if names else "Thinking", "dim"))
        lines = plain(self._draft.strip(), "dim").wrap(self._console, self._console.width)
        return Group(*lines[-DRAFT_LINES:], self._spinner)

    def _show_result(self, data: Json) -> None:
        result = data["result"]
        code = result.get("error_code")
        # As in a dry run, whose result says so.
        never_started = code is None and data["duration_ms"] is None
        if code == "outcome_unknown":
            mark = Text("?", "bold magenta")
        elif code in NOT_RUN or never_started:
            mark = Text("-", "yellow")
        else:
            mark = Text("✗", "red") if result["status"] == "error" else Text("✓", "green")
        took = Text(f"  {duration(data['duration_ms'])}" if data.get("duration_ms") is not None else "", "dim")
        line = Text.assemble(mark, " ", one_line(data["name"], "bold"), "  ", one_line(data["description"] or ""))
        line.truncate(self._console.width - len(took), overflow="ellipsis")
        self._console.print(line + took)
        if code == "outcome_unknown":
            warning = "  Outcome unknown: this may have taken effect, or still do so."
            self._console.print(Text(warning, "bold magenta"))
        elif result["status"] == "error":
            self._note(f"{code}: {result.get('error') or ''}", single=True)
        elif never_started:
            self._note(result["data"] or "", single=True)

    def _note(self, text: str, *, single: bool = False) -> None:
        line = Text("  ") + one_line(text, "dim")
        self._console.print(line, no_wrap=single, overflow="ellipsis" if single else "fold")
