"""The state of Redis itself: its log on disk, its settings, and the totals for the metrics."""

import logging
import time
from dataclasses import dataclass
from typing import Any, cast

from redis import Redis
from redis.exceptions import ResponseError

from sublod.store.queue import QUEUES

_ERASURES, _DISK = "sublod:erasures", "sublod:disk"
_AMPLE_BYTES = 2**32

_log = logging.getLogger(__name__)


def _info(redis: Redis, *sections: str) -> dict[str, Any]:
    try:
        return redis.info(*sections)
    except ResponseError:  # a hosted Redis may not tell
        return {}


class Eraser:
    """Deleted data stays in Redis's append-only file until that is rewritten."""

    def __init__(self, redis: Redis) -> None:
        self.redis, self._next = redis, 0.0
        self._begun: list[bytes] = []  # the erasures that a running rewrite covers

    def step(self) -> None:
        if time.monotonic() < self._next or not (self._begun or self._due()):
            return
        state = _info(self.redis, "persistence", "memory")
        if state.get("aof_rewrite_in_progress") or state.get("aof_rewrite_scheduled"):
            return
        if self._begun:
            if state.get("aof_last_bgrewrite_status") != "err":
                self.redis.zrem(_ERASURES, *self._begun)
            # Rewriting takes at most a tenth of the time.
            self._begun, self._next = (
                [],
                time.monotonic() + 10 * state.get("aof_last_rewrite_time_sec", 0),
            )
        elif int(cast(bytes, self.redis.get(_DISK)) or _AMPLE_BYTES**2) > state.get(
            "used_memory", 0
        ):
            self._begun = self._due()
            if state.get("aof_enabled"):
                self._rewrite()

    def _due(self) -> list[bytes]:
        """Those of seconds that are over, as no further deletion can hide under their names."""
        now = self.redis.time()[0]
        return cast(list[bytes], self.redis.zrangebyscore(_ERASURES, "-inf", now - 1))

    def _rewrite(self) -> None:
        try:
            self.redis.bgrewriteaof()
        except ResponseError:
            _log.warning("Redis would not rewrite its log, which may still hold deleted data.")


def report_free_disk(redis: Redis, free: int) -> None:
    """Only while it is scarce, and only on a change, as each report takes disk too."""
    before = cast(bytes | None, redis.get(_DISK))
    if free > _AMPLE_BYTES + 2 * _info(redis, "memory").get("used_memory", 0):
        if before:
            redis.delete(_DISK)
    elif before is None or abs(int(before) - free) > 2**20:
        redis.eval(
            "#!lua flags=allow-oom\nredis.call('SET', KEYS[1], ARGV[1])", 1, _DISK, str(free)
        )


def warn_of_unsafe_settings(redis: Redis) -> None:
    state = _info(redis, "persistence", "memory")
    if state.get("maxmemory") and state.get("maxmemory_policy") != "noeviction":
        _log.error("Redis evicts keys, and will lose jobs. Set maxmemory-policy noeviction.")
    if state.get("aof_enabled") == 0:
        _log.error("Redis keeps no log, and will lose jobs in a restart. Set appendonly yes.")


def is_full(redis: Redis) -> bool:
    state = _info(redis, "memory")
    return bool(0 < state.get("maxmemory", 0) < state.get("used_memory", 0))


@dataclass(frozen=True)
class Totals:
    counts: dict[tuple[str, ...], int]  # by their name and labels
    queued: dict[str, int]  # units, by lane
    running: int
    webhooks: int
    used_bytes: int
    most_bytes: int


def totals(redis: Redis) -> Totals:
    pipeline = redis.pipeline(transaction=False)
    pipeline.hgetall("sublod:counts")
    for key in ("leases", "webhooks", *(f"queued:{lane}" for lane in QUEUES)):
        pipeline.zcard(f"sublod:{key}")
    counts, running, webhooks, *queued = pipeline.execute()
    memory = _info(redis, "memory")
    return Totals(
        {tuple(name.decode().split()): int(count) for name, count in counts.items()},
        dict(zip(QUEUES, queued, strict=True)),
        running,
        webhooks,
        memory.get("used_memory", 0),
        memory.get("maxmemory", 0),
    )
