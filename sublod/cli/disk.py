"""Keeping the private Redis alive on a disk that fills up. It exits if it cannot write."""

import shutil
from contextlib import suppress
from pathlib import Path

from redis.exceptions import RedisError

from sublod.store.connection import connect
from sublod.store.upkeep import report_free_disk

_RESERVE_BYTES = 2**24


class DiskWatch:
    """Redis is told what is free, and refuses data in time. A reserve file is given up if others
    take the rest, so that jobs can still fail, be read and be deleted."""

    def __init__(self, folder: Path, redis_url: str) -> None:
        self.folder, self.reserve, self.redis = folder, folder / "reserve", connect(redis_url, 1)

    def step(self) -> None:
        free = shutil.disk_usage(self.folder).free
        with suppress(OSError):
            if free < _RESERVE_BYTES / 16:
                self.reserve.unlink()
            elif free > 4 * _RESERVE_BYTES and not self.reserve.exists():
                self.reserve.write_bytes(bytes(_RESERVE_BYTES))
        with suppress(RedisError):
            report_free_disk(self.redis, shutil.disk_usage(self.folder).free)
