"""Alertmanager's webhook payload, and the issue that each of its alerts reports."""

import hashlib
import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import cached_property
from itertools import islice
from typing import Annotated, Literal, Self

import orjson
from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ModelWrapValidatorHandler,
    PrivateAttr,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from app.domain.encoding import storable_json
from app.intake.alert_titles import telling_labels
from app.investigations.issues import Issue
from app.investigations.runbook_rules import Facts
from app.redaction.hygiene import shorten

log = logging.getLogger(__name__)

# Nobody is there to be told that an alert is too long for the model, so it is cut instead.
_VALUE_CHARS = 2_000
_DESCRIPTION_CHARS = 8_000
_MOST_PAIRS = 100
_MOST_FAULTS = 20
_TEXTS = ("value_string", "generator_url", "dashboard_url", "panel_url")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

Status = Literal["firing", "resolved"]


def _as_texts(pairs: object) -> object:
    """Senders other than Alertmanager also give numbers, booleans and nulls."""
    if not isinstance(pairs, dict):
        return {} if pairs is None else pairs
    return {key: json.dumps(v) if isinstance(v, bool | list | dict) else v for key, v in pairs.items() if v is not None}


_Pairs = Annotated[dict[str, str], BeforeValidator(_as_texts), AfterValidator(storable_json)]
_Text = Annotated[str | None, AfterValidator(storable_json)]
# Anything but text counts as no key, since a notification that has one must not be refused for it.
_GroupKey = Annotated[_Text, BeforeValidator(lambda key: key if isinstance(key, str) else None)]


class Alert(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    status: Status | None = Field(None, description="By default, the notification's.")
    labels: _Pairs
    annotations: _Pairs = Field(default_factory=dict)
    starts_at: AwareDatetime = Field(alias="startsAt")
    fingerprint: _Text = Field(None, max_length=256, description="By default, a hash of the labels.")
    generator_url: _Text = Field(None, alias="generatorURL")
    values: _Pairs = Field(default_factory=dict, description="From Grafana: what each of the rule's queries gave.")
    value_string: _Text = Field(None, alias="valueString")
    dashboard_url: _Text = Field(None, alias="dashboardURL")
    panel_url: _Text = Field(None, alias="panelURL")

    @cached_property
    def identity(self) -> str:
        return self.fingerprint or hashlib.sha256(orjson.dumps(sorted(self.labels.items()))).hexdigest()[:16]

    @cached_property
    def episode(self) -> str:
        """Identifies one spell of firing, whichever Alertmanager reports it and in whichever time zone."""
        return f"alert:{self.identity}:{(self.starts_at - _EPOCH) // timedelta(microseconds=1)}"

    @property
    def facts(self) -> Facts:
        name = shorten(self.labels.get("alertname") or "An unnamed alert", _VALUE_CHARS)
        return Facts(self.identity, name, "prometheus", bounded(self.labels))

    def issue(self) -> Issue:
        facts, notes = self.facts, dict(self.annotations)
        description = "\n".join(filter(None, (notes.pop(key, "") for key in ("summary", "description", "message"))))
        context = {
            "firing_since": self.starts_at.isoformat(),
            "annotations": bounded(notes),
            "values": bounded(self.values),
            **{key: shorten(getattr(self, key) or "", _VALUE_CHARS) for key in _TEXTS},
        }
        return Issue(
            title=facts.name,
            description=shorten(description, _DESCRIPTION_CHARS),
            source=facts.source,
            subject={"labels": facts.labels},
            context={key: value for key, value in context.items() if value},
            id=self.identity,
            detail=telling_labels(self.labels, self.identity),
        )


# Leaves a malformed alert as it is, since describing the faults of 100,000 would hold the event loop.
_SIFTER = TypeAdapter(list[Annotated[Alert | object, Field(union_mode="left_to_right")]])


def _causes(sifted: Sequence[object]) -> Iterator[str]:
    for at, alert in enumerate(sifted):
        try:
            Alert.model_validate(alert)
        except ValidationError as error:
            fault = error.errors()[-1]
            yield f"{'.'.join(map(str, ('alerts', at, *fault['loc'][:1])))}: {fault['msg']}"


class Notification(BaseModel):
    """Alertmanager's webhook body. Other fields are ignored."""

    status: Status = "firing"
    alerts: list[Alert] = Field(fail_fast=True)
    group_key: _GroupKey = Field(None, alias="groupKey", description="Used with `alerts.group`.")
    truncated_alerts: int | None = Field(None, alias="truncatedAlerts")
    _refused: list[str] = PrivateAttr([])

    @model_validator(mode="wrap")
    @classmethod
    def _without_bad_alerts(cls, data: object, validate: ModelWrapValidatorHandler[Self]) -> Self:
        """A sender does not retry after a 4xx, so refusing the whole would lose the good alerts too."""
        if not isinstance(data, dict) or not isinstance(data.get("alerts"), list):
            return validate(data)
        sifted = _SIFTER.validate_python(data["alerts"])
        good = [alert for alert in sifted if isinstance(alert, Alert)]
        taken = validate(data | {"alerts": good or sifted})
        if left_out := len(sifted) - len(good):
            taken._refused = list(islice(_causes(sifted), _MOST_FAULTS))
            log.warning("%d of a notification's alerts are left out: %s", left_out, taken._refused[0])
        return taken

    @property
    def refused(self) -> list[str]:
        return self._refused

    def episodes(self, status: Status) -> dict[str, Alert]:
        return {alert.episode: alert for alert in self.alerts if (alert.status or self.status) == status}


def bounded(pairs: Mapping[str, str]) -> dict[str, str]:
    kept = {key[:_VALUE_CHARS]: shorten(value, _VALUE_CHARS) for key, value in list(pairs.items())[:_MOST_PAIRS]}
    return kept | ({"...": f"{len(pairs) - _MOST_PAIRS} more"} if len(pairs) > _MOST_PAIRS else {})
