"""The schema. A test holds it equal to what the migrations build."""

from collections.abc import Iterable
from typing import Any, get_args

from sqlalchemy import (
    ARRAY,
    JSON,
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    Date,
    DateTime,
    Float,
    ForeignKey,
    Identity,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    Uuid,
    text,
)
from sqlalchemy.dialects.postgresql import TSVECTOR

from app.domain.records import OPEN_ATTEMPT, OPEN_TURN, AttemptStatus, TurnStatus

schema = MetaData()

# `json`, not `jsonb`: arguments and messages keep their key order and their numbers as written.
_Json = JSON(none_as_null=True)
_Time = DateTime(timezone=True)


def _required(name: str, *details: Any) -> Column[Any]:
    return Column(name, *details, nullable=False)


def _status_in(statuses: Iterable[str]) -> str:
    return "status IN ({})".format(", ".join(f"'{status}'" for status in statuses))


def _conversation_id(*, primary_key: bool = False) -> Column[Any]:
    owner = ForeignKey("conversations.id", ondelete="CASCADE")
    return Column("conversation_id", Uuid, owner, nullable=False, primary_key=primary_key)


conversations = Table(
    "conversations",
    schema,
    Column("id", Uuid, primary_key=True),
    _required("seq", BigInteger, Identity()),
    _required("tenant", Text),
    _required("requested_by", Text),
    _required("title", Text),
    _required("created_at", _Time),
    Index("conversations_by_tenant", "tenant", "seq"),
    Index("conversations_by_requester", "tenant", "requested_by", "seq"),
)

turns = Table(
    "turns",
    schema,
    Column("id", Uuid, primary_key=True),
    _conversation_id(),
    _required("number", Integer),
    _required("tenant", Text),
    _required("requested_by", Text),
    _required("ask", Text),
    _required("options", _Json),
    _required("metadata", _Json),
    Column("idempotency_key", Text),
    Column("request_digest", Text),
    _required("created_at", _Time),
    _required("status", Text),
    _required("epoch", Integer),
    _required("stamp", BigInteger),
    Column("job", Text),
    _required("last_event_id", Integer),
    _required("message_count", Integer),
    Column("open_step", Integer),
    _required("progress", _Json),
    Column("expires_at", _Time),
    Column("analysis", Text),
    Column("sections", _Json),
    Column("error", _Json),
    Column("finished_at", _Time),
    Column("origin", Text, nullable=False, server_default="request"),
    # No foreign key: a turn outlives its schedule.
    Column("schedule_id", Uuid),
    Column("feedback", _Json),
    CheckConstraint(_status_in(get_args(TurnStatus)), name="turns_status"),
    CheckConstraint(f"({_status_in(OPEN_TURN)}) = (finished_at IS NULL)", name="turns_finished_iff_ended"),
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
    _newest_turns("turns_by_mishap", "tenant", "status", where=_status_in(("failed", "cancelled"))),
)

events = Table(
    "events",
    schema,
    Column("turn_id", Uuid, ForeignKey("turns.id", ondelete="CASCADE"), primary_key=True),
    Column("id", Integer, primary_key=True, autoincrement=False),
    _required("name", Text),
    _required("data", Text),
)

messages = Table(
    "messages",
    schema,
    _conversation_id(primary_key=True),
    Column("position", Integer, primary_key=True, autoincrement=False),
    _required("body", _Json),
    _required("tokens", Integer),
    # ASCII JSON in a text column, so that signed reasoning comes back exactly, NUL and all.
    Column("replay", Text),
    Column("author", _Json),
)

compactions = Table(
    "compactions",
    schema,
    _conversation_id(primary_key=True),
    # The compaction replaces this many messages from the start of the conversation.
    Column("message_count", Integer, primary_key=True, autoincrement=False),
    _required("messages", _Json),
)

