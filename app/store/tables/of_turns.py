"""Conversations, their turns, and all that a turn's commits write."""

from typing import get_args

from sqlalchemy import (
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    ForeignKey,
    Identity,
    Index,
    Integer,
    Table,
    Text,
    UniqueConstraint,
    Uuid,
    text,
)

from app.domain.records import OPEN_ATTEMPT, OPEN_TURN, AttemptStatus, TurnStatus
from app.store.tables.columns import Document, Time, conversation_column, required, schema, status_in

conversations = Table(
    "conversations",
    schema,
    Column("id", Uuid, primary_key=True),
    required("seq", BigInteger, Identity()),
    required("tenant", Text),
    required("requested_by", Text),
    required("title", Text),
    required("created_at", Time),
    Index("conversations_by_tenant", "tenant", "seq"),
    Index("conversations_by_requester", "tenant", "requested_by", "seq"),
)

turns = Table(
    "turns",
    schema,
    Column("id", Uuid, primary_key=True),
    conversation_column(),
    required("number", Integer),
    required("tenant", Text),
    required("requested_by", Text),
    required("ask", Text),
    required("options", Document),
    required("metadata", Document),
    Column("idempotency_key", Text),
    Column("request_digest", Text),
    required("created_at", Time),
    required("status", Text),
    required("epoch", Integer),
    required("stamp", BigInteger),
    Column("job", Text),
    required("last_event_id", Integer),
    required("message_count", Integer),
    Column("open_step", Integer),
    required("progress", Document),
    Column("expires_at", Time),
    Column("analysis", Text),
    Column("sections", Document),
    Column("error", Document),
    Column("finished_at", Time),
    Column("origin", Text, nullable=False, server_default="request"),
    # No foreign key: a turn outlives its schedule.
    Column("schedule_id", Uuid),
    Column("feedback", Document),
    CheckConstraint(status_in(get_args(TurnStatus)), name="turns_status"),
    CheckConstraint(f"({status_in(OPEN_TURN)}) = (finished_at IS NULL)", name="turns_finished_iff_ended"),
    CheckConstraint("(status IN ('queued', 'running')) = (job IS NOT NULL)", name="turns_job_iff_active"),
    CheckConstraint("(status = 'paused') = (expires_at IS NOT NULL)", name="turns_expiry_iff_paused"),
    UniqueConstraint("conversation_id", "number", name="turns_in_order"),
    Index("turns_one_open", "conversation_id", unique=True, postgresql_where=text("finished_at IS NULL")),
    Index(
        "turns_by_idempotency_key",
        "tenant",
        "requested_by",
        "idempotency_key",
        unique=True,
        postgresql_where=text("idempotency_key IS NOT NULL"),
    ),
    Index("turns_active", "status", postgresql_where=text("job IS NOT NULL")),
    Index("turns_by_expiry", "expires_at", postgresql_where=text("expires_at IS NOT NULL")),
    Index("turns_by_finish", "finished_at", postgresql_where=text("finished_at IS NOT NULL")),
)


def _newest_turns(name: str, *leading: str, where: str = "") -> Index:
    columns = (turns.c[column] for column in (*leading, "created_at", "id"))
    return Index(name, *columns, postgresql_where=text(where) if where else None)


# No migration builds these: see `LateIndexes`.
LATE_INDEXES = (
    _newest_turns("turns_by_tenant", "tenant"),
    _newest_turns("turns_by_requester", "tenant", "requested_by"),
    _newest_turns("turns_by_schedule", "schedule_id", where="schedule_id IS NOT NULL"),
    _newest_turns("turns_by_mishap", "tenant", "status", where=status_in(("failed", "cancelled"))),
)

events = Table(
    "events",
    schema,
    Column("turn_id", Uuid, ForeignKey("turns.id", ondelete="CASCADE"), primary_key=True),
    Column("id", Integer, primary_key=True, autoincrement=False),
    required("name", Text),
    required("data", Text),
)

