"""An id, a line in the log and a count for every request, whatever becomes of it."""

import logging
import os
import re
import time

from prometheus_client import Counter, Histogram
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.problems import problem_response
from sublod.logs import request_id
from sublod.schemas.common import Problem

_CLIENTS_ID = re.compile(rb"[A-Za-z0-9_.-]{1,64}")
_JOB = re.compile(r"/v1/jobs/([0-9a-f]{32})")
_METHODS = ("GET", "HEAD", "POST", "PUT", "DELETE", "OPTIONS")
_HEADERS = [(b"x-content-type-options", b"nosniff"), (b"cache-control", b"no-store")]
_REQUESTS = Counter("sublod_requests", "HTTP requests.", ["method", "route", "status"])
_SECONDS = Histogram(
    "sublod_request_seconds", "Time to answer, with any wait.", ["method", "route"]
)

_log = logging.getLogger(__name__)


class Observing:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        given = dict(scope["headers"]).get(b"x-request-id", b"")
        id = given.decode() if _CLIENTS_ID.fullmatch(given) else os.urandom(8).hex()
        request_id.set(id)
        start, status, location = time.perf_counter(), 0, ""

        async def send_marked(message: Message) -> None:
            nonlocal status, location
            if message["type"] == "http.response.start":
                status, headers = message["status"], message["headers"]
                location = dict(headers)[b"location"].decode() if status == 202 else ""
                message["headers"] = [*headers, *_HEADERS, (b"x-request-id", id.encode())]
            await send(message)

        try:
            return await self.app(scope, receive, send_marked)
        except Exception:
            _log.exception("request failed")
            if status:  # only a broken connection can now tell the client
                raise
            detail = f"The request failed. Its id in the service's log is {id}."
            return await problem_response(Problem.of(500, "internal_error", detail))(
                scope, receive, send_marked
            )
        finally:
            _record(scope, status, time.perf_counter() - start, location)


def _record(scope: Scope, status: int, seconds: float, location: str) -> None:
    """By the route's pattern, as a path or a query may hold a client's own words."""
    route = getattr(scope.get("route"), "path", "other")
    method = scope["method"] if scope["method"] in _METHODS else "other"
    _REQUESTS.labels(method, route, status).inc()
    _SECONDS.labels(method, route).observe(seconds)
    is_poll = method == "GET" and status == 200 and route in ("/v1/jobs/{id}", "/metrics")
    level = logging.DEBUG if is_poll or route in ("/healthz", "/readyz") else logging.INFO
    if _log.isEnabledFor(level):
        job, backend = _JOB.match(location or scope["path"]), scope.get("state", {}).get("backend")
        fields = {"method": method, "route": route, "status": status, "seconds": round(seconds, 4)}
        fields |= {"job_id": job and job[1], "owner": backend and backend.owner}
        _log.log(level, "request", extra={"fields": fields})
