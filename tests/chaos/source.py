"""The replicas run a copy of the source, from which one safeguard can be cut to show that the checker notices."""

import shutil
from pathlib import Path

_ROOT = Path(__file__).parents[2]
# The file, the text to find in it, and what takes its place.
CUTS = {
    "fence": [
        ("app/store/commit/commit_statement.py", '"t.epoch = c.held_epoch AND t.stamp = c.held_stamp"', '"true"'),
        ("app/turns/engine/run.py", "notice.epoch > self._state.turn.epoch", "False"),
    ],
    "revision": [("app/store/schedules.py", "AND revision = $2", "AND revision >= $2")],
    "second-plan": [("app/turns/engine/call_routing.py", "await self.plan_again(attempt, call)", "Planned()")],
    "write-ahead": [("app/turns/engine/batch.py", "await self._lease.save()  # Write-ahead", "# Write-ahead")],
}


def copy_source(folder, without=None):
    for package in ("app", "migrations"):
        shutil.copytree(_ROOT / package, folder / package)
    for name, old, new in CUTS[without] if without else ():
        text = (folder / name).read_text()
        assert text.count(old) == 1, f"{name} no longer holds {old} just once; bring CUTS in {__file__} up to date"
        (folder / name).write_text(text.replace(old, new))
    return folder
