"""The note that tells an alert's investigation of the earlier ones."""

from app.config.builtin import IncidentsConfig
from app.domain.callers import Caller
from app.store import incidents
from app.store.database import Database
from app.tools.admission import Admission, Checked
from app.tools.policy import ToolLists
from app.toolsets.builtin.incidents import MOST_QUERY_CHARS, SEARCH_INCIDENTS
from app.toolsets.builtin.incidents.wording import DATA, account
from app.turns.engine.snapshot import Snapshot

_CHARS_EACH = 1_200


async def earlier_note(
    snapshot: Snapshot, database: Database, caller: Caller, fingerprint: str, name: str | None
) -> str | None:
    if not (most := await _how_many(snapshot, caller, name or fingerprint)):
        return None
    is_same = await incidents.of_alert(database, caller.scope, fingerprint, name, most)
    found = await incidents.read(database, caller.scope, [*is_same]) if is_same else []
    lines = [
        account(each, _CHARS_EACH, of="this alert" if is_same[each.turn.id] else "another alert of this name")
        for each in found
    ]
    opening = f"The latest earlier investigations follow. This time the cause may be another. {DATA}"
    return "\n".join([opening, *lines]) if lines else None


async def _how_many(snapshot: Snapshot, caller: Caller, query: str) -> int:
    """0 unless the turn could search for the same without asking anyone, so the note widens nothing."""
    config, alerts = snapshot.config, snapshot.config.alerts
    entries = snapshot.toolsets.configured.current()
    settings = config.toolsets.get(entries[SEARCH_INCIDENTS][0].tool.toolset) if SEARCH_INCIDENTS in entries else None
    if not isinstance(settings, IncidentsConfig):
        return 0
    lists = ToolLists([caller.tools], alerts.allowed_tools, alerts.disallowed_tools)
    admission = Admission(entries, config.policy.rules, lists, mode=alerts.approval_mode, tenant=caller.tenant)
    call = await admission.check(SEARCH_INCIDENTS, {"query": query[:MOST_QUERY_CHARS]})
    return settings.earlier_alerts if isinstance(call, Checked) and admission.verdict(call).action == "run" else 0
