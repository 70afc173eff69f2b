"""Reading records from the event loop, for many polling clients at once."""

import asyncio
from collections.abc import Sequence
from typing import Any

from sublod.store.connection import connect_for_reading


class Reader:
    """Requests that come in together share a round trip. None gets an answer older than itself."""

    def __init__(self, redis_url: str, timeout: float) -> None:
        self.redis = connect_for_reading(redis_url, timeout)
        self._waiting: dict[tuple[str, Sequence[str]], list[asyncio.Future[Any]]] = {}
        self._rounds: set[asyncio.Task[None]] = set()

    async def hmget(self, key: str, fields: tuple[str, ...]) -> Any:
        if not self._waiting:
            self._rounds.add(task := asyncio.create_task(self._round()))
            task.add_done_callback(self._rounds.discard)
        answer = asyncio.get_running_loop().create_future()
        self._waiting.setdefault((key, fields), []).append(answer)
        return await answer

    async def _round(self) -> None:
        asked, self._waiting = self._waiting, {}
        pipeline = self.redis.pipeline(transaction=False)
        for key, fields in asked:
            pipeline.hmget(key, fields)
        try:
            found: list[Any] = await pipeline.execute()
        except Exception as error:
            found = [error] * len(asked)
        for answers, own in zip(asked.values(), found, strict=True):
            for answer in (each for each in answers if not each.cancelled()):
                (answer.set_exception if isinstance(own, Exception) else answer.set_result)(own)
