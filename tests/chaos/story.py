"""What one turn is meant to do, drawn from the seed, and what its client then sent and saw."""

import random
from collections import Counter
from dataclasses import dataclass, field

from tests.support.api import Event
from tests.support.provider import Call, Reply

ENDINGS = {"ai_answer_end": "completed", "turn_cancelled": "cancelled", "error": "failed"}
# Those that may start only once. The second is the runner's.
WRITES = ("write", "far_write")
_SHARES = {"read": 6, "write": 6, "idempotent_write": 2, "far_read": 1, "far_write": 3}


@dataclass(frozen=True)
class Verdict:
    """A decision on one call. `arguments` are those that may run if it approves."""

    approved: bool
    arguments: dict


@dataclass
class Story:
    number: int
    random: random.Random
    ask: str
    requests: list[dict]
    answer: str
    # By the `key` argument, which no two calls share.
    tools: dict[str, str]
    cancel_after: float | None
    # The witness's, for the client to move while a call waits.
    versions: Counter

    turn_ids: set[str] = field(default_factory=set)
    sightings: list[Event] = field(default_factory=list)
    # By key: when each verdict was first sent, and those that got a 200.
    sent: dict[str, list[tuple[float, Verdict]]] = field(default_factory=dict)
    accepted: dict[str, list[Verdict]] = field(default_factory=dict)
    status_after_cancel: str | None = None
    reconnects: int = 0
    repeated_decisions: int = 0
    # Pairs of a kind of violation and its detail.
    complaints: list[tuple[str, str]] = field(default_factory=list)

    @property
    def turn_id(self):
        return min(self.turn_ids, default=None)


def draw(seed, number, provider, witness):
    chance, steps, tools = random.Random(f"{seed} turn {number}"), [], {}

    def words(count):
        return " ".join(f"w{chance.randrange(1000)}" for _ in range(count))

    for step in range(chance.randint(1, 3)):
        calls = []
        for tool in chance.choices(list(_SHARES), _SHARES.values(), k=chance.randint(1, 3)):
            key = f"turn-{number}-step-{step}-call-{len(calls)}"
            tools[key], witness.seconds[key] = tool, chance.choice([0, 0.05, 0.3, 0.8])
            calls.append(Call(tool, {"key": key}))
        steps.append(Reply(words(chance.choice([0, 5])), calls, seconds_per_delta=chance.choice([0, 0.02])))
    answer = words(chance.randint(5, 25))
    script = provider.script(*steps, Reply(answer, seconds_per_delta=chance.choice([0, 0.03])))
    cancel_after = chance.uniform(0, 2.5) if chance.random() < 0.12 else None
    return Story(number, chance, script.ask, script.requests, answer, tools, cancel_after, witness.versions)
