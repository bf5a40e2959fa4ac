"""Calls Slack's Web API. Only a process that does so pays for the import of the SDK."""

from app.config.slack import SlackConfig
from app.domain.json_types import Json
from app.slow_imports import load_module
from app.telemetry import metrics


class SlackFailure(Exception):
    """A call that Slack refused or did not answer. Its text is Slack's code for that."""

    def __init__(self, code: str, *, is_in_doubt: bool = False, retry_after: int = 0) -> None:
        super().__init__(code)
        self.code = code
        # It may have taken effect.
        self.is_in_doubt = is_in_doubt
        self.retry_after = retry_after


async def load_sdk() -> None:
    """After this, importing `sdk` does not hold the event loop."""
    await load_module("app.notifications.slack.sdk")


async def call(config: SlackConfig, method: str, *, seconds: int = 10, **arguments: object) -> Json:
    await load_sdk()
    from app.notifications.slack import sdk

    try:
        reply = await sdk.call(config, method, {k: v for k, v in arguments.items() if v is not None}, seconds)
    except SlackFailure as failure:
        metrics.SLACK_CALLS.labels("rate_limited" if failure.retry_after else "failed").inc()
        raise
    metrics.SLACK_CALLS.labels("ok").inc()
    return reply
