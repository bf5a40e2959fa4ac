"""A second tenant, who sends the costliest inputs all the while."""

import itertools
import threading
from contextlib import contextmanager, suppress

import httpx

from tests.support.api import Api
from tests.support.heavy_inputs import HeavyInputs

KEY = {"name": "noisy", "key": "noisy-key-" * 4, "roles": ["admin"], "tenant": "noisy"}
# Each kind once in quick succession, and then seldom enough to leave two cores some room for the turns.
_SECONDS_BETWEEN, _SECONDS_BETWEEN_LATER = 1, 5


class _Forgetful:
    """A provider whose scripts can be emptied, as they and their requests are large."""

    def __init__(self, provider):
        self._provider, self._scripts = provider, []

    def script(self, *steps, **options):
        self._scripts.append(self._provider.script(*steps, **options))
        return self._scripts[-1]

    def forget(self):
        for script in self._scripts:
            script.steps, script.respond = [], None
            script.requests.clear()
        self._scripts.clear()
        self._provider.unscripted.requests.clear()


class Noise:
    def __init__(self, replicas, provider, target):
        self.sent = 0
        self._replicas, self._provider, self._target = replicas, _Forgetful(provider), target
        self._enough = threading.Event()

    @contextmanager
    def going_on(self):
        thread = threading.Thread(target=self._send)
        thread.start()
        try:
            yield
        finally:
            self._enough.set()
            thread.join()

    def _send(self):
        for name, replica in zip(itertools.cycle(HeavyInputs.names()), itertools.cycle(self._replicas)):
            if self._enough.wait(_SECONDS_BETWEEN if self.sent < len(HeavyInputs.names()) else _SECONDS_BETWEEN_LATER):
                return
            # What it gets back while faults rage is its own concern.
            with Api(replica.url, KEY["key"], seconds=20) as api, suppress(httpx.HTTPError, AssertionError):
                getattr(HeavyInputs(api, self._provider, self._target), name)()
            self._provider.forget()
            self.sent += 1
