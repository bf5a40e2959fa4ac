"""The child process that drives one Monty interpreter. Its arguments are the limits, in seconds and in bytes.

Monty's bindings build whatever the code prints, passes or raises as Python objects, under the interpreter's lock. Here
that cannot hold the service's event loop, or fill its memory.

It talks to the service in frames of a kind, a size and UTF-8. It gets the code as DONE. It then sends PRINT; READ with
an id, which is answered by any number of TEXT and then DONE or ERROR; TEXT for a file's content, and SAVE with its
name; and at last DONE or ERROR.
"""

import struct
import sys

HEADER = struct.Struct("!cI")
PRINT, READ, TEXT, SAVE, DONE, ERROR = (bytes([kind]) for kind in b"PRTSDE")

_FRAME_CHARS = 65_536
_NAME_CHARS = 1_000
_ERROR_CHARS = 4_000


def _send(kind: bytes, text: str) -> None:
    payload = text.encode(errors="replace")
    sys.stdout.buffer.write(HEADER.pack(kind, len(payload)) + payload)
    sys.stdout.buffer.flush()


def _send_long(kind: bytes, text: str) -> None:
    for start in range(0, len(text), _FRAME_CHARS):
        _send(kind, text[start : start + _FRAME_CHARS])


def _receive() -> tuple[bytes, str]:
    kind, size = HEADER.unpack(sys.stdin.buffer.read(HEADER.size))
    return kind, sys.stdin.buffer.read(size).decode()


def read(id: object) -> str:
    if not isinstance(id, str):
        raise TypeError("read takes an id as a string")
    _send(READ, id[:_NAME_CHARS])
    pieces = []
    while (frame := _receive())[0] == TEXT:
        pieces.append(frame[1])
    if frame[0] == ERROR:
        raise FileNotFoundError(frame[1])
    return "".join(pieces)


def save(name: object, text: object) -> None:
    if not isinstance(name, str) or not isinstance(text, str):
        raise TypeError("save takes a name and a text, both as strings")
    _send_long(TEXT, text)
    _send(SAVE, name[-_NAME_CHARS:])


def _run(code: str, seconds: float, memory_bytes: int) -> str | None:
    # Not at the top, since the service imports this module for its names.
    from pydantic_monty import Monty, MontyCrashedError, MontyRuntimeError, MontySyntaxError, ResourceLimits

    limits = ResourceLimits(max_feed_duration_secs=seconds, max_memory=memory_bytes)
    with Monty(max_processes=1) as pool, pool.checkout(limits=limits, os_policy={"sleep": "zero"}) as session:
        try:
            # No mount and no handler of system calls, so each is refused. The code's last value is of no use.
            session.feed_run(
                f"{code}\n\nNone",
                external_lookup={"read": read, "save": save},
                print_callback=lambda _, text: _send_long(PRINT, text),
            )
        except (MontySyntaxError, MontyRuntimeError) as error:
            return error.display()
        except MontyCrashedError as error:
            return f"The code was stopped for the time or the memory that it took: {error}"
    return None


def main() -> None:
    code = _receive()[1]
    try:
        failure = _run(code, float(sys.argv[1]), int(sys.argv[2]))
    except Exception as error:
        failure = f"{type(error).__name__}: {error}"
    if failure is None:
        _send(DONE, "")
        return
    if len(failure) > _ERROR_CHARS:
        # In the form of any other cut, whose edges redaction knows to check.
        half = _ERROR_CHARS // 2
        failure = f"{failure[:half]}\n[... {len(failure) - _ERROR_CHARS:,} characters omitted ...]\n{failure[-half:]}"
    _send(ERROR, failure)


if __name__ == "__main__":
    main()
