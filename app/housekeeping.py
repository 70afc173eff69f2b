"""What an API process does between requests."""

import asyncio
import logging
from contextlib import suppress

from fastapi.concurrency import run_in_threadpool
from redis.exceptions import RedisError

from app.backend import Shared
from sublod.store.queue import send
from sublod.store.units import FULL, Units
from sublod.store.upkeep import Eraser, is_full, warn_of_unsafe_settings

_log = logging.getLogger(__name__)


async def watch_redis(shared: Shared) -> None:
    """While it is away, requests are refused at once, and do not queue up for a timeout each."""
    is_checked = False
    while True:
        try:
            await shared.reader.redis.ping()
            if not is_checked:
                await run_in_threadpool(warn_of_unsafe_settings, shared.redis)
            is_checked, is_away = True, False
        except RedisError:
            is_away = True
        if is_away != shared.redis_is_away:
            _log.warning("Redis is away." if is_away else "Redis is back.")
        shared.redis_is_away = is_away
        await asyncio.sleep(0.05 if is_away else 0.25)


async def keep_house(shared: Shared) -> None:
    """Workers sweep too. This goes on when none can, as in a Redis too full to queue anything."""
    units, eraser = Units(shared.redis, shared.settings.lease_seconds), Eraser(shared.redis)

    def step() -> None:
        eraser.step()
        if (lost := units.sweep()) and is_full(shared.redis):
            units.abandon(lost, FULL)
        else:
            send(shared.celery, lost)

    while True:
        with suppress(RedisError):
            await run_in_threadpool(step)
        await asyncio.sleep(0.5)
