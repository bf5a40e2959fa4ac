"""Alertmanager's webhook payload, and the issue that each of its alerts reports."""

import hashlib
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Annotated, Literal

import orjson
from pydantic import AfterValidator, AwareDatetime, BaseModel, BeforeValidator, ConfigDict, Field

from app.domain.encoding import storable_json
from app.investigations.issues import Issue
from app.redaction.hygiene import shorten

# Nobody is there to be told that an alert is too long for the model, so it is cut instead.
_VALUE_CHARS = 2_000
_DESCRIPTION_CHARS = 8_000
_MOST_PAIRS = 100
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

Status = Literal["firing", "resolved"]
_Pairs = Annotated[
    dict[str, str], BeforeValidator(lambda pairs: {} if pairs is None else pairs), AfterValidator(storable_json)
]
_Text = Annotated[str | None, AfterValidator(storable_json)]


class Alert(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    status: Status | None = Field(None, description="By default, the notification's.")
    labels: _Pairs
    annotations: _Pairs = {}
    starts_at: AwareDatetime = Field(alias="startsAt")
    fingerprint: _Text = Field(None, max_length=256, description="By default, a hash of the labels.")
    generator_url: _Text = Field(None, alias="generatorURL")

    @cached_property
    def identity(self) -> str:
        return self.fingerprint or hashlib.sha256(orjson.dumps(sorted(self.labels.items()))).hexdigest()[:16]

    @cached_property
    def episode(self) -> str:
        """Identifies one spell of firing, whichever Alertmanager reports it and in whichever time zone."""
        return f"alert:{self.identity}:{(self.starts_at - _EPOCH) // timedelta(microseconds=1)}"

    def issue(self) -> Issue:
        notes = dict(self.annotations)
        description = "\n".join(filter(None, (notes.pop(key, "") for key in ("summary", "description", "message"))))
        context = {
            "firing_since": self.starts_at.isoformat(),
            "annotations": _bounded(notes),
            "generator_url": shorten(self.generator_url or "", _VALUE_CHARS),
        }
        return Issue(
            title=shorten(self.labels.get("alertname") or "An unnamed alert", _VALUE_CHARS),
            description=shorten(description, _DESCRIPTION_CHARS),
            source="prometheus",
            subject={"labels": _bounded(self.labels)},
            context={key: value for key, value in context.items() if value},
            id=self.identity,
        )


class Notification(BaseModel):
    """Alertmanager's webhook body. Other fields are ignored."""

    status: Status = "firing"
    alerts: list[Alert]
    truncated_alerts: int | None = Field(None, alias="truncatedAlerts")

    def episodes(self, status: Status) -> dict[str, Alert]:
        return {alert.episode: alert for alert in self.alerts if (alert.status or self.status) == status}


def _bounded(pairs: Mapping[str, str]) -> dict[str, str]:
    kept = {key[:_VALUE_CHARS]: shorten(value, _VALUE_CHARS) for key, value in list(pairs.items())[:_MOST_PAIRS]}
    return kept | ({"...": f"{len(pairs) - _MOST_PAIRS} more"} if len(pairs) > _MOST_PAIRS else {})
