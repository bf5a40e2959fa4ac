"""One log line a record, on standard error, that names its turn and quotes none of the turn's content."""

import logging
import os
import re
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from types import MappingProxyType

import orjson

from app.config.telemetry import TelemetryConfig

_subject: ContextVar[Mapping[str, str]] = ContextVar("log_subject", default=MappingProxyType({}))
_hide_more: ContextVar[Callable[[str], str]] = ContextVar("log_hiding", default=str)

# These write requests, replies and what they failed to parse into their messages.
_QUOTING_LIBRARIES = frozenset({"litellm", "mcp", "openai", "httpx", "httpx2", "py"})
# LiteLLM gives these a handler of its own when it is imported.
_SELF_HANDLING_LOGGERS = ("LiteLLM", "LiteLLM Router", "LiteLLM Proxy")
_QUERY_STRING = re.compile(r"\?\S*")
_MOST_CAUSES = 10
_MOST_FRAMES = 30


@contextmanager
def about(**fields: object) -> Iterator[None]:
    """Adds the fields to every record of this task, and of the tasks that it starts."""
    token = _subject.set({**_subject.get(), **{name: str(value) for name, value in fields.items() if value}})
    try:
        yield
    finally:
        _subject.reset(token)


@contextmanager
def hiding(hide: Callable[[str], str]) -> Iterator[None]:
    """Also takes secrets that the config does not hold out of the records of this task, and of those that it starts."""
    token = _hide_more.set(hide)
    try:
        yield
    finally:
        _hide_more.reset(token)


def configure_logs(config: TelemetryConfig, hide: Callable[[str], str]) -> None:
    """`hide` takes the configured secrets out of a text."""
    as_json = config.log_format == "json" or (config.log_format == "auto" and not sys.stderr.isatty())
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(Formatter(hide, as_json=as_json, capture_content=config.capture_content))
    level = logging.getLevelNamesMapping()[config.log_level.upper()]
    # Below a warning, libraries log their traffic.
    logging.basicConfig(handlers=[handler], level=max(level, logging.WARNING), force=True)
    logging.getLogger("app").setLevel(level)
    logging.getLogger("uvicorn.access").setLevel(logging.INFO if config.access_log else logging.WARNING)
    for name in _SELF_HANDLING_LOGGERS:
        logging.getLogger(name).addFilter(_to_root_only)
    logging.captureWarnings(True)
    # Otherwise a record that cannot be formatted is printed raw, with its arguments.
    logging.raiseExceptions = False


def hide_with(hide: Callable[[str], str]) -> None:
    """Replaces the function that `configure_logs` was given."""
    for handler in logging.getLogger().handlers:
        if isinstance(handler.formatter, Formatter):
            handler.formatter.hide = hide


def _to_root_only(record: logging.LogRecord) -> bool:
    logging.getLogger().handle(record)
    return False


class Formatter(logging.Formatter):
    """Writes a record as text or JSON, without secrets and without what a library quotes of its traffic."""

    def __init__(self, hide: Callable[[str], str], *, as_json: bool, capture_content: bool) -> None:
        super().__init__()
        self.hide = hide
        self._as_json = as_json
        self._capture_content = capture_content

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        message, subject = self._safe(self._message(record)), _subject.get()
        error = record.exc_info and record.exc_info[1]
        trace = self._safe(self._traceback(error)) if error else None
        if self._as_json:
            line = {"time": time, "level": record.levelname.lower(), "logger": record.name, "message": message}
            return orjson.dumps({**line, **subject, **({"exception": trace} if trace else {})}).decode()
        turn = f" (turn {subject['turn_id']})" if "turn_id" in subject else ""
        text = f"{time[11:19]} {record.levelname:<7} {message}{turn}" + (f"\n{trace}" if trace else "")
        # Further lines are indented and control codes escaped, so that no text can pass for a record.
        return "\n    ".join(line if line.isprintable() else repr(line)[1:-1] for line in text.split("\n"))

    def _safe(self, text: str) -> str:
        return self.hide(_hide_more.get()(text)).encode(errors="replace").decode()

    def _message(self, record: logging.LogRecord) -> str:
        library = record.name.partition(".")[0].partition(" ")[0].lower()
        if self._capture_content or library == "app":
            return record.getMessage()
        if library in _QUOTING_LIBRARIES:
            return f"A message from {record.module}:{record.lineno} is withheld; telemetry.capture_content shows it"
        if library == "asyncio":
            # The lines that follow show a task with its result or its exception's text.
            return record.getMessage().partition("\n")[0].partition("(")[0]
        if record.name == "uvicorn.access":
            return _QUERY_STRING.sub("", record.getMessage())
        if not record.args or not isinstance(record.args, tuple):
            return record.getMessage()
        args = [_name(arg) if isinstance(arg, BaseException) else arg for arg in record.args]
        return str(record.msg) % tuple(args)

    def _traceback(self, error: BaseException) -> str:
        if self._capture_content:
            return "".join(traceback.format_exception(error)).rstrip()
        parts: list[str] = []
        chain = [error]
        while chain and len(parts) < _MOST_CAUSES:
            cause = chain.pop(0)
            frames = [
                f"  {frame.f_code.co_filename}:{line} in {frame.f_code.co_name}"
                for frame, line in traceback.walk_tb(cause.__traceback__)
            ]
            parts.append("\n".join([_name(cause), *frames[-_MOST_FRAMES:]]))
            chain += cause.exceptions if isinstance(cause, BaseExceptionGroup) else ()
            chain += filter(None, [cause.__cause__ or (None if cause.__suppress_context__ else cause.__context__)])
        return "\ncaused by ".join(parts)


def _name(error: BaseException) -> str:
    """Its type, and any code that it has. Its text may quote an argument, a result or a statement's parameters."""
    kind = type(error)
    name = kind.__qualname__ if kind.__module__ == "builtins" else f"{kind.__module__}.{kind.__qualname__}"
    if isinstance(error, OSError) and isinstance(error.errno, int) and kind.__module__ == "builtins":
        return f"{name}: {os.strerror(error.errno)}"
    codes = [f"{key} {code}" for key in ("sqlstate", "constraint_name") if (code := getattr(error, key, None))]
    return f"{name}: {', '.join(codes)}" if codes else name
