"""Kills, freezes, cuts, reloads and fails over. Every signal goes to a process that this run started."""

import random
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from tests.support.waiting import eventually

TAKEOVER_SECONDS = 2
GRACE_SECONDS = 5
_EXIT_SECONDS = 45
# Dealt whole before it is shuffled again, so that twelve faults hold every kind.
_DECK = [
    *["SIGKILL", "SIGSTOP"] * 2,
    *("SIGTERM", "Network cut", "Config reload", "Postgres crash", "Postgres restart", "Postgres failover"),
    *("Runner SIGKILL", "Runner network cut"),
]
# After a fault has healed, its takeovers may still be to come.
_AFTERMATH_SECONDS = 3 * TAKEOVER_SECONDS


class Faults:
    """Two may overlap, but never on the same victim."""

    def __init__(self, seed, replicas, postgres, runner, cables):
        self.injected = Counter()
        self.complaints = []
        self._chance = random.Random(f"{seed} faults")
        self._replicas, self._postgres = replicas, postgres
        self._runner, self._cables = runner, cables
        self._harmful_spans = []
        self._deck, self._under_way = [], {}
        self._threads = ThreadPoolExecutor(2)

    def inject_next(self):
        self._deck = self._deck or self._chance.sample(_DECK, len(_DECK))
        kind = self._deck.pop()
        victim = {"Postgres": self._postgres, "Runner": self._runner}.get(kind.split()[0])
        victim = victim or self._chance.choice(self._replicas)
        # On both sides of the takeover time.
        seconds = self._chance.uniform(0.2, 2.5) * TAKEOVER_SECONDS
        if victim in self._under_way:
            self._under_way.pop(victim).result()
            time.sleep(TAKEOVER_SECONDS)
        eventually(lambda: sum(not fault.done() for fault in self._under_way.values()) < 2, 300)
        self._under_way[victim] = self._threads.submit(self._inject_and_note, kind, victim, seconds)
        self.injected[kind] += 1

    def heal(self):
        self._threads.shutdown()
        for fault in self._under_way.values():
            fault.result()
        for replica in (*self._replicas, self._runner):
            self._expect_alive(replica)

    def reload(self, replica):
        """Changes the policy and the limits, though not in what the turns depend on."""
        number = len(replica.log)
        rules = [{"action": "deny", "tools": [f"unused_{number}"]}]
        limits = replica.config["limits"] | {"heartbeat_seconds": 10 + number % 5}
        logged = replica.reload(policy={"rules": rules}, limits=limits)
        if "Reloaded the config" not in logged:
            self.complaints.append(("replica misbehaved", f"refused a good config: {logged[-500:]}"))

    def could_explain(self, began, ended):
        """Whether a fault that can cost a write its outcome overlapped these seconds since 1970."""
        return any(start <= ended and began <= end for start, end in self._harmful_spans)

    def _inject_and_note(self, kind, victim, seconds):
        began = time.time()
        self._inject(kind, victim, seconds)
        if kind != "Config reload":
            self._harmful_spans.append((began, time.time() + _AFTERMATH_SECONDS))

    def _inject(self, kind, victim, seconds):
        if kind == "Postgres failover":
            victim.fail_over(seconds)
            return
        if victim is self._postgres:
            victim.crash() if kind == "Postgres crash" else victim.stop()
            time.sleep(seconds)
            victim.start()
            return
        self._expect_alive(victim)
        if kind == "Config reload":
            self.reload(victim)
            return
        if kind.lower().endswith("network cut"):
            self._cables[victim].cut()
            time.sleep(2 * seconds)
            self._cables[victim].mend(reset=self.injected[kind] % 2 == 0)
            return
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
