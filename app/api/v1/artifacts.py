"""The routes that upload, download and delete artifacts."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from functools import partial
from urllib.parse import quote
from uuid import UUID

from fastapi import APIRouter, Request, Response
from starlette.datastructures import FormData, UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect
from starlette.responses import StreamingResponse
from starlette.types import Message, Send

from app.api.auth.authenticator import CurrentCaller
from app.api.body_limit import UPLOAD_PATH
from app.api.dependencies import CurrentTurns
from app.api.replies import STUCK_READER_SECONDS, CurrentReplier
from app.artifacts.kinds import SIGNED_TYPES, UNKNOWN_TYPE
from app.artifacts.spool import Spool
from app.domain.errors import InvalidRequest, NotFound
from app.domain.files import Artifact, File

router = APIRouter(prefix=UPLOAD_PATH, tags=["artifacts"])

_HOW = "Send multipart/form-data with one part: a file named `file`"
_BINARY = {"type": "string", "format": "binary"}
_FORM = {"type": "object", "properties": {"file": _BINARY}, "required": ["file"], "additionalProperties": False}
# Any other type, such as HTML, SVG or a script, is sent as unknown.
_INERT_TYPES = {*SIGNED_TYPES, "text/plain", "text/csv", "application/json"}
_INERT_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; sandbox",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class _WholeForm(MultiPartParser):
    """Starlette takes a body that stops before its last boundary, and calls the file missing or whole."""

    _has_ended = False

    def on_end(self) -> None:
        self._has_ended = True

    async def parse(self) -> FormData:
        form = await super().parse()
        if not self._has_ended:
            await form.close()
            raise MultiPartException("The body ends before its last boundary, so the file may be incomplete.")
        return form


class _Download(StreamingResponse):
    """Gives up on a reader that takes nothing, which would keep its place among the streams for good."""

    async def stream_response(self, send: Send) -> None:
        async def send_in_time(message: Message) -> None:
            await asyncio.wait_for(send(message), STUCK_READER_SECONDS)

        # The body is then shorter than its Content-Length, so no client takes it for whole.
        with suppress(TimeoutError, NotFound):
            await super().stream_response(send_in_time)


@asynccontextmanager
async def _received(request: Request) -> AsyncIterator[File]:
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        raise InvalidRequest(_HOW)
    try:
        async with aclosing(request.stream()) as body:
            form = await _WholeForm(request.headers, body, max_files=1, max_fields=0).parse()
    except MultiPartException as error:
        raise InvalidRequest(f"{_HOW}. {error.message}") from None
    except ClientDisconnect:
        raise InvalidRequest("The upload was broken off") from None
    try:
        if not isinstance(upload := form.get("file"), UploadFile):
            raise InvalidRequest(_HOW)
        yield File(upload.filename or "", Spool(upload.file), upload.content_type)
    finally:
        await form.close()


@router.post(
    "",
    status_code=201,
    openapi_extra={"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": _FORM}}}},
)
async def upload_artifact(request: Request, response: Response, caller: CurrentCaller, turns: CurrentTurns) -> Artifact:
    """Stores a file of up to 64 MiB, for a turn's `attachments`."""
    artifact = await turns.artifacts.upload(caller, partial(_received, request))
    response.headers["Location"] = f"{UPLOAD_PATH}/{artifact.id}"
    return artifact


@router.get("/{artifact_id}", response_class=Response, responses={200: {"content": {"*/*": {"schema": _BINARY}}}})
async def download_artifact(artifact_id: UUID, replier: CurrentReplier) -> Response:
    artifact = await replier.turns.artifacts.get(replier.caller, artifact_id)
    replier.take_stream_slot()
    headers = _INERT_HEADERS | {
        "Content-Type": artifact.media_type if artifact.media_type in _INERT_TYPES else UNKNOWN_TYPE,
        "Content-Length": str(artifact.size),
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(artifact.name, safe='')}",
    }
    return _Download(replier.turns.artifacts.content(artifact), headers=headers)


@router.delete("/{artifact_id}", status_code=204)
async def delete_artifact(artifact_id: UUID, caller: CurrentCaller, turns: CurrentTurns) -> None:
    """Deletes an upload that no turn has."""
    await turns.artifacts.delete(caller, artifact_id)