# No foreign keys: the journal outlives its conversations.
attempts = Table(
    "tool_call_attempts",
    schema,
    Column("id", Uuid, primary_key=True),
    _required("seq", BigInteger, Identity()),
    _required("tenant", Text),
    _required("turn_id", Uuid),
    _required("conversation_id", Uuid),
    _required("step", Integer),
    _required("tool_call_id", Text),
    Column("provider_call_id", Text),
    _required("tool_name", Text),
    Column("toolset", Text),
    Column("effect", Text),
    Column("fingerprint", Text),
    _required("idempotent", Boolean),
    _required("for_client", Boolean),
    _required("description", Text),
    Column("arguments", _Json),
    Column("proposed_arguments", _Json),
    _required("status", Text),
    Column("reason", Text),
    Column("error_code", Text),
    Column("policy_source", Text),
    Column("result", Text),
    Column("diagnostic", Text),
    Column("late_result", Text),
    Column("settlement", _Json),
    _required("executions", Integer),
    _required("requested_by", Text),
    Column("approved", Boolean),
    Column("decided_by", Text),
    Column("decided_at", _Time),
    Column("feedback", Text),
    _required("created_at", _Time),
    Column("expires_at", _Time),
    Column("started_at", _Time),
    Column("finished_at", _Time),
    Column("duration_ms", Integer),
    Column("trace_id", Text),
    Column("plan", _Json),
    Column("rationale", Text),
    Column("covers", _Json),
    Column("inverse", _Json),
    Column("undoes", Uuid),
    Column("quorums", _Json),
    Column("approvals", _Json),
    Column("edited_by", Text),
    Column("runner", Text),
    Column("credential_owner", Text),
    Column("artifacts", _Json),
    CheckConstraint(_status_in(get_args(AttemptStatus)), name="attempts_status"),
    CheckConstraint(f"({_status_in(OPEN_ATTEMPT)}) = (finished_at IS NULL)", name="attempts_finished_iff_final"),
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
    _required("seq", BigInteger, Identity()),
    _conversation_id(),
    _required("tool_name", Text),
    _required("arguments", _Json),
    # A digest of the tool's definition, the arguments and the plan.
    _required("digest", Text),
    _required("decided_by", Text),
    _required("created_at", _Time),
    # Of the turn in which it was given.
    Column("requested_by", Text),
    Column("by_key", Boolean),
    Index("remembered_by_conversation", "conversation_id"),
)

# When each recent or waiting alert's turn may start.
alert_slots = Table(
    "alert_slots",
    schema,
    Column("tenant", Text, primary_key=True),
    Column("requested_by", Text, primary_key=True),
    Column("episode", Text, primary_key=True),
    _required("due_at", _Time),
    # Of a group's slot, once it has a turn.
    Column("turn_id", Uuid),
)

# The turn of each alert that is investigated with its group.
alert_members = Table(
    "alert_members",
    schema,
    Column("tenant", Text, primary_key=True),
    Column("requested_by", Text, primary_key=True),
    Column("episode", Text, primary_key=True),
    _required("turn_id", Uuid, ForeignKey("turns.id", ondelete="CASCADE", deferrable=True, initially="DEFERRED")),
    _required("is_resolved", Boolean),
    Index("alert_members_by_turn", "turn_id"),
)

