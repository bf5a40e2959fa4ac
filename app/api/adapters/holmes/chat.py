"""What a chat request means: the answers to a stored pause, or a new turn on the client's history."""

import asyncio
from contextlib import suppress
from uuid import UUID

from app.api.adapters.holmes.history import imported, pending_tokens, user_message
from app.api.adapters.holmes.requests import ChatRequest
from app.api.replies import Replier
from app.domain.errors import InvalidRequest, NotFound
from app.domain.records import Attempt, TurnOptions
from app.llm.context.result_budget import share_room
from app.turns.deciding import Answers, ClientResult, Decision
from app.turns.engine import results
from app.turns.engine.state import TurnState
from app.turns.following import Cursor
from app.turns.starting import NewTurn

_NOOP_RESULT = "The client has been told."
_NO_CLIENT_RESULT = "The client gave no result for this call."


async def begin_chat(replier: Replier, request: ChatRequest, background: str | None = None) -> Cursor:
    step = await _paused_step(replier, request)
    has_answers = bool(request.tool_decisions or request.frontend_tool_results)
    if step and (has_answers or not request.ask.strip()):
        return await replier.turns.decide(replier.caller, step[0].turn_id, _answers(request, step))
    if has_answers:
        raise NotFound("conversation_history has no approval_token of a stored turn, so nothing can be decided")
    stored_results = await _abandon(replier, step) if step else {}
    # Each call's arguments may be JSON in a string, which the limit on a body's values does not count.
    new = await asyncio.to_thread(_new_turn, replier, request, stored_results, background)
    return await replier.turns.start(replier.caller, new)


async def _paused_step(replier: Replier, request: ChatRequest) -> list[Attempt]:
    """The stored calls of the step that the history ends in. An approval token only finds them, and grants nothing."""
    journal = replier.turns.journal
    for token in pending_tokens(request.conversation_history or ())[:1]:
        with suppress(ValueError, NotFound):
            marked = await journal.get(replier.caller, UUID(token))
            return [a for a in await journal.of_turn(replier.caller, marked.turn_id) if a.step == marked.step]
    return []


def _answers(request: ChatRequest, step: list[Attempt]) -> Answers:
    decisions = [Decision(**vars(decision)) for decision in request.tool_decisions or ()]
    given = [ClientResult(**vars(result)) for result in request.frontend_tool_results or ()]
    named = {decision.tool_call_id for decision in decisions} | {result.tool_call_id for result in given}
    left_out = [attempt for attempt in step if attempt.tool_call_id not in named]
    decisions += [Decision(a.tool_call_id, approved=False) for a in left_out if a.status == "awaiting_approval"]
    given += [ClientResult(a.tool_call_id, _NO_CLIENT_RESULT) for a in left_out if a.status == "awaiting_client"]
    if not decisions and not given:
        # A repeat of a request that named nothing: it is answered with the turn as it stands.
        return Answers()
    return Answers(decisions, given, request.ask.strip() or None)


async def _abandon(replier: Replier, step: list[Attempt]) -> dict[str, str]:
    """Cancels the step's pending calls, and gives what really became of each of its calls."""
    turn_id = step[0].turn_id
    if any(attempt.finished_at is None for attempt in step):
        state: TurnState = await replier.turns.cancel(replier.caller, turn_id)
        step = await replier.turns.journal.of_turn(replier.caller, turn_id, [attempt.tool_call_id for attempt in step])
    else:
        state = await replier.turns.get(replier.caller, turn_id)
    whole = [(attempt.tool_call_id, results.for_model(attempt)) for attempt in step]
    return dict(zip(dict(whole), share_room(replier.turns.snapshot.model_of(state.turn), whole), strict=True))


def _new_turn(
    replier: Replier, request: ChatRequest, stored_results: dict[str, str], background: str | None
) -> NewTurn:
    messages = imported(request.conversation_history or (), stored_results)
    if request.ask.strip() or request.images:
        messages.append(user_message(request.ask, request.images or ()))
    questions = [message["content"] for message in messages if message["role"] == "user"]
    if not questions or messages[-1]["role"] == "assistant":
        raise InvalidRequest("ask is empty, and conversation_history has nothing that awaits an answer")
    tools = request.frontend_tools or []
    if len({tool.name for tool in tools}) < len(tools):
        raise InvalidRequest("frontend_tools: two tools have the same name")
    options = TurnOptions(
        model=request.model or "",
        instructions="\n\n".join(filter(None, [background, request.additional_system_prompt])) or None,
        response_format=request.response_format,
        # Only a stream can end in a pause.
        approval_mode="default" if request.enable_tool_approval and request.stream else "unattended",
        client_attends=bool(request.stream),
        client_tools=tuple(
            {"function": tool.model_dump(include={"name", "description", "parameters"})} for tool in tools
        ),
        fixed_results={tool.name: tool.noop_response or _NOOP_RESULT for tool in tools if tool.mode == "noop"},
        traceparent=replier.traceparent,
    )
    ask = questions[-1] if isinstance(questions[-1], str) else questions[-1][0].get("text", "")
    labels = request.model_dump(include={"conversation_id", "user_id"}, exclude_none=True)
    return NewTurn(ask, options, metadata=labels, messages=messages)
