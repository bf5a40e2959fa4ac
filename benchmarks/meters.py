"""CPU and memory of a process and all below it."""

import threading
from contextlib import suppress

import psutil

MEGABYTE = 1 << 20


def _family(root):
    return [root, *root.children(recursive=True)]


def cpu_seconds(root):
    """User and system time. A process that has exited, such as a Postgres backend, counts through its parent."""
    while True:
        with suppress(psutil.NoSuchProcess):
            family = _family(root)
            total = sum(sum(process.cpu_times()[:4]) for process in family)
            # One that was reaped meanwhile would be counted twice or not at all.
            if family == _family(root):
                return total
        if not root.is_running():
            raise RuntimeError(f"Process {root.pid} has exited")


def resident_megabytes(root):
    total = 0
    for process in _family(root):
        with suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total / MEGABYTE


class Peak:
    """The highest `value` that `measure` gives during a `with` block."""

    def __init__(self, measure, every_seconds):
        self.value = measure()
        self._measure, self._every_seconds = measure, every_seconds
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._sample)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._done.set()
        self._thread.join()
        self.value = max(self.value, self._measure())

    def _sample(self):
        while not self._done.wait(self._every_seconds):
            self.value = max(self.value, self._measure())
