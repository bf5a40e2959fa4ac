"""Takes what Slack delivers, finds the person behind it, and tells them privately if nothing came of it."""

from collections.abc import Callable, Mapping
from urllib.parse import parse_qs

import orjson

from app.config.slack import SlackConfig
from app.domain.errors import FeatureOff, InvalidRequest, Problem, Unauthenticated, Unavailable
from app.domain.json_types import Json
from app.intake.slack import clicks, payloads
from app.intake.slack.payloads import Click, Said
from app.intake.slack.questions import Question
from app.notifications.slack.jobs import private_note
from app.notifications.slack.web_api import load_sdk
from app.store import slack_deliveries, slack_threads
from app.store.database import Database
from app.turns.facade import Turns


class SlackIntake:
    """A delivery is acknowledged once its effect is committed, so Slack repeats an event that a crash cut short."""

    def __init__(self, turns: Turns, database: Database, on_job: Callable[[], None]) -> None:
        self._turns = turns
        self._database = database
        self._on_job = on_job

    async def take_request(self, headers: Mapping[str, str], body: bytes) -> str | None:
        """Gives the challenge, if Slack is only trying the URL."""
        config = self._turns.config.slack
        if not (config and config.signing_secret):
            raise FeatureOff("slack.signing_secret is not configured")
        await load_sdk()
        from app.notifications.slack import sdk

        if not sdk.is_signed(config, headers, body):
            raise Unauthenticated("X-Slack-Signature is wrong, or over five minutes old")
        payload = _payload_of(body)
        if payload.get("type") == "url_verification":
            return str(payload.get("challenge"))
        await self.take(payload)
        return None

    async def take(self, payload: Json) -> None:
        """Raises `Unavailable` for Slack to send it again."""
        config = self._turns.config.slack
        if not (config and (delivery := payloads.read(payload, config))):
            return
        if isinstance(delivery, Said) and not await self._is_for_us(config, delivery):
            return
        if await slack_deliveries.is_known(self._database, delivery.key):
            return
        try:
            note = await self._act(config, delivery)
        except Unavailable:
            raise
        except Problem as problem:
            note = f"Nothing was done. {problem.detail}."
        reply = private_note(delivery.channel, delivery.thread_ts, delivery.user, note) if note else None
        await slack_deliveries.record(self._database, delivery.key, reply)
        if reply:
            self._on_job()

    async def _is_for_us(self, config: SlackConfig, said: Said) -> bool:
        """People also talk to each other in a thread, and that gets no reply."""
        if said.mentions_us or said.is_direct:
            return True
        caller = config.caller(said.user)
        if not (said.thread_ts and caller and caller.has("ask")) or said.is_aside or config.follow_ups == "mentions":
            return False
        return await slack_threads.conversation_at(self._database, said.channel, said.thread_ts) is not None

    async def _act(self, config: SlackConfig, delivery: Said | Click) -> str | None:
        if (caller := config.caller(delivery.user)) is None:
            return (
                f"Inquest does not know you, so nothing was done. Its operator can add {delivery.user} to slack.users."
            )
        if not (delivery.is_direct or config.listens_in(delivery.channel)):
            return "Inquest does not work in this channel, so nothing was done."
        if isinstance(delivery, Click):
            return await clicks.apply(self._turns, caller, delivery)
        return await Question(self._turns, self._database, config, caller, delivery).ask()


def _payload_of(body: bytes) -> Json:
    """An event is JSON, and a click is JSON in a form."""
    try:
        payload = orjson.loads(body if body.lstrip().startswith(b"{") else parse_qs(body.decode())["payload"][0])
    except (ValueError, KeyError):
        payload = None
    if not isinstance(payload, dict):
        raise InvalidRequest("The body is neither an event nor an interaction")
    return payload
