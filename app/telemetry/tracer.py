"""Spans through OpenTelemetry's SDK. Each is recorded once it is over, so none has to outlive a process."""

from collections.abc import Collection, Mapping
from datetime import datetime
from importlib.metadata import version

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.sdk.trace.sampling import Decision

from app.telemetry.traceparent import TraceParent

Attributes = Mapping[str, str | int | float | list[str] | None]


class _ChosenIds(RandomIdGenerator):
    """A turn's span is recorded last, maybe by another replica, under the ids that its children have used."""

    trace_id = 0
    span_id: int | None = None

    def generate_trace_id(self) -> int:
        return self.trace_id

    def generate_span_id(self) -> int:
        return self.span_id or super().generate_span_id()


class Tracer:
    """Records finished spans, and exports them over OTLP."""

    def __init__(self, exporters: Collection[str], *, capture_content: bool) -> None:
        self.capture_content = capture_content
        self._ids = _ChosenIds()
        defaults = {"service.name": "inquest", "service.version": version("inquest-server")}
        resource = Resource.create(defaults).merge(OTELResourceDetector().detect())
        # Not made the global provider: libraries would add spans of their own, with content in them.
        self._provider = TracerProvider(resource=resource, id_generator=self._ids, shutdown_on_exit=False)
        for name in exporters:
            exporter = OTLPSpanExporter() if name == "otlp" else ConsoleSpanExporter()
            self._provider.add_span_processor(BatchSpanProcessor(exporter))
        self._tracer = self._provider.get_tracer("inquest")

    def new_trace(self) -> TraceParent:
        trace_id = RandomIdGenerator().generate_trace_id()
        decision = self._provider.sampler.should_sample(Context(), trace_id, "").decision
        return TraceParent(trace_id, 0, decision is Decision.RECORD_AND_SAMPLE)

    def record(
        self,
        name: str,
        parent: TraceParent,
        times: tuple[datetime, datetime],
        attributes: Attributes,
        *,
        span_id: int | None = None,
        is_client: bool = False,
    ) -> None:
        """The span has failed if it has an `error.type`. Attributes that are None are left out."""
        self._ids.trace_id, self._ids.span_id = parent.trace_id, span_id
        start, end = (int(moment.timestamp() * 1e6) * 1_000 for moment in times)
        span = self._tracer.start_span(
            name,
            _context(parent),
            kind=trace.SpanKind.CLIENT if is_client else trace.SpanKind.INTERNAL,
            attributes={key: value for key, value in attributes.items() if value is not None},
            start_time=start,
        )
        if attributes.get("error.type"):
            span.set_status(trace.StatusCode.ERROR)
        span.end(max(start, end))

    def close(self) -> None:
        self._provider.shutdown()


def _context(parent: TraceParent) -> Context:
    if not parent.span_id:
        return Context()
    remote = trace.SpanContext(parent.trace_id, parent.span_id, True, trace.TraceFlags(int(parent.sampled)))
    return trace.set_span_in_context(trace.NonRecordingSpan(remote), Context())
