"""What jobs and datasets share: owners, listings, idempotency keys. records.lua has their keys."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.resources import files
from typing import cast

from redis import Redis
from redis.commands.core import Script
from redis.exceptions import OutOfMemoryError

from sublod.errors import InputError
from sublod.settings import DEFAULT_OWNER

STORE_FULL = "store_full", "The store is out of memory or disk. Delete old jobs and datasets."
_BATCH = 200


def script(redis: Redis, name: str) -> Script:
    parts = (files(__package__).joinpath(f"{each}.lua").read_text() for each in ("records", name))
    # A full Redis must still let jobs fail and be deleted. The steps that add data check for room.
    flags, call = "#!lua flags=allow-oom\n", "return steps[ARGV[1]](unpack(ARGV, 2))"
    return redis.register_script("".join([flags, *parts, call]))


def require_room(step: Script, blobs: Mapping[str, bytes]) -> None:
    if not step(args=["admit", sum(map(len, blobs.values()))]):
        raise OutOfMemoryError


def owner_of(redis: Redis, key: str) -> str:
    owner = cast(bytes | None, redis.hget(key, "owner"))
    return owner.decode() if owner else DEFAULT_OWNER


def digest(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()


def moment(milliseconds: str) -> datetime:
    return datetime.fromtimestamp(int(milliseconds) / 1000, UTC)


@dataclass(frozen=True)
class Once:
    """Digests of an idempotency key and of its request. Both are empty without a key."""

    key: str = ""
    fingerprint: str = ""

    def settle(self, earlier: bytes | None) -> str | None:
        """The id that this request made before, from what the step `earlier` found."""
        id, _, fingerprint = (earlier or b"").decode().partition(" ")
        if id and fingerprint != self.fingerprint:
            message = "This Idempotency-Key came with another request. Use a new key for a new one."
            raise InputError("idempotency_key_reused", message, field="Idempotency-Key")
        return id or None


def newest_first(
    redis: Redis, kind: str, owner: str, fields: Sequence[str], cursor: str | None, tag: str = "*"
) -> Iterator[tuple[str, str, dict[str, str]]]:
    """Each record after `cursor`: its own cursor, its id, and those of its fields that are set."""
    start = f"({tag}:{cursor.replace('-', ':')}" if cursor else f"({tag};"
    while members := cast(
        list[bytes],
        redis.zrevrangebylex(f"sublod:listing:{kind}:{owner}", start, f"({tag}:", 0, _BATCH),
    ):
        entries = [member.decode().split(":")[1:3] for member in members]
        pipeline = redis.pipeline(transaction=False)
        for _, id in entries:
            pipeline.hmget(f"sublod:{kind}:{id}", fields)
        for (time, id), values in zip(entries, pipeline.execute(), strict=True):
            if record := decoded(fields, values):
                yield f"{time}-{id}", id, record
        start = f"({members[-1].decode()}"


def decoded(fields: Sequence[str], values: Sequence[bytes | None]) -> dict[str, str]:
    return {key: value.decode() for key, value in zip(fields, values, strict=True) if value}
