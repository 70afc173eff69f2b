"""Units of work and their leases, as workers see them. jobs.lua describes the keys."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, cast

from redis import Redis

from sublod.errors import NotFoundError
from sublod.schemas.common import Problem
from sublod.store import blobs
from sublod.store.jobs import data_key
from sublod.store.queue import Lane
from sublod.store.records import STORE_FULL, script

ATTEMPTS = 3
_LOST = Problem.of(
    500,
    "worker_lost",
    f"The computation was interrupted {ATTEMPTS} times. A worker may be short of memory.",
).model_dump_json()
FULL = Problem.of(507, *STORE_FULL).model_dump_json()
_OUT_OF_TIME = Problem.of(
    422, "out_of_time", "The job used up its computing time, which SUBLOD_JOB_SECONDS sets."
).model_dump_json()


class Hold(IntEnum):
    LOST = 0  # the job has ended, or the unit has been given to another worker
    KEPT = 1
    SMALL_UNITS_WAIT = 2


@dataclass(frozen=True)
class Lease:
    job: str
    unit: str
    attempt: int
    kind: str
    lane: Lane

    @property
    def stage(self) -> int:
        return int(self.unit.partition(".")[0])

    @property
    def task(self) -> int | None:
        """None for the unit that starts a stage."""
        index = self.unit.partition(".")[2]
        return int(index) if index else None


class Units:
    """The methods that end a unit return the units to send, and do nothing for a lost lease."""

    def __init__(self, redis: Redis, lease_seconds: float) -> None:
        self.redis, self._lease_ms = redis, int(1000 * lease_seconds)
        self._step = script(redis, "jobs")

    def claim(self, message: str) -> Lease | None:
        job, unit, lane = message.split("/")
        if granted := self._step(args=["claim", job, unit, lane, self._lease_ms]):
            return Lease(job, unit, granted[0], granted[1].decode(), cast(Lane, lane))
        return None

    def renew(self, lease: Lease, progress: float, spent_seconds: float = 0) -> Hold:
        spent = int(1000 * spent_seconds)
        return Hold(self._fenced("renew", lease, self._lease_ms, progress, spent, _OUT_OF_TIME))

    def task(self, lease: Lease) -> bytes:
        return self._read(lease.job, lease.stage, f"task.{lease.task}")

    def gathered(self, lease: Lease) -> tuple[bytes, list[bytes]]:
        """The state and the parts of the stage before this one."""
        job, stage = lease.job, lease.stage - 1
        parts = range(int(self._read(job, stage, "tasks")))
        return self._read(job, stage, "state"), [self._read(job, stage, f"part.{i}") for i in parts]

    def split(
        self,
        lease: Lease,
        state: bytes,
        tasks: list[bytes],
        span: tuple[float, float],
        lane: Lane = "large",
    ) -> list[bytes]:
        named = {f"task.{index}": task for index, task in enumerate(tasks)}
        named |= {"state": state, "tasks": b"%d" % len(tasks)}
        return self._commit(
            lease, _stage_key(lease.job, lease.stage), named, "split", lane, len(tasks), *span
        )

    def deliver(self, lease: Lease, part: bytes) -> list[bytes]:
        key = _stage_key(lease.job, lease.stage)
        return self._commit(lease, key, {f"part.{lease.task}": part}, "part")

    def succeed(self, lease: Lease, outputs: Mapping[str, bytes]) -> list[bytes]:
        return self._commit(lease, data_key(lease.job), outputs, "succeed")

    def fail(self, lease: Lease, problem: Problem) -> list[bytes]:
        return list(self._fenced("fail", lease, problem.model_dump_json()))

    def retry(self, lease: Lease) -> list[bytes]:
        return list(self._fenced("retry", lease, ATTEMPTS, _LOST))

    def release(self, lease: Lease, lane: Lane) -> list[bytes]:
        return list(self._fenced("release", lease, lane))

    def abandon(self, units: list[bytes], problem: str) -> None:
        for unit in units:
            self._step(args=["abandon", unit.partition(b"/")[0], problem])

    def sweep(self) -> list[bytes]:
        """The units of dead workers and of lost messages."""
        return list(self._step(args=["sweep", self._lease_ms, ATTEMPTS, _LOST]))

    def _fenced(self, step: str, lease: Lease, *args: str | float | bytes) -> Any:
        return self._step(args=[step, lease.job, lease.unit, lease.attempt, *args])

    def _commit(
        self, lease: Lease, key: str, named: Mapping[str, bytes], step: str, *args: str | float
    ) -> list[bytes]:
        # One command at a time: had a chunk been refused in a pipeline, the step would still run.
        for field, value in blobs.fields(named):
            self._fenced("put", lease, FULL, key, field, value)
        return list(self._fenced(step, lease, *args))

    def _read(self, job: str, stage: int, name: str) -> bytes:
        if (data := blobs.read(self.redis, _stage_key(job, stage), name)) is None:
            raise NotFoundError(f"Job {job} has moved on.")
        return data


def _stage_key(job: str, stage: int) -> str:
    return f"sublod:stage:{job}:{stage}"
