"""Who may ask, and how often. A request is judged before its body is read."""

import hashlib
import hmac
import math
import time
from urllib.parse import urlsplit

from starlette.types import ASGIApp, Receive, Scope, Send

from app.backend import Shared
from app.problems import STORE_AWAY, ProblemError, problem_response
from sublod.settings import DEFAULT_OWNER, is_loopback

GUARDED = ("/v1", "/metrics")
_BURST_SECONDS = 2


class _Bucket:
    def __init__(self, rate: float) -> None:
        self.rate, self.size = rate, max(1.0, rate * _BURST_SECONDS)
        self.tokens, self.time = self.size, time.monotonic()

    def take(self) -> None:
        now = time.monotonic()
        self.tokens, self.time = min(self.size, self.tokens + self.rate * (now - self.time)), now
        if self.tokens < 1:
            wait = {"Retry-After": str(math.ceil((1 - self.tokens) / self.rate))}
            message = f"A key may make {self.rate:g} requests a second."
            raise ProblemError(429, "rate_limited", message, wait)
        self.tokens -= 1


class Access:
    def __init__(self, app: ASGIApp, shared: Shared) -> None:
        self.app, self.shared = app, shared
        # Digests are of one length, so a comparison tells nothing of a key's.
        self.keys = [
            (_digest(key.encode()), owner) for key, owner in shared.settings.owners.items()
        ]
        rate = shared.settings.max_requests_per_second
        self.buckets = {owner: _Bucket(rate) for owner in shared.backends}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            if scope["type"] == "http":
                self._admit(scope, dict(scope["headers"]))
        except ProblemError as error:
            return await problem_response(error.problem, error.headers)(scope, receive, send)
        return await self.app(scope, receive, send)

    def _admit(self, scope: Scope, headers: dict[bytes, bytes]) -> None:
        is_guarded = scope["path"].startswith(GUARDED)
        if not self.keys:
            _require_own_origin(headers, is_guarded)
        if not is_guarded:
            return
        owner = self._owner(headers) if self.keys else DEFAULT_OWNER
        scope.setdefault("state", {})["backend"] = self.shared.backends[owner]
        self.buckets[owner].take()
        if self.shared.redis_is_away and scope["path"] not in ("/metrics", "/v1/pool"):
            raise ProblemError(*STORE_AWAY)

    def _owner(self, headers: dict[bytes, bytes]) -> str:
        scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
        given = _digest(
            token.strip() if scheme.lower() == b"bearer" else headers.get(b"x-api-key", b"")
        )
        matches = [owner for digest, owner in self.keys if hmac.compare_digest(digest, given)]
        if not matches:
            message = "Send a valid key, as in Authorization: Bearer KEY."
            raise ProblemError(401, "unauthorized", message, {"WWW-Authenticate": "Bearer"})
        return matches[0]


def _digest(key: bytes) -> bytes:
    return hashlib.sha256(key).digest()


def _require_own_origin(headers: dict[bytes, bytes], is_guarded: bool) -> None:
    """With no key to stop it, any web page could make a browser on this machine call us."""
    host = headers.get(b"host", b"").decode("latin-1")
    try:
        is_local = is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        is_local = False
    if not is_local:  # as when a page's own name is made to resolve to loopback
        message = "Without API keys, the service answers only as localhost. Set SUBLOD_API_KEYS."
        raise ProblemError(403, "foreign_host", message)
    origin = headers.get(b"origin", b"").decode("latin-1")
    from_elsewhere = headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site")
    if (origin and origin != f"http://{host}") or (from_elsewhere and is_guarded):
        raise ProblemError(
            403, "foreign_origin", "Pages of other origins may not call the service."
        )
