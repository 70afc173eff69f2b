"""Clients of Redis, with the patience that each caller can afford."""

from typing import Any

import redis.asyncio
import redis.asyncio.retry
from redis import Redis
from redis.backoff import ConstantBackoff, NoBackoff
from redis.retry import Retry

TIMEOUT_SECONDS = 10
CONNECT_SECONDS = 1
_MOST_CONNECTIONS = 10_000


def connect(url: str, timeout: float = TIMEOUT_SECONDS) -> Redis:
    # No retries: a script whose reply was lost may have run. The pool replaces dead connections.
    return Redis.from_url(url, retry=Retry(NoBackoff(), 0), **_options(timeout))


def connect_patiently(url: str) -> Redis:
    """For commands that may safely run twice. They wait for as long as Redis is away."""
    return Redis.from_url(url, retry=Retry(ConstantBackoff(0.25), -1), **_options(TIMEOUT_SECONDS))


def connect_for_reading(url: str, timeout: float) -> redis.asyncio.Redis:
    """In two attempts, as a pause of the event loop would pass for one of Redis."""
    retry = redis.asyncio.retry.Retry(NoBackoff(), 1)
    return redis.asyncio.Redis.from_url(url, retry=retry, **_options(timeout / 2))


def _options(timeout: float) -> dict[str, Any]:
    return {
        "socket_timeout": timeout,
        "socket_connect_timeout": min(timeout, CONNECT_SECONDS),
        "max_connections": _MOST_CONNECTIONS,
    }
