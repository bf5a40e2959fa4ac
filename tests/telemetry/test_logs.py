import asyncio
import json
import logging
import subprocess
import sys

import asyncpg
import pytest

from app.redaction.redactor import Redactor
from app.telemetry import logs

CONTENT = "customer-4711"
SECRET = "s3cr3t-value"


def line(message, *args, logger="app.turns", error=None, as_json=True, capture_content=False):
    record = logging.LogRecord(logger, logging.ERROR, __file__, 1, message, args, error and (type(error), error, None))
    return logs.Formatter(Redactor([SECRET]).hide, as_json=as_json, capture_content=capture_content).format(record)


async def test_a_record_names_the_turn_of_its_own_task():
    async def work(turn_id):
        with logs.about(turn_id=turn_id, trace_id=None):
            await asyncio.sleep(0)
            return json.loads(line("Working"))

    records = await asyncio.gather(work("one"), work("two"))
    assert [record["turn_id"] for record in records] == ["one", "two"]
    assert set(records[0]) == {"time", "level", "logger", "message", "turn_id"}
    assert "turn_id" not in json.loads(line("Idle"))


@pytest.mark.parametrize("as_json", [True, False])
def test_a_traceback_has_types_and_places_but_no_text_unless_allowed(as_json):
    try:
        try:
            raise ExceptionGroup(CONTENT, [KeyError(CONTENT), FileNotFoundError(2, CONTENT, CONTENT)])
        except ExceptionGroup as cause:
            raise ValueError(f"{CONTENT} {SECRET}") from cause
    except ValueError:
        error = sys.exception()
    written = line("Failed", error=error, as_json=as_json)
    assert CONTENT not in written
    assert all(part in written for part in ("ValueError", "KeyError", "No such file or directory", "test_logs.py:"))
    allowed = line("Failed", error=error, as_json=as_json, capture_content=True)
    assert f"{CONTENT} [REDACTED]" in allowed and SECRET not in allowed


async def test_a_database_error_keeps_its_code_and_loses_its_parameters(postgres):
    connection = await asyncpg.connect(postgres.url)
    with pytest.raises(asyncpg.PostgresError, match=CONTENT) as failure:
        await connection.fetch("SELECT $1::text::int", CONTENT)
    await connection.close()
    written = line("Failed", error=failure.value)
    assert "sqlstate 22P02" in written and CONTENT not in written


@pytest.mark.parametrize(
    ("logger", "message", "args", "kept"),
    [
        (
            "uvicorn.access",
            '%s - "%s %s HTTP/%s" %d',
            ("::1", "GET", f"/v1/x?q={CONTENT}", "1.1", 200),
            "GET /v1/x HTTP",
        ),
        ("asyncio", f"Task exception was never retrieved\nfuture: <Task exception={CONTENT}>", (), "never retrieved"),
        ("pgqueuer", "Job failed: %s", (ValueError(CONTENT),), "Job failed: ValueError"),
        ("mcp.client.stdio", f"Cannot parse {CONTENT}", (), "capture_content"),
        ("LiteLLM Router", f"Bad chunk {CONTENT}", (), "capture_content"),
    ],
)
def test_what_libraries_quote_is_left_out_unless_allowed(logger, message, args, kept):
    written = line(message, *args, logger=logger)
    assert kept in written and CONTENT not in written
    assert CONTENT in line(message, *args, logger=logger, capture_content=True)


def test_no_text_can_break_a_line_or_forge_one():
    forged = f"{SECRET}\n12:00:00 INFO approved\r\x1b[2K\ud800"
    assert json.loads(line("Saw %s", forged))["message"].startswith("Saw [REDACTED]\n12:00:00")
    first, second = line("Saw %s", forged, as_json=False).splitlines()
    assert first.endswith("Saw [REDACTED]") and second == r"    12:00:00 INFO approved\r\x1b[2K?"


def test_a_handler_that_a_library_adds_later_gets_nothing():
    program = f"""
import logging
from app.config.telemetry import TelemetryConfig
from app.telemetry.logs import configure_logs
configure_logs(TelemetryConfig(), str)
logging.getLogger("LiteLLM").addHandler(logging.StreamHandler())
logging.getLogger("LiteLLM").error("Bad chunk {CONTENT}")
logging.getLogger("httpcore").info("Sent {CONTENT}")
"""
    written = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    assert json.loads(written)["logger"] == "LiteLLM" and CONTENT not in written
