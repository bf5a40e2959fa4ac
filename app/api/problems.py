"""Every error as an RFC 9457 problem."""

from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ConfigDict
from starlette.exceptions import HTTPException

from app.domain.encoding import encode
from app.domain.errors import BodyTooLarge, InvalidRequest, NotFound, Problem

MEDIA_TYPE = "application/problem+json"
_MOST_FAULTS = 5
_FAULT_CHARS = 300


class ProblemDocument(BaseModel):
    model_config = ConfigDict(extra="allow")

    type: str
    title: str
    status: int
    code: str
    detail: str


def _response(status: int, code: str, detail: str, headers: dict[str, str], **members: object) -> Response:
    body = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status, "code": code, "detail": detail}
    return Response(encode(body | members), status, headers, MEDIA_TYPE)


def problem_response(problem: Problem) -> Response:
    return _response(problem.status, problem.code, problem.detail, problem.headers, **problem.members)


def _from_validation(error: RequestValidationError) -> Problem:
    """Names each place and its cause, and never echoes the input."""
    causes = []
    for fault in error.errors()[:_MOST_FAULTS]:
        where, *path = fault["loc"]
        if where == "path":
            return NotFound("Nothing has that id")
        if fault["type"] == "json_invalid":
            return InvalidRequest(f"The body is not JSON: {fault['ctx']['error']} at character {path[0]}")
        if isinstance(error.body, bytes):
            return InvalidRequest("Send the body as JSON, with Content-Type: application/json")
        message = "Unknown field" if fault["type"] == "extra_forbidden" else fault["msg"].removeprefix("Value error, ")
        causes.append(f"{'.'.join(map(str, path))[:_FAULT_CHARS] or where}: {message[:_FAULT_CHARS]}")
    return InvalidRequest("; ".join(causes))


async def _render(_: Request, error: Exception) -> Response:
    match error:
        case Problem():
            return problem_response(error)
        case RequestValidationError():
            return problem_response(_from_validation(error))
        case HTTPException(status_code=400, __cause__=BodyTooLarge() as too_large):
            return problem_response(too_large)
        case HTTPException(status_code=400):
            return problem_response(InvalidRequest("The body is not UTF-8 JSON, or is nested too deeply"))
        case HTTPException():
            code = HTTPStatus(error.status_code).name.lower()
            return _response(error.status_code, code, error.detail, dict(error.headers or {}))
        case _:
            return _response(500, "internal", "Inquest failed unexpectedly; its log has the cause", {})


def install_problems(app: FastAPI) -> None:
    for kind in (Problem, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, _render)
