"""Artifacts, in chunks."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ForeignKey,
    Identity,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    Uuid,
    text,
)

from app.store.tables.columns import Time, required, schema

artifacts = Table(
    "artifacts",
    schema,
    Column("id", Uuid, primary_key=True),
    required("tenant", Text),
    required("requested_by", Text),
    required("name", Text),
    required("media_type", Text),
    required("size", BigInteger),
    Column("chars", BigInteger),
    # What a model is shown of an image, as a `data:` URL.
    Column("picture", Text),
    # The attempt whose result this is, where that was too long for the journal.
    Column("whole_of", Uuid),
    # Set once an upload is complete.
    required("is_upload", Boolean),
    required("created_at", Time),
    # When it is deleted, unless it has a link by then.
    Column("expires_at", Time),
    Index("artifacts_by_tenant", "tenant", "size"),
    Index("artifacts_by_expiry", "expires_at", postgresql_where=text("expires_at IS NOT NULL")),
)

artifact_chunks = Table(
    "artifact_chunks",
    schema,
    Column("artifact_id", Uuid, ForeignKey("artifacts.id", ondelete="CASCADE"), primary_key=True),
    Column("position", Integer, primary_key=True, autoincrement=False),
    required("data", LargeBinary),
    Column("text", LargeBinary),
    Column("chars", BigInteger),
)

# A turn of this person's, in this conversation, has the artifact. A deleted conversation's links wait for the sweep.
artifact_links = Table(
    "artifact_links",
    schema,
    Column("seq", BigInteger, Identity(), primary_key=True),
    required("artifact_id", Uuid, ForeignKey("artifacts.id", ondelete="CASCADE")),
    Column("conversation_id", Uuid, ForeignKey("conversations.id", ondelete="SET NULL")),
    required("requested_by", Text),
    Index("links_by_artifact", "artifact_id"),
    Index("links_by_conversation", "conversation_id"),
)
