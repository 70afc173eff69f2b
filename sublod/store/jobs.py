"""Job records, as the API sees them. jobs.lua describes the keys and makes every change."""

import json
import time
import uuid
from collections.abc import Iterator, Mapping
from typing import Any, cast

from redis import Redis

from sublod.codec import FORMAT, require_format
from sublod.errors import NotFoundError
from sublod.schemas.jobs import Delivery, Job, Tracking
from sublod.settings import DEFAULT_OWNER, Settings
from sublod.store import blobs
from sublod.store.queue import Lane
from sublod.store.reader import Reader
from sublod.store.records import (
    Once,
    decoded,
    digest,
    moment,
    newest_first,
    owner_of,
    require_room,
    script,
)

_IN_JSON = ("error", "labels", "webhook")
_FIELDS = (
    "format",
    "owner",
    "kind",
    "status",
    "progress",
    "created",
    "finished",
    "reference",
    *_IN_JSON,
)


def data_key(id: str) -> str:
    return f"sublod:data:{id}"


def load(redis: Redis, id: str, name: str) -> bytes:
    """One of a job's inputs or outputs."""
    if (data := blobs.read(redis, data_key(id), name)) is None:
        raise _not_found(id)
    return data


class TooManyJobsError(RuntimeError):
    pass


class Jobs:
    """One owner's. Another's job is not found."""

    def __init__(self, redis: Redis, settings: Settings, owner: str = DEFAULT_OWNER) -> None:
        self.redis, self.settings, self.owner = redis, settings, owner
        self._step = script(redis, "jobs")

    def require_place(self) -> None:
        if self.redis.scard(f"sublod:active:{self.owner}") >= self.settings.max_active_jobs:
            raise TooManyJobsError

    def earlier(self, once: Once) -> Job | None:
        id = once.key and once.settle(self._step(args=["earlier", "job", once.key]))
        return self.get(id) if id else None

    def create(
        self,
        kind: str,
        inputs: Mapping[str, bytes],
        tracking: Tracking | None = None,
        once: Once | None = None,
        lane: Lane = "large",
    ) -> tuple[Job, list[bytes]]:
        """The new job and the units to send, or the key's earlier job and none."""
        id, tracking, once = uuid.uuid4().hex, tracking or Tracking(), once or Once()
        require_room(self._step, inputs)
        blobs.upload(self.redis, data_key(id), inputs)
        record: dict[str, Any] = {
            "format": FORMAT,
            "kind": kind,
            "lane": lane,
            "budget": int(1000 * self.settings.job_seconds),
            "retention": self.settings.retention_seconds or 0,
            "reference": tracking.reference,
            "labels": json.dumps(tracking.labels),
            "webhook": tracking.webhook and Delivery(url=tracking.webhook).model_dump_json(),
        }
        fields = [each for field in record.items() if field[1] is not None for each in field]
        tag = _tag(tracking.reference) if tracking.reference else ""
        who = self.owner, self.settings.max_active_jobs
        outcome = self._step(args=["create", id, *who, once.key, once.fingerprint, tag, *fields])
        if outcome == 0:
            raise TooManyJobsError
        if isinstance(outcome, bytes):
            return self.get(once.settle(outcome) or id), []
        # It is accepted, so its id must reach the client even if Redis now goes away.
        now = {"status": "accepted", "progress": "0", "created": str(int(1000 * time.time()))}
        return _job(id, {key: str(own) for key, own in record.items() if own} | now), outcome

    def get(self, id: str) -> Job:
        return self._own(id, self.redis.hmget(f"sublod:job:{id}", _FIELDS))

    async def poll(self, reader: Reader, id: str) -> Job:
        return self._own(id, await reader.hmget(f"sublod:job:{id}", _FIELDS))

    def _own(self, id: str, values: Any) -> Job:
        record = decoded(_FIELDS, values)
        if not record or record.get("owner", DEFAULT_OWNER) != self.owner:
            raise _not_found(id)
        return _job(id, record)

    def newest_first(self, cursor: str | None, reference: str | None) -> Iterator[tuple[str, Job]]:
        """Each with the cursor that continues after it."""
        found = newest_first(
            self.redis, "job", self.owner, _FIELDS, cursor, _tag(reference) if reference else "*"
        )
        return ((own, _job(id, record)) for own, id, record in found)

    def load(self, id: str, name: str) -> bytes:
        if owner_of(self.redis, f"sublod:job:{id}") != self.owner:
            raise _not_found(id)
        return load(self.redis, id, name)

    def dismiss(self, id: str) -> bool:
        """Cancel a job. False if it had already ended."""
        return bool(self._step(args=["dismiss", self.get(id).id]))

    def remove(self, id: str) -> None:
        """Delete a job that has ended."""
        if not self._step(args=["remove", self.get(id).id]):
            raise _not_found(id)


class Deliveries:
    """The webhooks of all owners."""

    def __init__(self, redis: Redis) -> None:
        self.redis, self._step = redis, script(redis, "jobs")

    def due(self, most: int, lease_seconds: float) -> list[Job]:
        ids = [id.decode() for id in self._step(args=["due", most, int(1000 * lease_seconds)])]
        found = ((id, cast(Any, self.redis.hmget(f"sublod:job:{id}", _FIELDS))) for id in ids)
        return [_job(id, decoded(_FIELDS, values)) for id, values in found if values[0]]

    def record_attempt(self, id: str, delivery: Delivery, again_in: float | None) -> None:
        delay = -1 if again_in is None else int(1000 * again_in)
        self._step(args=["attempted", id, delivery.model_dump_json(), delay])


def _job(id: str, record: dict[str, str]) -> Job:
    require_format(int(record["format"]))
    read: dict[str, Any] = {key: json.loads(record[key]) for key in _IN_JSON if key in record}
    read |= {key: moment(record[key]) for key in ("created", "finished") if key in record}
    return Job.model_validate({"id": id, "error": None, "finished": None} | record | read)


def _tag(reference: str) -> str:
    return digest(reference.encode())[:32]


def _not_found(id: str) -> NotFoundError:
    return NotFoundError(f"There is no job {id}.")
