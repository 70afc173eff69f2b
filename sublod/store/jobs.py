"""Job records, as the API sees them. jobs.lua describes the keys and makes every change."""

import uuid
from collections.abc import Mapping
from datetime import UTC, datetime
from importlib.resources import files
from typing import cast

from redis import Redis
from redis.commands.core import Script

from sublod.codec import FORMAT, require_format
from sublod.schemas.common import Problem
from sublod.schemas.jobs import Job
from sublod.store import blobs
from sublod.store.connection import NotFoundError

_SCRIPT = files(__package__).joinpath("jobs.lua").read_text()
_FIELDS = ("format", "kind", "status", "progress", "error", "created", "finished")


def job_script(redis: Redis) -> Script:
    return redis.register_script(_SCRIPT)


def data_key(id: str) -> str:
    return f"sublod:data:{id}"


class Jobs:
    def __init__(self, redis: Redis, retention_seconds: int | None) -> None:
        self.redis, self.retention_seconds = redis, retention_seconds
        self._step = job_script(redis)

    def create(self, kind: str, inputs: Mapping[str, bytes]) -> tuple[Job, list[bytes]]:
        """The new job, and the units to send."""
        id = uuid.uuid4().hex
        blobs.upload(self.redis, data_key(id), inputs)
        units = self._step(args=["create", id, FORMAT, kind, self.retention_seconds or 0])
        return self.get(id), units

    def get(self, id: str) -> Job:
        values = cast(list[bytes | None], self.redis.hmget(f"sublod:job:{id}", _FIELDS))
        record = {key: value.decode() for key, value in zip(_FIELDS, values, strict=True) if value}
        if not record:
            raise _not_found(id)
        require_format(int(record["format"]))
        times = {
            key: datetime.fromtimestamp(int(record[key]) / 1000, UTC) if key in record else None
            for key in ("created", "finished")
        }
        error = Problem.model_validate_json(record["error"]) if "error" in record else None
        return Job.model_validate(record | times | {"id": id, "error": error})

    def load(self, id: str, name: str) -> bytes:
        """One of a job's inputs or outputs."""
        if (data := blobs.read(self.redis, data_key(id), name)) is None:
            raise _not_found(id)
        return data

    def dismiss(self, id: str) -> bool:
        """Cancel a job. False if it had already ended."""
        return bool(self._step(args=["dismiss", id]))

    def remove(self, id: str) -> None:
        """Delete a job that has ended."""
        if not self._step(args=["remove", id]):
            raise _not_found(id)


def _not_found(id: str) -> NotFoundError:
    return NotFoundError(f"There is no job {id}.")
