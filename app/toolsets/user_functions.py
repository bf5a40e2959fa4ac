"""Loads and runs the operator's own Python functions."""

import asyncio
import concurrent.futures
import contextvars
import hashlib
import importlib
import inspect
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from app.config.user_functions import FunctionName
from app.domain.errors import StartupError

AnyFunction = Callable[..., Any]


def load_function(name: FunctionName) -> AnyFunction:
    """Blocks while the module is imported. Raises StartupError."""
    # Last, so that a file beside the config cannot stand in for a library.
    if str(name.folder) not in sys.path:
        sys.path.append(str(name.folder))
    try:
        module = _from_file(name.source) if isinstance(name.source, Path) else importlib.import_module(name.source)
    except (Exception, SystemExit) as error:
        raise StartupError(f"{name.text}: cannot be imported: {type(error).__name__}: {error}") from None
    function = getattr(module, name.name, None)
    if not callable(function):
        raise StartupError(f"{name.text}: there is no function named {name.name}")
    return function  # type: ignore[no-any-return]


def _from_file(path: Path) -> ModuleType:
    """Once for each content of a file: its tools and hooks share its state, until a reload finds an edit."""
    source = path.read_bytes()
    name = f"inquest_config_{path.stem}_{hashlib.sha256(os.fsencode(os.path.abspath(path)) + source).hexdigest()[:12]}"
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        try:
            # Not through the import system, whose cached bytecode misses an edit within the same second.
            exec(compile(source, path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


async def run_function(function: AnyFunction, /, *arguments: object, seconds: float | None = None) -> Any:
    """A function that is not `async` runs in a thread, and goes on to its end if this is cancelled."""
    try:
        async with asyncio.timeout(seconds):
            if inspect.iscoroutinefunction(function):
                return await function(*arguments)
            result = await asyncio.wrap_future(_in_thread(function, arguments))
            return await result if inspect.isawaitable(result) else result
    except SystemExit as error:
        raise RuntimeError("the function called sys.exit") from error


def _in_thread(function: AnyFunction, arguments: tuple[object, ...]) -> concurrent.futures.Future[Any]:
    """Not the loop's executor: functions that hang would fill it, stall DNS lookups and hold up the exit."""
    future: concurrent.futures.Future[Any] = concurrent.futures.Future()

    def work() -> None:
        if not future.set_running_or_notify_cancel():
            return
        try:
            future.set_result(function(*arguments))
        except StopIteration:
            future.set_exception(RuntimeError("the function raised StopIteration"))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()
    return future
