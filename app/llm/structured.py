"""Answers in JSON: asking for a `response_format` in words, and reading the answer."""

from contextlib import suppress

import orjson
from markdown_it import MarkdownIt

from app.domain.json_schemas import compile_schema, faults
from app.domain.json_types import Json


def schema_of(response_format: Json) -> Json:
    if response_format["type"] == "json_schema":
        return dict(response_format["json_schema"]["schema"])
    return {"type": "object"} if response_format["type"] == "json_object" else {}


def format_in_words(response_format: Json) -> str:
    words = "Give your final answer as JSON alone, with no code fence and no other text."
    if response_format["type"] == "json_object":
        return f"{words} It must be one JSON object."
    return f"{words} It must fit this JSON Schema: {orjson.dumps(response_format['json_schema']['schema']).decode()}"


def parse_answer(text: str, response_format: Json) -> str:
    """The answer as bare JSON text. A ValueError tells the model what to mend."""
    if response_format["type"] == "text":
        return text
    validator = compile_schema(schema_of(response_format))
    misfits: list[str] = []
    for candidate in _candidates(text.strip()):
        try:
            found = faults(validator, orjson.loads(candidate))
        except orjson.JSONDecodeError:
            continue
        if not found:
            return candidate.strip()
        misfits = misfits or found
    if misfits:
        raise ValueError(f"the answer does not fit the schema: {'; '.join(misfits)}")
    raise ValueError("the answer is not valid JSON")


def _candidates(text: str) -> list[str]:
    """A model asked in words often fences its JSON, or puts a sentence around it."""
    with suppress(orjson.JSONDecodeError):
        orjson.loads(text)
        return [text]
    fenced = [token.content for token in MarkdownIt("zero").enable("fence").parse(text) if token.type == "fence"]
    return [*reversed(fenced), text[text.find("{") : text.rfind("}") + 1], text[text.find("[") : text.rfind("]") + 1]]
