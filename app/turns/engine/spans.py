"""A turn, its model calls and its tool calls as spans, named by OpenTelemetry's conventions for generative AI."""

from datetime import datetime

import orjson

from app.config.models import ModelConfig
from app.domain.records import Attempt, Turn, TurnUsage
from app.llm.model import Reply
from app.redaction.hygiene import shorten
from app.telemetry import tracing
from app.telemetry.traceparent import TraceParent
from app.turns.engine.execution import Execution

Times = tuple[datetime, datetime]

_CONTENT_CHARS = 8_000
# Where the conventions' name for a provider is not LiteLLM's.
_PROVIDERS = {
    "azure": "azure.ai.openai",
    "azure_ai": "azure.ai.inference",
    "bedrock": "aws.bedrock",
    "gemini": "gcp.gemini",
    "mistral": "mistral_ai",
    "vertex_ai": "gcp.vertex_ai",
    "watsonx": "ibm.watsonx.ai",
    "xai": "x_ai",
}


def of_turn(turn: Turn) -> None:
    """One span from the question to the end, whatever pauses and replicas lay between."""
    if tracing.tracer and turn.finished_at and (parent := TraceParent.parse(turn.options.traceparent)):
        attributes = {
            **_common("invoke_agent", turn),
            **_usage(turn.progress.usage),
            "gen_ai.agent.name": "inquest",
            "inquest.turn.status": turn.status,
            "inquest.tenant": turn.tenant,
            "error.type": turn.error.code if turn.error else None,
        }
        times = turn.created_at, turn.finished_at
        tracing.tracer.record("invoke_agent inquest", parent, times, attributes, span_id=_span_id(turn))


def of_model_call(turn: Turn, config: ModelConfig, times: Times, reply: Reply | None, error: str | None) -> None:
    if tracing.tracer and (parent := _inside(turn)):
        provider, _, model = config.model.partition("/") if "/" in config.model else ("unknown", "", config.model)
        attributes = {
            **_common("chat", turn),
            **(_usage(TurnUsage(**vars(reply.usage))) if reply else {}),
            "gen_ai.provider.name": _PROVIDERS.get(provider, provider),
            "gen_ai.request.model": model,
            "gen_ai.response.finish_reasons": [reply.finish_reason] if reply and reply.finish_reason else None,
            "inquest.model": reply.model if reply else turn.options.model,
            "error.type": error,
        }
        tracing.tracer.record(f"chat {model}", parent, times, attributes, is_client=True)


def of_tool_call(turn: Turn, attempt: Attempt, times: Times, execution: Execution | None) -> None:
    """`execution` is None if the call was interrupted."""
    if tracing.tracer and (parent := _inside(turn)):
        attributes = {
            **_common("execute_tool", turn),
            **_call(attempt),
            "gen_ai.tool.type": "extension",
            "inquest.tool.effect": attempt.effect,
            "error.type": execution.code if execution else "cancelled",
        }
        if tracing.tracer.capture_content:
            attributes["gen_ai.tool.call.arguments"] = shorten(orjson.dumps(attempt.arguments).decode(), _CONTENT_CHARS)
            attributes["gen_ai.tool.call.result"] = shorten(execution.result, _CONTENT_CHARS) if execution else None
        tracing.tracer.record(f"execute_tool {attempt.tool_name}", parent, times, attributes)


def of_approval(turn: Turn, attempt: Attempt, times: Times, outcome: str) -> None:
    if tracing.tracer and (parent := _inside(turn)):
        attributes = {**_call(attempt), "inquest.turn.id": str(turn.id), "inquest.approval.outcome": outcome}
        tracing.tracer.record("await_approval", parent, times, attributes)


def _span_id(turn: Turn) -> int:
    """The id of the turn's span, which any replica can work out. A UUID's variant bits keep it from being zero."""
    return turn.id.int & (2**64 - 1)


def _inside(turn: Turn) -> TraceParent | None:
    parent = TraceParent.parse(turn.options.traceparent)
    return parent._replace(span_id=_span_id(turn)) if parent else None


def _common(operation: str, turn: Turn) -> dict[str, str | None]:
    return {
        "gen_ai.operation.name": operation,
        "gen_ai.conversation.id": str(turn.conversation_id),
        "inquest.turn.id": str(turn.id),
    }


def _call(attempt: Attempt) -> dict[str, str | None]:
    return {
        "gen_ai.tool.name": attempt.tool_name,
        "gen_ai.tool.call.id": attempt.tool_call_id,
        "inquest.attempt.id": str(attempt.id),
    }


def _usage(usage: TurnUsage) -> dict[str, float | None]:
    return {
        "gen_ai.usage.input_tokens": usage.prompt_tokens,
        "gen_ai.usage.output_tokens": usage.completion_tokens,
        "gen_ai.usage.cache_read.input_tokens": usage.cached_tokens,
        "inquest.cost_usd": usage.cost,
    }
