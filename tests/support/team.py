"""Several people with keys, and a service whose `set_level` has a plan and needs two of them for the level `off`."""

from tests.support.levels import levels_toolset

GROUPS = {"ana": ["dba"], "bo": ["dba"], "cy": []}
DIFF = "--- web (now)\n+++ web (after)\n@@ -1,2 +1,2 @@\n name: <b>web</b>\n-level: debug\n+level: info"


def key_of(name):
    return f"key-of-{name}-0123456789abcdef"


def team_config(target):
    keys = [
        {"name": name, "key": key_of(name), "roles": ["ask", "approve"], "groups": own} for name, own in GROUPS.items()
    ]
    rule = {"action": "ask", "arguments": {"level": "^off"}, "approvers": {"count": 2, "groups": ["dba"]}}
    return {
        "toolsets": {"target": target.toolset(), "levels": levels_toolset(target)},
        "auth": {"keys": keys},
        "policy": {"rules": [rule]},
    }
