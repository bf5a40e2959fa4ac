"""The keys `limits`, `worker`, `retention` and `database`."""

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from app.config.base import Section
from app.config.policy import Seconds


class LimitsConfig(Section):
    max_steps: PositiveInt = 40
    max_turn_tokens: PositiveInt | None = None
    max_turn_cost: PositiveFloat | None = None
    max_turn_seconds: Seconds | None = None
    max_failed_steps: PositiveInt | None = None
    max_queued_turns: PositiveInt = 10_000
    max_open_streams: PositiveInt = 5_000
    heartbeat_seconds: Seconds = Field(10, ge=0.1)


class WorkerConfig(Section):
    takeover_after_seconds: Seconds = Field(15, ge=1)
    max_takeovers: NonNegativeInt = 3
    max_running_turns: PositiveInt = 1_000
    shutdown_grace_seconds: Seconds = 60


class RetentionConfig(Section):
    """How long finished things are kept. None keeps them for good."""

    events_seconds: Seconds | None = None
    conversations_seconds: Seconds | None = None
    journal_seconds: Seconds | None = None


class DatabaseConfig(Section):
    pool_size: int = Field(10, ge=3)
