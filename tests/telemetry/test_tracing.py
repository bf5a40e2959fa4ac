import subprocess
import sys
from collections import Counter
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from app.config.telemetry import TelemetryConfig
from app.telemetry import tracing
from app.telemetry.traceparent import TraceParent
from app.turns.engine.observing import traceparent_for
from tests.support.provider import Reply
from tests.support.receiver import running_receiver
from tests.support.target import TARGET_TOKEN
from tests.support.waiting import eventually

TRACE, CALLER = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
HEADER = f"00-{TRACE}-{CALLER}-01"


@pytest.fixture(scope="module")
def collector():
    with running_receiver() as running:
        yield running


@pytest.fixture(scope="module")
def replica(launch_for_module, postgres, collector):
    """Starts one more on the same database."""
    database = postgres.new_database()

    def replica(name, **sections):
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "OTEL_SERVICE_NAME": name, "OTEL_BSP_SCHEDULE_DELAY": 50}
        return launch_for_module(database, env=env, **sections)

    return replica


def received(collector):
    for post in list(collector.posts["/v1/traces"]):
        for batch in ExportTraceServiceRequest.FromString(post.body).resource_spans:
            for span in (span for scope in batch.scope_spans for span in scope.spans):
                pairs = (*batch.resource.attributes, *span.attributes)
                attributes = {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in pairs}
                yield SimpleNamespace(name=span.name, raw=span, attributes=attributes)


def whole_trace(collector, turn_id):
    """The turn's own span, which comes last, and the others."""

    def complete():
        spans = [span for span in received(collector) if span.attributes["inquest.turn.id"] == turn_id]
        return any(span.name == "invoke_agent inquest" for span in spans) and spans

    *children, turn = eventually(complete)
    return turn, children


def test_a_trace_goes_on_across_a_pause_and_replicas(replica, collector, provider, target):
    first = replica("first")
    read, write = target.probe("result-of-the-read"), target.probe(f"no to {TARGET_TOKEN}", status=409)
    usage = {"prompt_tokens": 100, "completion_tokens": 7}
    steps = [Reply(calls=[read.call("read"), write.call("write")], usage=usage), Reply("It said no.", usage=usage)]
    script = provider.script(*steps)
    pause = first.api.post("/v1/turns", json={"ask": script.ask}, headers={"traceparent": HEADER}).json()
    assert first.stop() == 0
    assert not [text for text in (read.key, read.body, script.ask) if text in str([*received(collector)])]
    second = replica("second", telemetry={"capture_content": True})
    second.api.decide(pause).last("ai_answer_end")

    turn, children = whole_trace(collector, pause["id"])
    assert Counter((span.attributes["service.name"], span.name) for span in children) == {
        ("first", "chat scripted"): 1,
        ("first", "execute_tool read"): 1,
        ("second", "await_approval"): 1,
        ("second", "execute_tool write"): 1,
        ("second", "chat scripted"): 1,
    }
    assert {span.raw.trace_id.hex() for span in (turn, *children)} == {TRACE}
    assert turn.raw.parent_span_id.hex() == CALLER and turn.attributes["gen_ai.usage.input_tokens"] == 200
    for span in children:
        assert span.raw.parent_span_id == turn.raw.span_id != span.raw.span_id
        assert turn.raw.start_time_unix_nano <= span.raw.start_time_unix_nano <= turn.raw.end_time_unix_nano
    by_name = {span.name: span for span in children}
    chat, failed = by_name["chat scripted"], by_name["execute_tool write"]
    expected = {"operation.name": "chat", "provider.name": "openai", "usage.output_tokens": 7}
    assert {key: chat.attributes[f"gen_ai.{key}"] for key in expected} == expected
    assert (chat.raw.kind, failed.raw.status.code) == (Span.SPAN_KIND_CLIENT, Status.STATUS_CODE_ERROR)
    assert failed.attributes["error.type"] == "tool_failed"
    assert write.key in failed.attributes["gen_ai.tool.call.arguments"]
    assert "no to [REDACTED]" in failed.attributes["gen_ai.tool.call.result"]
    assert [attempt["trace_id"] for attempt in second.api.attempts(pause["id"])] == [TRACE, TRACE]

    # A caller's choice not to sample holds; with no usable header a turn is the root of its own trace.
    unsampled = second.api.post("/v1/turns", json={"ask": "x"}, headers={"traceparent": f"{HEADER[:-2]}00"}).json()
    failing = provider.script(read.call("read"), Reply(failures=[400]))
    own = second.api.post("/v1/turns", json={"ask": failing.ask}, headers={"traceparent": "junk"}).json()
    turn, children = whole_trace(collector, own["id"])
    assert (turn.raw.parent_span_id, turn.attributes["error.type"]) == (b"", "provider_error")
    assert [span.attributes.get("error.type") for span in children] == [None, None, "provider_error"]
    assert second.api.attempts(own["id"])[0]["trace_id"] == turn.raw.trace_id.hex() != TRACE
    assert unsampled["id"] not in str([*received(collector)])


