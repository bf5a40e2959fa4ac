"""The keys `limits`, `worker`, `retention` and `database`."""

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from app.config.base import Section
from app.config.policy import Seconds


class TenantLimits(Section):
    """What one tenant may use, on all replicas together."""

    max_running_turns: PositiveInt | None = None
    # In US dollars for a UTC day.
    max_daily_cost: PositiveFloat | None = None
    max_artifact_bytes: NonNegativeInt | None = 5 * 2**30


class LimitsConfig(Section):
    max_steps: PositiveInt = 40
    max_turn_tokens: PositiveInt | None = None
    max_turn_cost: PositiveFloat | None = None
    max_turn_seconds: Seconds | None = None
    max_failed_steps: PositiveInt | None = None
    # OpenAI takes no more than 128.
    max_listed_tools: int = Field(64, ge=8, le=128)
    max_queued_turns: PositiveInt = 10_000
    max_open_streams: PositiveInt = 5_000
    heartbeat_seconds: Seconds = Field(10, ge=0.1)
    min_schedule_seconds: Seconds = 60
    # Of one tenant, made through the API.
    max_schedules: NonNegativeInt = 100
    # How long a schedule runs on after an owner with a token has saved it.
    token_schedule_seconds: Seconds = 7 * 86_400
    per_tenant: TenantLimits = TenantLimits()
    # By name. What an entry leaves out is as in `per_tenant`.
    tenants: dict[str, TenantLimits] = Field({})

    def of_tenant(self, tenant: str) -> TenantLimits:
        if own := self.tenants.get(tenant):
            return self.per_tenant.model_copy(update=own.model_dump(exclude_unset=True))
        return self.per_tenant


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
    # Of an upload that no turn has attached.
    uploads_seconds: Seconds = 86_400


class DatabaseConfig(Section):
    pool_size: int = Field(10, ge=3)
