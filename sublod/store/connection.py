"""Clients that give up quickly, so that a caller can answer "try again" instead of hanging."""

from redis import Redis
from redis.backoff import NoBackoff
from redis.retry import Retry

TIMEOUT_SECONDS = 10
CONNECT_SECONDS = 1


class NotFoundError(LookupError):
    """The message names what was asked for."""


def connect(url: str) -> Redis:
    # No retries: a script whose reply was lost may have run. The pool replaces dead connections.
    return Redis.from_url(
        url,
        socket_timeout=TIMEOUT_SECONDS,
        socket_connect_timeout=CONNECT_SECONDS,
        retry=Retry(NoBackoff(), 0),
    )
