"""The key `schedules`."""

import hashlib
import unicodedata
from collections import Counter
from typing import Annotated
from uuid import UUID, uuid5

from pydantic import AfterValidator

from app.config.access import DEFAULT_TENANT, Name
from app.config.base import Section
from app.domain.schedules import Definition

_NAMESPACE = UUID("6f0b6d0e-53c5-4c0b-9a53-1f6a2f1c7e44")


class ScheduleConfig(Definition, Section):
    tenant: Name = DEFAULT_TENANT
    # The name of the key as which it runs. Without one it runs on the operator's word alone.
    owner: Name | None = None

    @property
    def id(self) -> UUID:
        """The same on every replica, and through every edit but of its name or tenant."""
        return uuid5(_NAMESPACE, unicodedata.normalize("NFC", f"{self.tenant}\n{self.name}"))

    @property
    def digest(self) -> str:
        """Also the ability that a process with this very definition reports."""
        given = self.model_dump_json(exclude_defaults=True)
        return f"schedule {hashlib.sha256(given.encode()).hexdigest()[:32]}"


def _named_apart(schedules: tuple[ScheduleConfig, ...]) -> tuple[ScheduleConfig, ...]:
    counts = Counter(schedule.id for schedule in schedules)
    if repeated := next((schedule for schedule in schedules if counts[schedule.id] > 1), None):
        raise ValueError(f"two schedules are named {repeated.name}")
    return schedules


ScheduleConfigs = Annotated[tuple[ScheduleConfig, ...], AfterValidator(_named_apart)]
