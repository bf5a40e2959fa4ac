"""Kills, freezes and restarts. Every signal goes to a process that this run started."""

import random
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from tests.support.waiting import eventually

TAKEOVER_SECONDS = 2
GRACE_SECONDS = 5
_EXIT_SECONDS = 45
# Dealt whole before it is shuffled again, so that ten faults hold every kind.
_DECK = ["SIGKILL"] * 3 + ["SIGSTOP"] * 3 + ["SIGTERM"] * 2 + ["Postgres crash", "Postgres restart"]


class Faults:
    """Two may overlap, but never on the same victim."""

    def __init__(self, seed, replicas, postgres):
        self.injected = Counter()
        self.complaints = []
        self._chance = random.Random(f"{seed} faults")
        self._replicas, self._postgres = replicas, postgres
        self._deck, self._under_way = [], {}
        self._threads = ThreadPoolExecutor(2)

    def inject_next(self):
        self._deck = self._deck or self._chance.sample(_DECK, len(_DECK))
        kind = self._deck.pop()
        victim = self._postgres if kind.startswith("Postgres") else self._chance.choice(self._replicas)
        # On both sides of the takeover time.
        seconds = self._chance.uniform(0.2, 2.5) * TAKEOVER_SECONDS
        if victim in self._under_way:
            self._under_way.pop(victim).result()
            time.sleep(TAKEOVER_SECONDS)
        eventually(lambda: sum(not fault.done() for fault in self._under_way.values()) < 2, 300)
        self._under_way[victim] = self._threads.submit(self._inject, kind, victim, seconds)
        self.injected[kind] += 1

    def heal(self):
        self._threads.shutdown()
        for fault in self._under_way.values():
            fault.result()
        for replica in self._replicas:
            self._expect_alive(replica)

    def _inject(self, kind, victim, seconds):
        if victim is self._postgres:
            victim.crash() if kind == "Postgres crash" else victim.stop()
            time.sleep(seconds)
            victim.start()
            return
        self._expect_alive(victim)
        if kind == "SIGSTOP":
            victim.freeze()
            time.sleep(seconds)
            victim.thaw()
            return
        if kind == "SIGTERM":
            self._terminate(victim)
        victim.kill()
        self._revive(victim)

    def _terminate(self, replica):
        try:
            if code := replica.stop(_EXIT_SECONDS):
                self.complaints.append(("replica misbehaved", f"exit code {code} after SIGTERM"))
        except subprocess.TimeoutExpired:
            self.complaints.append(("replica misbehaved", f"still running {_EXIT_SECONDS} s after SIGTERM"))

    def _expect_alive(self, replica):
        if (code := replica.process.poll()) is not None:
            self.complaints.append(("replica misbehaved", f"exited by itself with {code}: {replica.log[-500:]}"))
            self._revive(replica)

    def _revive(self, replica):
        """As a supervisor would: a replica that starts while Postgres is away exits, and is started again."""

        def is_back():
            if replica.process.poll() is not None:
                replica.spawn()
            try:
                return replica.is_ready()
            except AssertionError:
                return False

        eventually(is_back, 180)
