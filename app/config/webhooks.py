"""The key `webhooks`."""

import base64
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, SecretStr, model_validator

from app.config.access import Name
from app.config.addresses import web_url
from app.config.base import Section
from app.config.policy import Seconds

WebhookEvent = Literal["approval_required", "ai_answer_end", "turn_cancelled", "error", "check_changed"]
# Not "all events", so that an upgrade sends no receiver a kind of message that it has never seen.
_DEFAULT_EVENTS: tuple[WebhookEvent, ...] = ("approval_required", "ai_answer_end", "turn_cancelled", "error")

_FEWEST_SECRET_BYTES = 24


def _target(url: SecretStr) -> SecretStr:
    text = url.get_secret_value().strip()
    web_url(text)
    return SecretStr(text)


def _signing_secret(secret: SecretStr) -> SecretStr:
    """Gives the base64 alone, which is the part to keep out of results."""
    encoded = secret.get_secret_value().strip().removeprefix("whsec_")
    try:
        size = len(base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True))
    except ValueError:
        size = 0
    if size < _FEWEST_SECRET_BYTES:
        raise ValueError(f"must be {_FEWEST_SECRET_BYTES} or more bytes in base64, as `openssl rand -base64 32` prints")
    return SecretStr(encoded)


def _console(text: str) -> str:
    url = web_url(text)
    if url.user or url.password or url.query_string or url.fragment:
        raise ValueError("must have no password, query or fragment")
    return str(url).rstrip("/")


class WebhookConfig(Section):
    # Queued deliveries find their webhook by this name, so that no row holds a URL.
    name: Name
    url: Annotated[SecretStr, AfterValidator(_target)]
    format: Literal["standard", "slack"] = "standard"
    secret: Annotated[SecretStr, AfterValidator(_signing_secret)] | None = None
    console_url: Annotated[str, AfterValidator(_console)] | None = None
    events: frozenset[WebhookEvent] = Field(frozenset(_DEFAULT_EVENTS), min_length=1)
    tenants: frozenset[Name] | None = Field(None, min_length=1)
    timeout_seconds: Seconds = 15
    max_attempts: int = Field(10, ge=1, le=100)
    first_retry_seconds: Seconds = 5

    def wants(self, event: str, tenant: str) -> bool:
        return event in self.events and (self.tenants is None or tenant in self.tenants)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.format == "standard" and self.secret is None:
            raise ValueError("needs a secret to sign with, as `openssl rand -base64 32` prints")
        if self.format == "slack" and self.console_url is None:
            raise ValueError("needs a console_url for its messages to link to")
        return self


def _named_apart(webhooks: tuple[WebhookConfig, ...]) -> tuple[WebhookConfig, ...]:
    names = [webhook.name for webhook in webhooks]
    if repeated := next((name for name in names if names.count(name) > 1), None):
        raise ValueError(f"two webhooks are named {repeated}")
    return webhooks


Webhooks = Annotated[tuple[WebhookConfig, ...], AfterValidator(_named_apart)]
