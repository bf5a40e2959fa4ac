"""Prints what a JMESPath expression selects from the JSON on standard input. It imports nothing of the app."""

import json
import resource
import sys
from contextlib import suppress

import jmespath
from jmespath.exceptions import JMESPathTypeError

_MOST_BYTES = 512 * 1024 * 1024


def _selected(expression: str) -> str:
    """No error quotes the reply, of which the filter may be meant to hide a part."""
    try:
        reply = json.loads(sys.stdin.buffer.read())
    except ValueError:
        sys.exit("it is not JSON")
    try:
        value = jmespath.search(expression, reply)
    except JMESPathTypeError as error:
        sys.exit(f"{error.function_name}() takes {' or '.join(error.expected_types)}, and got {error.actual_type}")
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _main(expression: str) -> None:
    with suppress(ValueError):  # macOS has no such limit
        resource.setrlimit(resource.RLIMIT_AS, (_MOST_BYTES, _MOST_BYTES))
    try:
        sys.stdout.buffer.write(_selected(expression).encode(errors="replace"))
    except Exception as error:
        sys.exit(f"the filter raised {type(error).__name__}")


if __name__ == "__main__":
    _main(sys.argv[1])
