"""The AI SDK's two routes."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from app.api.adapters.ai_sdk.requests import AiSdkChat
from app.api.adapters.ai_sdk.writer import MessageWriter
from app.api.adapters.chat_ui.pieces import Held
from app.api.adapters.chat_ui.replying import stream
from app.api.adapters.chat_ui.thread import Thread, latest_turn
from app.api.fields import Name
from app.api.replies import FOREIGN_STREAM, CurrentReplier

router = APIRouter(prefix="/v1/ai-sdk/chat", tags=["chat UIs"])


@router.post("", response_class=Response, responses=FOREIGN_STREAM)
async def send_messages(body: AiSdkChat, replier: CurrentReplier) -> Response:
    """The UI message stream of `ai` 6 and 7. `id` is the conversation's key. A repeat starts and runs nothing."""
    request = body.as_request()
    replier.take_stream_slot()
    states = await Thread(replier, request).act()
    writer = MessageWriter(body.continued(), reset_step=body.inquest.reset_step)
    return _marked(stream(replier, states, request.held, writer))


@router.get(
    "/{chat_id:path}/stream",
    response_class=Response,
    responses={**FOREIGN_STREAM, 204: {"description": "The chat has no unfinished turn"}},
)
async def resume_stream(
    chat_id: Name,
    replier: CurrentReplier,
    reset_step: Annotated[bool, Query(description="Takes a restarted step's text away. It needs `ai` 7.")] = False,
) -> Response:
    """The chat's unfinished turn, from its start."""
    state = await latest_turn(replier, chat_id)
    if state is None or state.turn.finished_at:
        return Response(status_code=204)
    replier.take_stream_slot()
    return _marked(stream(replier, [state], Held(), MessageWriter(reset_step=reset_step)))


def _marked(response: Response) -> Response:
    response.headers["x-vercel-ai-ui-message-stream"] = "v1"
    return response
