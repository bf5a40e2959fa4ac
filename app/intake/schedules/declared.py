"""Keeps a row for each of the config's schedules, while replicas' configs may differ."""

from datetime import UTC, datetime

from app.config.schedules import ScheduleConfig
from app.domain.schedules import Schedule
from app.intake.schedules.runs import stored_form
from app.store import schedules
from app.store.database import Database
from app.turns.engine.snapshot import Snapshot


async def declare(database: Database, snapshot: Snapshot) -> list[str]:
    """Gives the digests of this config's schedules.

    A row keeps its definition for as long as any live process has that one, so two configs never fight over it.
    """
    declared = {entry.id: (entry, entry.digest) for entry in snapshot.config.schedules}
    stored = await schedules.digests_of(database, declared) if declared else {}
    for schedule_id, (entry, digest) in declared.items():
        if schedule_id not in stored:
            await schedules.add_unless_present(database, _row(entry, snapshot))
        elif stored[schedule_id] != digest and (old := await schedules.find_undeclared(database, schedule_id)):
            new = _row(entry, snapshot)
            due_at = old.due_under(new.definition, new.saved_at, snapshot.config.limits.min_schedule_seconds)
            await schedules.save(database, new.model_copy(update={"revision": old.revision, "next_due_at": due_at}))
    return [digest for _, digest in declared.values()]


def _row(entry: ScheduleConfig, snapshot: Snapshot) -> Schedule:
    now = datetime.now(UTC)
    return Schedule(
        id=entry.id,
        tenant=entry.tenant,
        requested_by=entry.owner or f"schedule:{entry.name}",
        credential="key" if entry.owner else "config",
        # An owner's key narrows this, as it does for any turn of theirs.
        key_tools=("*",),
        definition=stored_form(entry, snapshot.redactor),
        config_digest=entry.digest,
        created_at=now,
        saved_at=now,
        next_due_at=entry.timing.first_due(now) if entry.enabled else None,
    )
