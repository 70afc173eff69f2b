"""Every error as RFC 9457 problem details."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from redis.exceptions import OutOfMemoryError, RedisError
from starlette.exceptions import HTTPException

from sublod.codec import FormatError
from sublod.errors import InputError
from sublod.schemas.common import Cause, Problem
from sublod.schemas.jobs import KINDS
from sublod.settings import Settings
from sublod.store.connection import NotFoundError

MEDIA_TYPE = "application/problem+json"
_CONTENT = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
RESPONSES: dict[int | str, dict[str, Any]] = {
    "4XX": {"description": "The request cannot work.", "content": _CONTENT},
    "5XX": {"description": "The service cannot answer now.", "content": _CONTENT},
}
_MOST_CAUSES = 20


class ProblemError(Exception):
    def __init__(self, status: int, code: str, detail: str) -> None:
        self.problem = Problem.of(status, code, detail)


async def respond(request: Request, error: Exception) -> Response:
    problem = _problem(error, request.app.state.backend.settings)
    headers = dict(error.headers or {}) if isinstance(error, HTTPException) else {}
    if problem.status == 503:
        headers["Retry-After"] = "2"
    body = problem.model_dump_json(exclude_none=True)
    return Response(body, problem.status, headers, MEDIA_TYPE)


def install(app: FastAPI) -> None:
    expected = (ProblemError, InputError, NotFoundError, FormatError, RedisError)
    for kind in (*expected, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, respond)


def _problem(error: Exception, settings: Settings) -> Problem:
    match error:
        case ProblemError():
            return error.problem
        case InputError():
            return Problem.refusing(error)
        case RequestValidationError():
            causes = [_cause(fault) for fault in error.errors()[:_MOST_CAUSES]]
            first = causes[0].model_dump()
            return Problem.of(422, "invalid_request", **first, errors=causes)
        case NotFoundError():
            return Problem.of(404, "not_found", str(error))
        case HTTPException(status_code=413):
            return Problem.of(413, "too_large", f"A request may hold {settings.max_upload_mb} MiB.")
        case HTTPException(status_code=status):
            return Problem.of(status, HTTPStatus(status).name.lower(), str(error.detail))
        case FormatError():
            return Problem.of(500, "unknown_format", str(error))
        case OutOfMemoryError():
            return Problem.of(503, "store_full", "Redis is full. Delete old jobs and datasets.")
        case RedisError():
            return Problem.of(503, "store_unavailable", "Redis is not available. Try again.")
    return Problem.of(500, "internal_error", "The request failed. See the service's log.")


def _cause(fault: Mapping[str, Any]) -> Cause:
    """One fault that Pydantic found. Its input is left out: it may be large, private or NaN."""
    if fault["type"] == "json_invalid":
        return Cause(detail=f"The body is not valid JSON: {fault['ctx']['error']}.")
    path = ["kind"] if fault["type"].startswith("union_tag") else _path(fault["loc"])
    field = ".".join(map(str, path))
    cause = Cause(detail=f"{field or 'The body'}: {fault['msg']}.", field=field or None)
    match path[1:] if path[:1] == ["dataset"] else path:
        case ["columns", str(column), int(row), *_] | ["rows", int(row), str(column), *_]:
            cause.column, cause.row = column, row + 1
    return cause


def _path(location: Sequence[str | int]) -> list[str | int]:
    """A location without the names that Pydantic gives to the branches of unions."""
    path = list(location[1:])
    if path[:1] and path[0] in KINDS:
        del path[0]
    return [
        part
        for part in path
        if isinstance(part, int) or not ((part[:1], part[-1:]) == ("<", ">") or part[:5] == "list[")
    ]
