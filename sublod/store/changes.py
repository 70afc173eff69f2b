"""Waking the requests that wait for a job, through one subscriber for the whole process."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from redis.asyncio import Redis
from redis.exceptions import RedisError

from sublod.store.connection import CONNECT_SECONDS

_CHANNEL = "sublod:changed"


class Changes:
    """A message can be missed, so it is only a hint: those who wait also re-read on a timer."""

    def __init__(self, redis_url: str) -> None:
        self._url = redis_url
        self._watchers: defaultdict[str, set[asyncio.Event]] = defaultdict(set)

    @contextmanager
    def watch(self, job: str) -> Iterator[asyncio.Event]:
        changed = asyncio.Event()
        self._watchers[job].add(changed)
        try:
            yield changed
        finally:
            self._watchers[job].discard(changed)
            if not self._watchers[job]:
                del self._watchers[job]

    async def listen(self) -> None:
        """Run until cancelled, subscribing again whenever Redis comes back."""
        while True:
            try:
                await self._relay()
            except (RedisError, OSError):
                await asyncio.sleep(1)

    async def _relay(self) -> None:
        client = Redis.from_url(self._url, socket_connect_timeout=CONNECT_SECONDS)
        async with client, client.pubsub(ignore_subscribe_messages=True) as subscriber:
            await subscriber.subscribe(_CHANNEL)
            while True:
                if message := await subscriber.get_message(timeout=1):
                    for changed in self._watchers.get(message["data"].decode(), ()):
                        changed.set()