messages = Table(
    "messages",
    schema,
    conversation_column(primary_key=True),
    Column("position", Integer, primary_key=True, autoincrement=False),
    required("body", Document),
    required("tokens", Integer),
    # ASCII JSON in a text column, so that signed reasoning comes back exactly, NUL and all.
    Column("replay", Text),
    Column("author", Document),
)

compactions = Table(
    "compactions",
    schema,
    conversation_column(primary_key=True),
    # The compaction replaces this many messages from the start of the conversation.
    Column("message_count", Integer, primary_key=True, autoincrement=False),
    required("messages", Document),
)

# No foreign keys: the journal outlives its conversations.
attempts = Table(
    "tool_call_attempts",
    schema,
    Column("id", Uuid, primary_key=True),
    required("seq", BigInteger, Identity()),
    required("tenant", Text),
    required("turn_id", Uuid),
    required("conversation_id", Uuid),
    required("step", Integer),
    required("tool_call_id", Text),
    Column("provider_call_id", Text),
    required("tool_name", Text),
    Column("toolset", Text),
    Column("effect", Text),
    Column("fingerprint", Text),
    required("idempotent", Boolean),
    required("for_client", Boolean),
    required("description", Text),
    Column("arguments", Document),
    Column("proposed_arguments", Document),
    required("status", Text),
    Column("reason", Text),
    Column("error_code", Text),
    Column("policy_source", Text),
    Column("result", Text),
    Column("diagnostic", Text),
    Column("late_result", Text),
    Column("settlement", Document),
    required("executions", Integer),
    required("requested_by", Text),
    Column("approved", Boolean),
    Column("decided_by", Text),
    Column("decided_at", Time),
    Column("feedback", Text),
    required("created_at", Time),
    Column("expires_at", Time),
    Column("started_at", Time),
    Column("finished_at", Time),
    Column("duration_ms", Integer),
    Column("trace_id", Text),
    Column("plan", Document),
    Column("rationale", Text),
    Column("covers", Document),
    Column("inverse", Document),
    Column("undoes", Uuid),
    Column("quorums", Document),
    Column("approvals", Document),
    Column("edited_by", Text),
    Column("runner", Text),
    Column("credential_owner", Text),
    Column("artifacts", Document),
    CheckConstraint(status_in(get_args(AttemptStatus)), name="attempts_status"),
    CheckConstraint(f"({status_in(OPEN_ATTEMPT)}) = (finished_at IS NULL)", name="attempts_finished_iff_final"),
    CheckConstraint("effect = 'read' OR idempotent OR executions <= 1", name="attempts_write_starts_once"),
    CheckConstraint("approved IS NOT FALSE OR executions = 0", name="attempts_denied_never_starts"),
    Index("attempts_by_turn", "turn_id", "step"),
    Index("attempts_by_conversation", "conversation_id", "seq"),
    Index("attempts_by_tenant", "tenant", "seq"),
    Index("attempts_by_status", "tenant", "status", "seq"),
    Index("attempts_by_tool", "tenant", "tool_name", "seq"),
    Index("attempts_by_requester", "tenant", "requested_by", "seq"),
    Index("attempts_by_decider", "tenant", "decided_by", "seq", postgresql_where=text("decided_by IS NOT NULL")),
    Index("attempts_by_time", "created_at"),
)

remembered_approvals = Table(
    "remembered_approvals",
    schema,
    Column("id", Uuid, primary_key=True),
    required("seq", BigInteger, Identity()),
    conversation_column(),
    required("tool_name", Text),
    required("arguments", Document),
    # A digest of the tool's definition, the arguments and the plan.
    required("digest", Text),
    required("decided_by", Text),
    required("created_at", Time),
    # Of the turn in which it was given.
    Column("requested_by", Text),
    Column("by_key", Boolean),
    Index("remembered_by_conversation", "conversation_id"),
)
