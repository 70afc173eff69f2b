"""Job records, as the API sees them. jobs.lua describes the keys and makes every change."""

import json
import uuid
from collections.abc import Iterator, Mapping
from typing import Any, cast

from redis import Redis

from sublod.codec import FORMAT, require_format
from sublod.schemas.jobs import Delivery, Job, Tracking
from sublod.store import blobs
from sublod.store.connection import NotFoundError
from sublod.store.records import Once, decoded, digest, moment, newest_first, script

_IN_JSON = ("error", "labels", "webhook")
_FIELDS = ("format", "kind", "status", "progress", "created", "finished", "reference", *_IN_JSON)


def data_key(id: str) -> str:
    return f"sublod:data:{id}"


class Jobs:
    def __init__(self, redis: Redis, retention_seconds: int | None) -> None:
        self.redis, self.retention_seconds = redis, retention_seconds
        self._step = script(redis, "jobs")

    def earlier(self, once: Once) -> Job | None:
        id = once.key and once.settle(self._step(args=["earlier", "job", once.key]))
        return self.get(id) if id else None

    def create(
        self,
        kind: str,
        inputs: Mapping[str, bytes],
        tracking: Tracking | None = None,
        once: Once | None = None,
    ) -> tuple[Job, list[bytes]]:
        """The new job and the units to send, or the key's earlier job and none."""
        id, tracking, once = uuid.uuid4().hex, tracking or Tracking(), once or Once()
        blobs.upload(self.redis, data_key(id), inputs)
        record: dict[str, Any] = {
            "format": FORMAT,
            "kind": kind,
            "retention": self.retention_seconds or 0,
            "reference": tracking.reference,
            "labels": json.dumps(tracking.labels),
            "webhook": tracking.webhook and Delivery(url=tracking.webhook).model_dump_json(),
        }
        fields = [each for field in record.items() if field[1] is not None for each in field]
        tag = _tag(tracking.reference) if tracking.reference else ""
        outcome = self._step(args=["create", id, once.key, once.fingerprint, tag, *fields])
        if isinstance(outcome, bytes):
            return self.get(once.settle(outcome) or id), []
        return self.get(id), outcome

    def get(self, id: str) -> Job:
        values = cast(list[bytes | None], self.redis.hmget(f"sublod:job:{id}", _FIELDS))
        if not (record := decoded(_FIELDS, values)):
            raise _not_found(id)
        return _job(id, record)

    def newest_first(self, cursor: str | None, reference: str | None) -> Iterator[tuple[str, Job]]:
        """Each with the cursor that continues after it."""
        found = newest_first(
            self.redis, "job", _FIELDS, cursor, _tag(reference) if reference else "*"
        )
        return ((own, _job(id, record)) for own, id, record in found)

    def due_webhooks(self, most: int, lease_seconds: float) -> list[str]:
        return [id.decode() for id in self._step(args=["due", most, int(1000 * lease_seconds)])]

    def record_attempt(self, id: str, delivery: Delivery, again_in: float | None) -> None:
        delay = -1 if again_in is None else int(1000 * again_in)
        self._step(args=["attempted", id, delivery.model_dump_json(), delay])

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


def _job(id: str, record: dict[str, str]) -> Job:
    require_format(int(record["format"]))
    read: dict[str, Any] = {key: json.loads(record[key]) for key in _IN_JSON if key in record}
    read |= {key: moment(record[key]) for key in ("created", "finished") if key in record}
    return Job.model_validate({"id": id, "error": None, "finished": None} | record | read)


def _tag(reference: str) -> str:
    return digest(reference.encode())[:32]


def _not_found(id: str) -> NotFoundError:
    return NotFoundError(f"There is no job {id}.")
