"""Plans, approvers and undo on the journal. Every column is nullable, so no row is rewritten."""

from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.execute(
        """
        ALTER TABLE tool_call_attempts
            ADD COLUMN plan JSON,
            ADD COLUMN rationale TEXT,
            ADD COLUMN covers JSON,
            ADD COLUMN inverse JSON,
            ADD COLUMN undoes UUID,
            ADD COLUMN quorums JSON,
            ADD COLUMN approvals JSON,
            ADD COLUMN edited_by TEXT
        """
    )