# Written by triggers on `turns`, when one is made and when it ends.
turn_words = Table(
    "turn_words",
    schema,
    Column("turn_id", Uuid, ForeignKey("turns.id", ondelete="CASCADE"), primary_key=True),
    _required("conversation_id", Uuid),
    _required("tenant", Text),
    _required("requested_by", Text),
    _required("created_at", _Time),
    # It has ended, after at least one model call, and is no schedule's run.
    _required("is_incident", Boolean),
    Column("alert_id", Text),
    Column("alert_name", Text),
    _required("words", TSVECTOR),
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
unindexed_turns = Table("unindexed_turns", schema, Column("finished_until", _Time, primary_key=True))

schedules = Table(
    "schedules",
    schema,
    Column("id", Uuid, primary_key=True),
    _required("seq", BigInteger, Identity()),
    _required("tenant", Text),
    _required("requested_by", Text),
    _required("credential", Text),
    _required("key_tools", _Json),
    _required("definition", _Json),
    Column("config_digest", Text),
    _required("created_at", _Time),
    _required("saved_at", _Time),
    _required("revision", BigInteger),
    Column("next_due_at", _Time),
    Column("last_due_at", _Time),
    Column("last_turn_id", Uuid),
    Column("verdict", _Json),
    Column("problem", Text),
    Index("schedules_by_tenant", "tenant", "seq"),
    Index("schedules_by_due_time", "next_due_at"),
)

# Each serving process, and what its config lets it do.
processes = Table(
    "processes",
    schema,
    Column("id", Uuid, primary_key=True),
    _required("runs_turns", Boolean),
    _required("abilities", ARRAY(Text)),
    _required("seen_at", _Time),
)

# What each runner offers, as its process `session` last said.
runners = Table(
    "runners",
    schema,
    Column("tenant", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    _required("session", Uuid),
    _required("digest", Text),
    _required("offer", Text),
    _required("seen_at", _Time),
    _required("has_left", Boolean),
)

# A preview, plan or call on its way to a runner, and its reply on the way back. A write's id is its attempt's.
runner_orders = Table(
    "runner_orders",
    schema,
    Column("id", Uuid, primary_key=True),
    _required("tenant", Text),
    _required("runner", Text),
    Column("attempt_id", Uuid),
    _required("body", Text),
    _required("status", Text),
    Column("session", Uuid),
    Column("reply", Text),
    Column("late_result", Text),
    _required("start_by", _Time),
    _required("expires_at", _Time),
    Index("runner_orders_by_runner", "tenant", "runner"),
)

runner_file_parts = Table(
    "runner_file_parts",
    schema,
    Column("order_id", Uuid, ForeignKey("runner_orders.id", ondelete="CASCADE"), primary_key=True),
    Column("position", Integer, primary_key=True, autoincrement=False),
    _required("data", LargeBinary),
)

# In US dollars by UTC day, of the tenants that have a limit.
daily_costs = Table(
    "daily_costs",
    schema,
    Column("tenant", Text, primary_key=True),
    Column("day", Date, primary_key=True),
    _required("cost", Float),
)

stored_toolsets = Table(
    "stored_toolsets",
    schema,
    Column("id", Uuid, primary_key=True),
    _required("seq", BigInteger, Identity()),
    _required("tenant", Text),
    _required("owner", Text),
    _required("name", Text),
    _required("by_key", Boolean),
    _required("shared", Boolean),
    _required("revision", Uuid),
    _required("origin", Text),
    _required("definition", _Json),
    _required("discovered", _Json),
    _required("summary", _Json),
    _required("credentials", LargeBinary),
    _required("updated_at", _Time),
    Index("stored_toolsets_by_owner", "tenant", "owner", "name", unique=True),
    Index("stored_toolsets_shared", "tenant", "name", unique=True, postgresql_where=text("shared")),
)

# A stored MCP server's tokens, client registration and unfinished sign-ins, encrypted.
oauth_records = Table(
    "oauth_records",
    schema,
    Column("toolset_id", Uuid, ForeignKey("stored_toolsets.id", ondelete="CASCADE"), primary_key=True),
    Column("key", Text, primary_key=True),
    _required("sealed", LargeBinary),
    Column("expires_at", _Time),
)

artifacts = Table(
    "artifacts",
    schema,
    Column("id", Uuid, primary_key=True),
    _required("tenant", Text),
    _required("requested_by", Text),
    _required("name", Text),
    _required("media_type", Text),
    _required("size", BigInteger),
    Column("chars", BigInteger),
    # What a model is shown of an image, as a `data:` URL.
    Column("picture", Text),
    # The attempt whose result this is, where that was too long for the journal.
    Column("whole_of", Uuid),
    # Set once an upload is complete.
    _required("is_upload", Boolean),
    _required("created_at", _Time),
    # When it is deleted, unless it has a link by then.
    Column("expires_at", _Time),
    Index("artifacts_by_tenant", "tenant", "size"),
    Index("artifacts_by_expiry", "expires_at", postgresql_where=text("expires_at IS NOT NULL")),
)

artifact_chunks = Table(
    "artifact_chunks",
    schema,
    Column("artifact_id", Uuid, ForeignKey("artifacts.id", ondelete="CASCADE"), primary_key=True),
    Column("position", Integer, primary_key=True, autoincrement=False),
    _required("data", LargeBinary),
    Column("text", LargeBinary),
    Column("chars", BigInteger),
)

# A turn of this person's, in this conversation, has the artifact. A deleted conversation's links wait for the sweep.
artifact_links = Table(
    "artifact_links",
    schema,
    Column("seq", BigInteger, Identity(), primary_key=True),
    _required("artifact_id", Uuid, ForeignKey("artifacts.id", ondelete="CASCADE")),
    Column("conversation_id", Uuid, ForeignKey("conversations.id", ondelete="SET NULL")),
    _required("requested_by", Text),
    Index("links_by_artifact", "artifact_id"),
    Index("links_by_conversation", "conversation_id"),
)
