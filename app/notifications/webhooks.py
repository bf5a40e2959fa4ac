"""Tells other systems that a turn waits or has ended. Deliveries are jobs, enqueued in their event's commit."""

import logging
import random
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import aiohttp
import orjson
from pgqueuer import Job
from pgqueuer.domain.errors import RetryRequested
from standardwebhooks import Webhook

from app.config.webhooks import WebhookConfig
from app.domain.json_types import Json
from app.notifications.slack import slack_message
from app.redaction.hygiene import shorten
from app.telemetry import logs, metrics

log = logging.getLogger(__name__)

_TURN_KEYS = ("id", "conversation_id", "status", "tenant", "requested_by", "metadata", "usage", "created_at")
_ASK_CHARS = 2_000
_BACKOFF_FACTOR = 3
_LONGEST_WAIT_SECONDS = 3_600
_GONE = 410


def deliveries(
    webhooks: Sequence[WebhookConfig], event_name: str, event_id: int, data: Json, turn: Json
) -> list[bytes]:
    """A job's payload names its webhook and holds the whole message, so that every attempt sends the same bytes."""
    payloads = []
    for webhook in webhooks:
        wanted = event_name in webhook.events and (webhook.tenants is None or turn["tenant"] in webhook.tenants)
        if wanted and (body := _body(webhook, event_name, event_id, data, turn)):
            job = {"webhook": webhook.name, "turn_id": turn["id"], "event_id": event_id, "body": body}
            payloads.append(orjson.dumps(job))
    return payloads


def _body(webhook: WebhookConfig, event_name: str, event_id: int, data: Json, turn: Json) -> Json | None:
    link = f"{webhook.console_url}/#/turns/{turn['id']}" if webhook.console_url else None
    if link and webhook.format == "slack":
        return slack_message(event_name, data, turn, link)
    summary = {key: turn[key] for key in _TURN_KEYS} | {"ask": shorten(turn["ask"], _ASK_CHARS)}
    details = {**data, "event_id": event_id, "turn": summary, "console_url": link}
    return {"type": event_name, "timestamp": datetime.now(UTC), "data": details}


class _Failure(NamedTuple):
    # Never an exception's text, which may quote the URL.
    cause: str
    is_final: bool = False
    retry_after: int = 0


class Sender:
    def __init__(self, webhooks: Sequence[WebhookConfig], session: aiohttp.ClientSession) -> None:
        self._webhooks = {webhook.name: webhook for webhook in webhooks}
        self._session = session
        for name in self._webhooks:
            # At zero from the start, so that an alert on its increase sees the first one.
            metrics.WEBHOOK_ATTEMPTS.labels(name, "abandoned")

    async def deliver(self, job: Job) -> None:
        """One attempt. Raises `RetryRequested` for the queue to make another."""
        delivery = orjson.loads(job.payload or b"")
        with logs.about(turn_id=delivery["turn_id"]):
            if (webhook := self._webhooks.get(delivery["webhook"])) is None:
                log.warning("Dropped a message for the webhook %s, which is no longer configured", delivery["webhook"])
                return
            message_id = f"msg_{delivery['turn_id']}_{delivery['event_id']}"
            if failure := await self._post(webhook, message_id, orjson.dumps(delivery["body"])):
                _retry_or_give_up(webhook, failure, job.attempts + 1)
            else:
                metrics.WEBHOOK_ATTEMPTS.labels(webhook.name, "delivered").inc()

    async def _post(self, webhook: WebhookConfig, message_id: str, body: bytes) -> _Failure | None:
        try:
            async with self._session.post(
                webhook.url.get_secret_value(),
                data=body,
                headers=_headers(webhook, message_id, body),
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(total=webhook.timeout_seconds),
            ) as response:
                status, asked = response.status, response.headers.get("Retry-After", "")
        except (aiohttp.ClientError, TimeoutError) as error:
            return _Failure(type(error).__name__)
        if 200 <= status < 300:
            return None
        return _Failure(f"status {status}", status == _GONE, int(asked[:9]) if asked.isdecimal() else 0)


def _headers(webhook: WebhookConfig, message_id: str, body: bytes) -> dict[str, str]:
    now = datetime.now(UTC)
    headers = {
        "Content-Type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
    }
    if webhook.secret:
        headers["webhook-signature"] = Webhook(webhook.secret.get_secret_value()).sign(message_id, now, body)
    return headers


def _retry_or_give_up(webhook: WebhookConfig, failure: _Failure, attempts: int) -> None:
    if failure.is_final or attempts >= webhook.max_attempts:
        metrics.WEBHOOK_ATTEMPTS.labels(webhook.name, "abandoned").inc()
        log.error("Gave up on a message for the webhook %s at attempt %d: %s", webhook.name, attempts, failure.cause)
        return
    backoff = webhook.first_retry_seconds * _BACKOFF_FACTOR ** (attempts - 1) * random.uniform(0.8, 1.2)
    wait = min(max(backoff, failure.retry_after), _LONGEST_WAIT_SECONDS)
    metrics.WEBHOOK_ATTEMPTS.labels(webhook.name, "retried").inc()
    log.warning("The webhook %s failed (%s); trying again in %.0f s", webhook.name, failure.cause, wait)
    raise RetryRequested(timedelta(seconds=wait), failure.cause)


@asynccontextmanager
async def open_sender(webhooks: Sequence[WebhookConfig]) -> AsyncIterator[Sender]:
    # A limit for each host and none overall, so that a receiver that hangs holds up no other.
    connector = aiohttp.TCPConnector(limit=0, limit_per_host=20)
    async with aiohttp.ClientSession(
        connector=connector, cookie_jar=aiohttp.DummyCookieJar(), trust_env=True
    ) as session:
        yield Sender(webhooks, session)
