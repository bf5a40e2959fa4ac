import time


def eventually(check, seconds=60):
    """The first true value of `check()`."""
    deadline = time.monotonic() + seconds
    while True:
        if value := check():
            return value
        if time.monotonic() > deadline:
            raise AssertionError(f"{getattr(check, '__qualname__', check)} still gave {value!r} after {seconds} s")
        time.sleep(0.03)
