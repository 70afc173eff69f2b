"""Every error as RFC 9457 problem details."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from redis.exceptions import OutOfMemoryError, RedisError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from sublod.codec import FormatError
from sublod.errors import InputError, NotFoundError, without_union_tags
from sublod.schemas.common import Cause, Problem
from sublod.schemas.jobs import KINDS
from sublod.settings import Settings
from sublod.store.jobs import TooManyJobsError
from sublod.store.records import STORE_FULL

MEDIA_TYPE = "application/problem+json"
_CONTENT = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
RESPONSES: dict[int | str, dict[str, Any]] = {
    "4XX": {"description": "The request cannot work.", "content": _CONTENT},
    "5XX": {"description": "The service cannot answer now.", "content": _CONTENT},
}
_MOST_CAUSES = 20


STORE_AWAY = 503, "store_unavailable", "Redis is not available. Try again."


class ProblemError(Exception):
    def __init__(
        self, status: int, code: str, detail: str, headers: Mapping[str, str] | None = None
    ) -> None:
        self.problem, self.headers = Problem.of(status, code, detail), headers


def problem_response(problem: Problem, headers: Mapping[str, str] | None = None) -> Response:
    again = {"Retry-After": "2"} if problem.status in (429, 503) else {}
    body = problem.model_dump_json(exclude_none=True)
    return Response(body, problem.status, {**again, **(headers or {})}, MEDIA_TYPE)


async def respond(request: Request, error: Exception) -> Response:
    problem = _problem(error, request.app.state.shared.settings)
    return problem_response(problem, getattr(error, "headers", None))


def install(app: FastAPI) -> None:
    """app.observing answers for any other error."""
    expected = (ProblemError, InputError, NotFoundError, FormatError, RedisError, TooManyJobsError)
    for kind in (*expected, RequestValidationError, HTTPException, ClientDisconnect):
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
            return Problem.of(404, error.code, str(error))
        case HTTPException(status_code=413):
            return Problem.of(413, "too_large", f"A request may hold {settings.max_upload_mb} MiB.")
        case HTTPException(status_code=status):
            return Problem.of(status, HTTPStatus(status).name.lower(), str(error.detail))
        case FormatError():
            return Problem.of(500, "unknown_format", str(error))
        case TooManyJobsError():
            detail = f"A key may have {settings.max_active_jobs:,} jobs that have not ended."
            return Problem.of(429, "too_many_jobs", detail)
        case ClientDisconnect():
            return Problem.of(400, "incomplete_request", "The body broke off.")
        case OutOfMemoryError():
            return Problem.of(503, *STORE_FULL)
    return Problem.of(*STORE_AWAY)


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
    """Within the body, and within its kind of job."""
    path = location[1:]
    return without_union_tags(path[1:] if path and path[0] in KINDS else path)
