"""The mappings that a lab has saved, by name. They stay until they are deleted."""

from typing import Any, cast

from redis import Redis

from sublod.codec import pack, unpack
from sublod.schemas.datasets import Mapping
from sublod.store.connection import NotFoundError

_KEY = "sublod:mappings"


class Mappings:
    def __init__(self, redis: Redis) -> None:
        self.redis = redis

    def save(self, name: str, mapping: Mapping) -> bool:
        """True if the name is new. What was not set stays open to proposals."""
        return bool(self.redis.hset(_KEY, name, pack(mapping.as_given())))

    def get(self, name: str) -> Mapping:
        if (data := self.redis.hget(_KEY, name)) is None:
            raise _not_found(name)
        return Mapping.model_validate(unpack(dict[str, Any], cast(bytes, data)))

    def names(self) -> list[str]:
        return sorted(name.decode() for name in cast(list[bytes], self.redis.hkeys(_KEY)))

    def delete(self, name: str) -> None:
        if not self.redis.hdel(_KEY, name):
            raise _not_found(name)


def _not_found(name: str) -> NotFoundError:
    return NotFoundError(f"There is no mapping {name!r}.")
