"""Notices a tool call that a model wrote as text, as it does when its server has no parser for its calls.

Such text is never run: it cannot be told for certain from a quotation of a log. It is only kept from being the answer.
"""

import json
import re
from collections.abc import Collection

# Of a longer text, only the two ends are searched.
_CHARS_OF_AN_END = 100_000
_FENCED = re.compile(r"```[\w-]*\s*(.*?)```", re.DOTALL)
_CODE_OR_QUOTE = re.compile(r"```.*?```|`[^`\n]*`|^>.*?$", re.DOTALL | re.MULTILINE)
# How the families of open models begin a call.
_MARKUP = (
    r"<(?:[\w-]{1,20}:)?(?:tool_?calls?|tool_use|function_calls?|tools)>|<function=|<invoke name=|\[TOOL_CALLS\]"
    r"|\[TOOL_REQUEST\]|functools\[|<start_function_call>|<\|channel\|>commentary to="
    r"|<[|\uff5c](?:python_tag|python_start|tool[_\u2581]calls?|DSML|START_ACTION)"
)
_MARKUP_ANYWHERE = re.compile(_MARKUP, re.IGNORECASE)
_MARKUP_OPENS_LINE = re.compile(rf"^[ \t]*(?:{_MARKUP})", re.IGNORECASE | re.MULTILINE)
_JSON_OPENS_LINE = re.compile(r"^[{\[]", re.MULTILINE)
_PYTHON_CALL = re.compile(r"\[?(?:print\()?(?:\w+\.)?([\w-]+)\s*(?:\(.*\)\]?|\{.*\})", re.DOTALL)
_GOES_ON_IN_WORDS = re.compile(r"[)}],? [a-z]+ [a-z]+\b")
_NAME_KEYS = ("name", "tool", "tool_name", "function")
_ARGUMENT_KEYS = {"arguments", "parameters", "args", "input"}
_CALL_KEYS = {*_NAME_KEYS, *_ARGUMENT_KEYS, "type", "id"}


def is_written_call(text: str, tool_names: Collection[str]) -> bool:
    """A call within a sentence, or in code or a quotation beside other text, is quoted and not meant."""
    text = text.strip()
    if len(text) > 2 * _CHARS_OF_AN_END:
        text = text[:_CHARS_OF_AN_END] + text[-_CHARS_OF_AN_END:]
    if text.count("```") == 2 and text.startswith("```") and text.endswith("```"):
        text = _FENCED.sub(r"\1", text).strip()
    if (call := _PYTHON_CALL.fullmatch(text)) and call[1] in tool_names and not _GOES_ON_IN_WORDS.search(text):
        return True
    prose = _CODE_OR_QUOTE.sub("code", text)
    if _MARKUP_OPENS_LINE.search(prose) or (prose.endswith((">", "}", "]")) and _MARKUP_ANYWHERE.search(prose)):
        return True
    start = _JSON_OPENS_LINE.search(prose)
    if not start or not prose.endswith(("}", "]")):
        return False
    try:
        return _is_call(json.JSONDecoder().raw_decode(prose, start.start())[0], tool_names)
    except (ValueError, RecursionError):
        return False


def _is_call(value: object, tool_names: Collection[str]) -> bool:
    if isinstance(value, list):
        return bool(value) and _is_call(value[0], tool_names)
    if not isinstance(value, dict):
        return False
    if isinstance(inner := value.get("tool_calls") or value.get("tool_call") or value.get("function"), dict | list):
        return _is_call(inner, tool_names)
    names_a_tool = any(isinstance(value.get(key), str) and value[key] in tool_names for key in _NAME_KEYS)
    return names_a_tool and value.keys() <= _CALL_KEYS and not _ARGUMENT_KEYS.isdisjoint(value)
