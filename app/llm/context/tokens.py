"""Token estimates that need no tokenizer, and lean high."""

import string
from collections.abc import Iterable

import orjson

from app.domain.files import IMAGES
from app.domain.json_types import Json
from app.llm.model import Message, Model, Request

# An emoji is four bytes of 0.3 tokens each.
MOST_TOKENS_PER_CHAR = 1.2
# Rounded up, so that this many characters are always more than a token.
MOST_CHARS_PER_TOKEN = 4

# Digits and punctuation merge poorly, so logs and JSON take about twice the tokens of prose.
_DENSE_BYTES = (string.digits + string.punctuation + "\t\r\n").encode()
_MESSAGE_TOKENS = 20
_IMAGE_TOKENS = 1_600
# The words that ask for a response format, and the provider's own preamble about tools.
_REQUEST_TOKENS = 100


def text_tokens(text: str) -> int:
    return _byte_tokens(text.encode("utf-8", "replace"))


def _byte_tokens(data: bytes) -> int:
    dense = len(data) - len(data.translate(None, _DENSE_BYTES))
    return (3 * (len(data) + dense) + 9) // 10


def new_message(body: Json, replay: Json | None = None) -> Message:
    tokens = _MESSAGE_TOKENS + _content_tokens(body.get("content")) + _IMAGE_TOKENS * len(body.get(IMAGES, ()))
    for call in body.get("tool_calls") or ():
        tokens += 2 * _MESSAGE_TOKENS + text_tokens(call["function"]["name"] + call["function"]["arguments"])
    if replay:
        tokens += len(orjson.dumps(replay)) // 3
    return Message(body, tokens, replay)


def _content_tokens(content: str | list[Json] | None) -> int:
    if isinstance(content, list):
        return sum(text_tokens(part["text"]) if "text" in part else _IMAGE_TOKENS for part in content)
    return text_tokens(content or "")


def history_tokens(messages: Iterable[Message]) -> int:
    return sum(message.tokens for message in messages)


def fixed_tokens(request: Request) -> int:
    """All that a request holds beside its history."""
    schemas = schema_tokens([request.tools, request.response_format])
    return _REQUEST_TOKENS + text_tokens(request.system + request.system_ending) + schemas


def schema_tokens(schema: object) -> int:
    # Providers rewrite schemas in a terser form, so their punctuation is not dense.
    return len(orjson.dumps(schema)) // 3


def request_tokens(request: Request) -> int:
    return fixed_tokens(request) + history_tokens(request.messages)


def prompt_room(model: Model) -> int:
    return model.context_window - model.max_output_tokens
