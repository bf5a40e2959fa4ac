"""A write that has a plan and an undo, on the target."""

from dataclasses import dataclass

from tests.support.provider import Call
from tests.support.target import Probe


def levels_toolset(target, **overrides):
    """`set_level` posts to the probe `key`. Its plan is the body of the probe `state`."""
    tool = {
        "name": "set_level",
        "parameters": {"key": {}, "state": {}, "level": {}},
        "http": {"method": "POST", "url": f"{target.url}/set"},
        "plan": {"http": {"url": target.url + "/state?key={{ state }}"}},
        "undo": {"tool": "set_level", "arguments": {"key": "{{ key }}", "state": "{{ state }}", "level": "{{ plan }}"}},
    }
    return {"tools": [{**tool, **overrides}]}


@dataclass
class Level:
    writes: Probe
    state: Probe

    @classmethod
    def on(cls, target, now="debug", **behaviour):
        return cls(target.probe(), target.probe(now, **behaviour))

    def arguments(self, level="info"):
        return {"key": self.writes.key, "state": self.state.key, "level": level}

    def call(self, level="info"):
        return Call("set_level", self.arguments(level))

    @property
    def written(self):
        return [request.arguments["level"] for request in self.writes.requests]
