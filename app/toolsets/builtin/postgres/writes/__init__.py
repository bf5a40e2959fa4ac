"""The writes, which exist only once the config gives them a URL of their own."""

from functools import partial

from app.config.builtin import PostgresConfig
from app.domain.json_types import Json
from app.toolsets.builtin.operations import Operation, PreparedWrite, integer, object_schema, text
from app.toolsets.builtin.postgres.writes.database import WriteDatabase
from app.toolsets.builtin.postgres.writes.ddl import SUPPORTED
from app.toolsets.builtin.postgres.writes.execute import Execution
from app.toolsets.builtin.postgres.writes.parsing import parse_write
from app.toolsets.builtin.postgres.writes.sessions import Signal, Verb

_MAX_SQL_CHARS = 20_000
_CANCEL = "Cancel the query that a session is running. The session stays."
_TERMINATE = "End a session and roll its transaction back. Use it for one that is idle in a transaction."
_EXECUTE = (
    f"Run one statement and commit it: {SUPPORTED}. No CASCADE. "
    "Name a new index, and build it CONCURRENTLY on a table that is in use."
)


def write_operations(config: PostgresConfig) -> list[Operation]:
    if not config.write_url:
        return []
    database = WriteDatabase(config)

    def signal(verb: Verb, arguments: Json) -> PreparedWrite:
        signal = Signal(database, verb, arguments["pid"])
        return PreparedWrite(f"SELECT pg_{verb}_backend({arguments['pid']})", signal.plan, signal.run)

    def execute(arguments: Json) -> PreparedWrite:
        write = parse_write(arguments["sql"])
        execution = Execution(database, write)
        return PreparedWrite(write.sql, execution.plan, execution.run)

    session = object_schema({"pid": integer("The session's process id", 1, 2**31 - 1)}, "pid")
    statement = object_schema({"sql": text("One statement", maxLength=_MAX_SQL_CHARS)}, "sql")
    operations = [
        Operation("cancel", _CANCEL, session, partial(signal, "cancel"), "write"),
        Operation("terminate", _TERMINATE, session, partial(signal, "terminate"), "write"),
        Operation("execute", _EXECUTE, statement, execute, "write"),
    ]
    return [operation for operation in operations if operation.name in config.writes]
