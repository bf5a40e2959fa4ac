"""Remote runners, the orders that go to them, and which runner a call went to. No row is rewritten."""

from alembic import op

revision = "0007"
down_revision = "0006"

STATEMENTS = """
CREATE TABLE runners (
    tenant TEXT NOT NULL,
    name TEXT NOT NULL,
    session UUID NOT NULL,
    digest TEXT NOT NULL,
    offer TEXT NOT NULL,
    seen_at TIMESTAMPTZ NOT NULL,
    has_left BOOLEAN NOT NULL,
    PRIMARY KEY (tenant, name)
);

CREATE TABLE runner_orders (
    id UUID NOT NULL PRIMARY KEY,
    tenant TEXT NOT NULL,
    runner TEXT NOT NULL,
    attempt_id UUID,
    body TEXT NOT NULL,
    status TEXT NOT NULL,
    session UUID,
    reply TEXT,
    late_result TEXT,
    start_by TIMESTAMPTZ NOT NULL,
    expires_at TIMESTAMPTZ NOT NULL
);
CREATE INDEX runner_orders_by_runner ON runner_orders (tenant, runner);

CREATE TABLE runner_file_parts (
    order_id UUID NOT NULL REFERENCES runner_orders (id) ON DELETE CASCADE,
    position INTEGER NOT NULL,
    data BYTEA NOT NULL,
    PRIMARY KEY (order_id, position)
);

ALTER TABLE tool_call_attempts ADD COLUMN runner TEXT;
"""


def upgrade() -> None:
    for statement in STATEMENTS.split(";")[:-1]:
        op.get_bind().exec_driver_sql(statement)
