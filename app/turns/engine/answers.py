"""Reads a model's answer in the form that the turn asked for. A long one is read in a helper process."""

import logging
from dataclasses import dataclass

from app.domain.json_schemas import CHECK_SECONDS, quickly_checked_chars
from app.domain.json_types import Json
from app.domain.records import Turn
from app.helper_processes import TooCostly, run_apart
from app.llm.structured import parse_answer, schema_of
from app.turns.engine.snapshot import Briefing

log = logging.getLogger(__name__)

# Markdown takes up to 12 microseconds a character to parse.
_SHORT_CHARS = 8_000
_SECTIONS_SECONDS = 5


@dataclass(frozen=True)
class Answer:
    # As the model wrote it.
    content: str
    # As the client gets it: bare JSON, if a format was asked for.
    analysis: str
    sections: dict[str, str | None] | None = None
    # Why it does not fit the format.
    fault: str | None = None


async def read_answer(briefing: Briefing, turn: Turn, content: str) -> Answer:
    analysis, options = content, turn.options
    if options.response_format and content:
        try:
            analysis = await _in_format(turn.tenant, content, options.response_format)
        except ValueError as fault:
            return Answer(content, content, fault=str(fault))
    if not options.sections or turn.progress.post_processing:
        return Answer(content, analysis, turn.sections)
    if len(analysis) <= _SHORT_CHARS:
        return Answer(content, analysis, briefing.read_sections(analysis, options.sections))
    try:
        sections = await run_apart(turn.tenant, _SECTIONS_SECONDS, briefing.read_sections, analysis, options.sections)
    except TooCostly as error:
        log.warning("The answer is not split into sections, as %s", error)
        sections = None
    return Answer(content, analysis, sections)


async def _in_format(tenant: str, content: str, response_format: Json) -> str:
    if len(content) <= min(_SHORT_CHARS, quickly_checked_chars(schema_of(response_format))):
        return parse_answer(content, response_format)
    try:
        return await run_apart(tenant, CHECK_SECONDS, parse_answer, content, response_format)
    except TooCostly as error:
        raise ValueError(f"the answer cannot be checked, as {error}") from None