def test_with_tracing_off_the_journal_still_has_the_callers_trace(api, provider, target):
    for headers, trace_id in (({"traceparent": HEADER}, TRACE), ({}, None)):
        ask = provider.script(target.probe().call("read")).ask
        turn = api.post("/v1/turns", json={"ask": ask}, headers=headers).json()
        assert api.attempts(turn["id"])[0]["trace_id"] == trace_id


def test_the_sdk_is_not_imported_while_tracing_is_off():
    program = "import sys, app.server.application; print([m for m in sys.modules if m.startswith('opentelemetry.sdk')])"
    assert subprocess.run([sys.executable, "-c", program], env={}, capture_output=True).stdout == b"[]\n"


@pytest.mark.parametrize(
    ("variables", "exporters"),
    [
        ({"SERVICE_NAME": "inquest"}, set()),
        ({"EXPORTER_OTLP_TRACES_ENDPOINT": "http://127.0.0.1:1"}, {"otlp"}),
        ({"TRACES_EXPORTER": "otlp, console, zipkin"}, {"otlp", "console"}),
        ({"EXPORTER_OTLP_ENDPOINT": "http://127.0.0.1:1", "TRACES_EXPORTER": "none"}, set()),
        ({"EXPORTER_OTLP_ENDPOINT": "http://127.0.0.1:1", "SDK_DISABLED": "TRUE"}, set()),
        ({"EXPORTER_OTLP_ENDPOINT": "http://127.0.0.1:1", "EXPORTER_OTLP_PROTOCOL": "grpc"}, set()),
    ],
)
def test_the_standard_variables_switch_it(monkeypatch, variables, exporters):
    monkeypatch.setattr(tracing.os, "environ", {f"OTEL_{name}": value for name, value in variables.items()})
    assert tracing.chosen_exporters() == exporters


def test_the_sampler_decides_once_for_a_new_trace(monkeypatch):
    monkeypatch.setenv("OTEL_TRACES_EXPORTER", "console")
    for share, flags in (("0", "-00"), ("1", "-01")):
        monkeypatch.setenv("OTEL_TRACES_SAMPLER", "parentbased_traceidratio")
        monkeypatch.setenv("OTEL_TRACES_SAMPLER_ARG", share)
        with tracing.open_tracing(TelemetryConfig()):
            assert traceparent_for(None).endswith(flags)


@pytest.mark.parametrize(
    "header",
    [
        "",
        HEADER.upper(),
        f"{HEADER}-more",
        f"ff{HEADER[2:]}",
        f"00-{'0' * 32}-{CALLER}-01",
        f"00-{TRACE}-{'0' * 16}-01",
    ],
)
def test_a_malformed_header_is_ignored(header):
    assert traceparent_for(header) is None


@given(st.builds(TraceParent, st.integers(1, 2**128 - 1), st.integers(1, 2**64 - 1), st.booleans()))
def test_a_header_reads_back_also_in_a_later_version(parent):
    assert TraceParent.parse(str(parent)) == parent == TraceParent.parse(f"01{str(parent)[2:]}-more")
