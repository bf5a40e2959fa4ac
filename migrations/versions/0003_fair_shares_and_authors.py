"""Lanes in the queue, the list of live processes, daily costs, and who is behind messages and approvals.

No row is rewritten. The one table that gains indexes is the queue, which is short.
"""

from alembic import op

revision = "0003"
down_revision = "0002"

STATEMENTS = """
ALTER TABLE turns ADD COLUMN origin TEXT NOT NULL DEFAULT 'request';
ALTER TABLE messages ADD COLUMN author JSON;
ALTER TABLE remembered_approvals ADD COLUMN requested_by TEXT, ADD COLUMN by_key BOOLEAN;

ALTER TABLE pgqueuer ADD COLUMN lane TEXT NOT NULL DEFAULT '', ADD COLUMN meant_for UUID;
CREATE INDEX pgqueuer_queued_by_lane ON pgqueuer (entrypoint, lane, priority DESC, execute_after, id)
    WHERE status = 'queued';
CREATE INDEX pgqueuer_picked_by_lane ON pgqueuer (entrypoint, lane) WHERE status = 'picked';

CREATE TABLE processes (
    id UUID NOT NULL PRIMARY KEY,
    runs_turns BOOLEAN NOT NULL,
    abilities TEXT[] NOT NULL,
    seen_at TIMESTAMPTZ NOT NULL
);

CREATE TABLE daily_costs (
    tenant TEXT NOT NULL,
    day DATE NOT NULL,
    cost FLOAT NOT NULL,
    PRIMARY KEY (tenant, day)
);
"""


def upgrade() -> None:
    for statement in STATEMENTS.split(";")[:-1]:
        op.get_bind().exec_driver_sql(statement)
