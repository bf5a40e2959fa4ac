"""How the config's toolsets and those of further sources make one catalogue."""

from app.tools.catalogue import Toolsets
from app.tools.tool import Tool


class Listed:
    def __init__(self, name, *tools):
        self.name = name
        self._tools = [Tool(tool, name, "", {"type": "object"}) for tool in tools]

    def tools(self):
        return self._tools


class Source:
    def __init__(self, **by_caller):
        self.by_caller = by_caller

    async def toolsets_for(self, tenant, caller):
        return self.by_caller.get(caller, [])


def owners(catalogue):
    return {name: [entry.tool.toolset for entry in entries] for name, entries in catalogue.current().items()}


async def test_a_name_stays_with_the_config_and_then_with_the_first_source():
    first, second = Source(ann=[Listed("first", "a", "b")]), Source(ann=[Listed("second", "a", "b", "c")])
    toolsets = Toolsets([Listed("config", "a")], [first, second])

    assert owners(await toolsets.for_turn("t", "ann")) == {"a": ["config"], "b": ["first"], "c": ["second"]}
    assert owners(await toolsets.for_turn("t", "bob")) == {"a": ["config"]}


async def test_a_refresh_changes_the_entries_only_if_a_source_has_changed():
    source = Source(ann=[Listed("own", "b")])
    catalogue = await Toolsets([Listed("config", "a")], [source]).for_turn("t", "ann")
    before = catalogue.current()

    await catalogue.refresh()
    assert catalogue.current() is before

    source.by_caller["ann"] = [Listed("own", "b")]
    await catalogue.refresh()
    assert catalogue.current()["a"][0] is before["a"][0]
    assert catalogue.current()["b"][0] is not before["b"][0]

    source.by_caller.clear()
    await catalogue.refresh()
    assert owners(catalogue) == {"a": ["config"]}
