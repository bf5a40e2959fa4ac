import os
import re

from app.toolsets.extensions import Call, Outcome, Refuse


def refuse_writes_in_a_freeze(call: Call) -> Refuse | None:
    if call.effect == "write" and os.path.exists(os.environ.get("FREEZE_FILE", "/etc/change-freeze")):
        return Refuse("A change freeze is on. Describe the fix instead.")
    return None


def mask_addresses(call: Call, outcome: Outcome) -> str:
    return re.sub(r"[\w.+-]{1,64}@[\w-]+(\.[\w-]+)+", "[address]", outcome.text)
