"""The full-text index of turns."""

from sqlalchemy import (
    Boolean,
    Column,
    ForeignKey,
    Index,
    Table,
    Text,
    Uuid,
    text,
)
from sqlalchemy.dialects.postgresql import TSVECTOR

from app.store.tables.columns import Time, required, schema

# Written by triggers on `turns`, when one is made and when it ends.
turn_words = Table(
    "turn_words",
    schema,
    Column("turn_id", Uuid, ForeignKey("turns.id", ondelete="CASCADE"), primary_key=True),
    required("conversation_id", Uuid),
    required("tenant", Text),
    required("requested_by", Text),
    required("created_at", Time),
    # It has ended, after at least one model call, and is no schedule's run.
    required("is_incident", Boolean),
    Column("alert_id", Text),
    Column("alert_name", Text),
    required("words", TSVECTOR),
    # A short pending list, since whichever commit fills it waits while it is merged.
    Index("turn_words_by_word", "words", postgresql_using="gin", postgresql_with={"gin_pending_list_limit": 256}),
    Index("turn_words_by_tenant", "tenant", "created_at"),
    Index("turn_words_by_requester", "tenant", "requested_by", "created_at"),
    Index("turn_words_by_alert", "tenant", "alert_id", "created_at", postgresql_where=text("alert_id IS NOT NULL")),
    Index(
        "turn_words_by_alert_name",
        "tenant",
        "alert_name",
        "created_at",
        postgresql_where=text("alert_name IS NOT NULL"),
    ),
)

# It has one row for as long as turns that ended by then may lack their words.
unindexed_turns = Table("unindexed_turns", schema, Column("finished_until", Time, primary_key=True))
