"""The limit on a request's size."""

from fastapi import Request
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from app.problems import respond


class BodyLimit(RequestBodyLimitMiddleware):
    """Starlette counts the bytes, but answers a declared length that is too large in plain text."""

    def __init__(self, app: ASGIApp, megabytes: int) -> None:
        super().__init__(app, megabytes * 2**20)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        declared = dict(scope.get("headers", ())).get(b"content-length", 0)
        if int(declared) <= self.max_body_size:
            return await super().__call__(scope, receive, send)
        refusal = await respond(Request(scope), HTTPException(413))
        return await refusal(scope, receive, send)
