"""A unit computes in a forked child, while the task keeps its lease alive.

Only SIGKILL stops a compiled kernel, so this is what makes cancelling prompt. It also confines
a crash, and gives all of a unit's memory back.
"""

import json
import logging
import os
import resource
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import NoReturn

from redis.exceptions import RedisError

from sublod.processes import end_with_parent
from sublod.settings import Settings
from sublod.store.connection import connect_patiently
from sublod.store.units import Hold, Lease, Units
from worker.compute import compute

_BEAT_SECONDS = 0.25
_SMALL_UNIT_SECONDS = 2  # after which one makes way, if others wait for the reserved consumer
_NICENESS = 10  # of large units, so that small ones get the processor first

_log = logging.getLogger(__name__)


class Supervisor:
    def __init__(
        self, units: Units, settings: Settings, reserved: bool, is_stopping: Callable[[], bool]
    ) -> None:
        self.units, self.settings = units, settings
        self.reserved, self.is_stopping = reserved, is_stopping
        # A child's writes are fenced, so it may wait for Redis and need not lose its work.
        self._childs_units = Units(connect_patiently(settings.redis_url), settings.lease_seconds)

    def run(self, lease: Lease) -> list[bytes]:
        """Returns the units to send: those that follow, or this one again if it did not end."""
        (reader, writer), start = Pipe(duplex=False), time.monotonic()
        child = os.fork()
        if child == 0:
            reader.close()
            self._child(lease, writer)
        writer.close()
        try:
            outcome, ready = self._watch(lease, reader, child)
        finally:
            reader.close()
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
        fields = {"job_id": lease.job, "unit": lease.unit, "attempt": lease.attempt}
        fields |= {"seconds": round(time.monotonic() - start, 3)}
        level = logging.WARNING if outcome == "lost" else logging.INFO
        _log.log(level, "unit %s", outcome, extra={"fields": fields})
        return ready

    def _child(self, lease: Lease, pipe: Connection) -> NoReturn:
        """Sends numbers for progress, then a list of units."""
        last_report = time.monotonic()

        def progress(done: float) -> None:
            nonlocal last_report
            if time.monotonic() - last_report > _BEAT_SECONDS / 2:
                last_report = time.monotonic()
                pipe.send_bytes(json.dumps(done).encode())

        try:
            end_with_parent(signal.SIGKILL)
            os.nice(_NICENESS * (lease.lane == "large"))
            _limit_memory(self.settings.unit_memory_mb)
            ready = compute(lease, self._childs_units, progress)
            pipe.send_bytes(json.dumps([unit.decode() for unit in ready]).encode())
        except Exception:
            _log.exception("unit interrupted", extra={"fields": {"job_id": lease.job}})
        finally:
            os._exit(0)

    def _watch(self, lease: Lease, pipe: Connection, child: int) -> tuple[str, list[bytes]]:
        done, hold, start = 0.0, Hold.KEPT, time.monotonic()
        while True:
            beat = time.monotonic() + _BEAT_SECONDS
            try:
                while pipe.poll(max(0.0, beat - time.monotonic())):
                    message = json.loads(pipe.recv_bytes())
                    if isinstance(message, list):
                        return "ended", [unit.encode() for unit in message]
                    done = message
            except EOFError:
                return "lost", self.units.retry(lease)
            if hold == Hold.LOST:  # for a whole beat, so not by the child's own commit
                return "withdrawn", []
            if (
                os.waitid(os.P_PID, child, os.WSTOPPED | os.WEXITED | os.WNOHANG | os.WNOWAIT)
                and not pipe.poll()
            ):
                return "lost", self.units.retry(lease)  # someone has frozen it
            if self.is_stopping():
                return "handed back", self.units.release(lease, lease.lane)
            in_the_way = self.reserved and hold == Hold.SMALL_UNITS_WAIT
            if in_the_way and time.monotonic() - start > _SMALL_UNIT_SECONDS:
                return "handed back", self.units.release(lease, "large")
            with suppress(RedisError):  # the fence keeps a late commit safe, so carry on
                hold = self.units.renew(lease, done, _BEAT_SECONDS)


def _limit_memory(megabytes: int | None) -> None:
    """On Linux. Without a limit, at least the kernel ends this process before Redis."""
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    if megabytes:
        with suppress(OSError, ValueError):
            inherited = (
                int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
            )
            resource.setrlimit(resource.RLIMIT_DATA, (inherited + megabytes * 2**20,) * 2)
