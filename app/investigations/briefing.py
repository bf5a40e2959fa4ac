"""What the loop is told about investigating: the prompt, the runbooks, and how to read an answer."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from app.config.root import Config
from app.investigations.fetch_runbook_tool import Runbooks
from app.investigations.prompt import system_prompt
from app.investigations.runbook_files import load_runbooks
from app.investigations.sections import read_sections
from app.tools.tool import Toolset
from app.turns.engine.snapshot import SectionReader


@dataclass(frozen=True)
class Briefing:
    """Writes the system prompt and reads an answer's sections. `toolsets` has `fetch_runbook`, if any exist."""

    toolsets: list[Toolset]
    standing_instructions: str
    # Why each runbook that was left out could not be used.
    faults: list[str]
    read_sections: SectionReader = read_sections

    def system_prompt(self, toolsets: Sequence[Toolset], instructions: str | None) -> str:
        return system_prompt(toolsets, self.standing_instructions, instructions)


async def load_briefing(config: Config) -> Briefing:
    library = await asyncio.to_thread(load_runbooks, config.skills)
    toolsets: list[Toolset] = [Runbooks(library.runbooks)] if library.runbooks else []
    return Briefing(toolsets, config.investigations.instructions, library.faults)
