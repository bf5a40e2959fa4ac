"""What a turn has spent, and whether it may go on."""

from app.config.service import LimitsConfig
from app.domain.records import Progress, Turn
from app.llm.model import Usage
from app.store.costs import spent_today
from app.store.database import Database


def spend(progress: Progress, usage: Usage) -> None:
    total = progress.usage
    total.prompt_tokens += usage.prompt_tokens
    total.completion_tokens += usage.completion_tokens
    total.cached_tokens += usage.cached_tokens
    progress.estimated |= usage.estimated
    progress.priced_cost += usage.cost or 0
    progress.unpriced |= usage.cost is None
    # A sum that leaves out an unpriced call would pass for the whole cost.
    total.cost = None if progress.unpriced else progress.priced_cost


def max_steps(turn: Turn, limits: LimitsConfig) -> int:
    """A request may lower the operator's limit, never raise it."""
    return min(turn.options.max_steps or limits.max_steps, limits.max_steps)


def seconds_left(progress: Progress, limits: LimitsConfig) -> float | None:
    return None if limits.max_turn_seconds is None else limits.max_turn_seconds - progress.running_seconds


def overrun(progress: Progress, limits: LimitsConfig) -> str | None:
    spending = (
        ("max_turn_tokens", progress.usage.prompt_tokens + progress.usage.completion_tokens, limits.max_turn_tokens),
        ("max_turn_cost", progress.priced_cost, limits.max_turn_cost),
        ("max_turn_seconds", progress.running_seconds, limits.max_turn_seconds),
        ("max_failed_steps", progress.failed_steps, limits.max_failed_steps),
    )
    for name, spent, limit in spending:
        if limit is not None and spent >= limit:
            return f"The turn reached limits.{name}: {round(spent, 4)} of {limit}"
    return None


async def daily_overrun(database: Database, limits: LimitsConfig, tenant: str) -> str | None:
    limit = limits.of_tenant(tenant).max_daily_cost
    if limit is None or (spent := await spent_today(database, tenant)) < limit:
        return None
    return f"The tenant has reached its max_daily_cost: {round(spent, 4)} of {limit} US dollars since midnight UTC"
