"""The mappings that a lab has saved, by name. They stay until they are deleted."""

from typing import Any, cast

from redis import Redis

from sublod.codec import pack, unpack
from sublod.errors import NotFoundError
from sublod.schemas.datasets import Mapping
from sublod.store.records import require_room, script


class Mappings:
    def __init__(self, redis: Redis, owner: str) -> None:
        self.redis, self._key = redis, f"sublod:mappings:{owner}"
        self._step = script(redis, "datasets")

    def save(self, name: str, mapping: Mapping) -> bool:
        """True if the name is new. What was not set stays open to proposals."""
        data = pack(mapping.as_given())
        require_room(self._step, {name: data})
        return bool(self.redis.hset(self._key, name, data))

    def get(self, name: str) -> Mapping:
        if (data := self.redis.hget(self._key, name)) is None:
            raise _not_found(name)
        return Mapping.model_validate(unpack(dict[str, Any], cast(bytes, data)))

    def names(self) -> list[str]:
        return sorted(name.decode() for name in cast(list[bytes], self.redis.hkeys(self._key)))

    def delete(self, name: str) -> None:
        if not self.redis.hdel(self._key, name):
            raise _not_found(name)
        self._step(args=["erased"])


def _not_found(name: str) -> NotFoundError:
    return NotFoundError(f"There is no mapping {name!r}.")
