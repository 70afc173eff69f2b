"""Named byte strings inside one Redis hash, in chunks, so that no command stalls other clients."""

from collections.abc import Iterator, Mapping
from typing import cast

from redis import Redis

CHUNK = 1_000_000  # just under 1 MiB, so that the allocator wastes little
UPLOAD_SECONDS = 3600  # after which the chunks of an upload that broke off are dropped


def fields(blobs: Mapping[str, bytes]) -> Iterator[tuple[str, bytes]]:
    """Hash fields for `blobs`. A blob's count comes last, so a partial one is never visible."""
    for name, data in blobs.items():
        starts = range(0, len(data), CHUNK)
        for index, start in enumerate(starts):
            yield f"{name}:{index}", data[start : start + CHUNK]
        yield name, b"%d" % len(starts)


def upload(redis: Redis, key: str, blobs: Mapping[str, bytes]) -> None:
    """Write blobs that expire unless their owner's record is then created."""
    pipeline = redis.pipeline(transaction=False)
    for field, value in fields(blobs):
        pipeline.hset(key, field, value)
        pipeline.expire(key, UPLOAD_SECONDS)
    pipeline.execute()


def read(redis: Redis, key: str, name: str) -> bytes | None:
    count, first = cast(list[bytes | None], redis.hmget(key, [name, f"{name}:0"]))
    if count is None:
        return None
    pipeline = redis.pipeline(transaction=False)
    for index in range(1, int(count)):
        pipeline.hget(key, f"{name}:{index}")
    chunks = [first or b"", *pipeline.execute()]
    return None if None in chunks else b"".join(chunks)  # deleted while it was being read
