"""What the tables' definitions share."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import (
    JSON,
    Column,
    DateTime,
    ForeignKey,
    MetaData,
    Uuid,
)

schema = MetaData()

# `json`, not `jsonb`: arguments and messages keep their key order and their numbers as written.
Document = JSON(none_as_null=True)
Time = DateTime(timezone=True)


def required(name: str, *details: Any) -> Column[Any]:
    return Column(name, *details, nullable=False)


def status_in(statuses: Iterable[str]) -> str:
    return "status IN ({})".format(", ".join(f"'{status}'" for status in statuses))


def conversation_column(*, primary_key: bool = False) -> Column[Any]:
    owner = ForeignKey("conversations.id", ondelete="CASCADE")
    return Column("conversation_id", Uuid, owner, nullable=False, primary_key=primary_key)
