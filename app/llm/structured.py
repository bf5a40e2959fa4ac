"""Answers in JSON: checking a `response_format`, asking for it in words, and reading the answer."""

import re
from contextlib import suppress

import orjson
from markdown_it import MarkdownIt

from app.domain.json_schemas import compile_schema, faults
from app.domain.json_types import Json

_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_MOST_FORMAT_BYTES = 200_000


def check_format(response_format: Json) -> None:
    """Raises ValueError if no answer could be asked for with it. Its schema is tried when the turn starts."""
    kind = response_format.get("type")
    if kind not in ("text", "json_object", "json_schema"):
        raise ValueError("type must be text, json_object or json_schema")
    try:
        size = len(orjson.dumps(response_format))
    except orjson.JSONEncodeError as error:
        raise ValueError(f"cannot be sent as JSON: {error}") from None
    if size > _MOST_FORMAT_BYTES:
        raise ValueError(f"is {size} bytes long; the limit is {_MOST_FORMAT_BYTES}")
    if kind == "json_schema":
        described = response_format.get("json_schema")
        if not isinstance(described, dict) or not isinstance(described.get("schema"), dict):
            raise ValueError("json_schema.schema must be a JSON Schema object")
        if not _NAME.fullmatch(str(described.get("name", "answer"))):
            raise ValueError("json_schema.name must be 1 to 64 letters, digits, underscores or dashes")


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
