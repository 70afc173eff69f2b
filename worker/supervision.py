"""A unit computes in a child, while the task keeps its lease alive."""

import json
import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from redis.exceptions import RedisError

from sublod.settings import Settings
from sublod.store.connection import connect_patiently
from sublod.store.units import Hold, Lease, Units
from worker.child import Child

_BEAT_SECONDS = 0.25
_SMALL_UNIT_SECONDS = 2  # after which one makes way, if others wait for the reserved consumer
_IDLE_SECONDS = 1.0  # that a child waits for more of its job, whose model it has built

_log = logging.getLogger(__name__)


class Supervisor:
    def __init__(
        self, units: Units, settings: Settings, reserved: bool, is_stopping: Callable[[], bool]
    ) -> None:
        self.units, self.settings = units, settings
        self.reserved, self.is_stopping = reserved, is_stopping
        # A child's writes are fenced, so it may wait for Redis and need not lose its work.
        self._childs_units = Units(connect_patiently(settings.redis_url), settings.lease_seconds)
        self._child: Child | None = None
        self._idle: threading.Timer | None = None

    def run(self, lease: Lease) -> list[bytes]:
        """Returns the units to send: those that follow, or this one again if it did not end."""
        start, stays = time.monotonic(), False
        try:
            outcome, ready = self._watch(lease, self._child_for(lease))
            stays = outcome == "ended" and bool(ready or lease.task is not None)
        finally:
            if stays:
                self._idle = threading.Timer(_IDLE_SECONDS, self._end_child)
                self._idle.start()
            else:
                self._end_child()
        fields = {"job_id": lease.job, "unit": lease.unit, "attempt": lease.attempt}
        fields |= {"seconds": round(time.monotonic() - start, 3)}
        level = logging.WARNING if outcome == "lost" else logging.INFO
        _log.log(level, "unit %s", outcome, extra={"fields": fields})
        return ready

    def _child_for(self, lease: Lease) -> Child:
        if self._idle:
            self._idle.cancel()
            self._idle.join()  # no other thread may run at a fork
        if not (self._child and self._child.takes(lease)):
            self._end_child()
            self._child = Child(lease, self._childs_units, self.settings.unit_memory_mb)
        return self._child

    def _end_child(self) -> None:
        child, self._child = self._child, None
        if child:
            child.end()

    def _watch(self, lease: Lease, child: Child) -> tuple[str, list[bytes]]:
        pipe, done, hold, start = child.pipe, 0.0, Hold.KEPT, time.monotonic()
        while True:
            beat = time.monotonic() + _BEAT_SECONDS
            try:
                while pipe.poll(max(0.0, beat - time.monotonic())):
                    message = json.loads(pipe.recv_bytes())
                    if isinstance(message, list):
                        return "ended", [unit.encode() for unit in message]
                    done = message
            except (EOFError, ConnectionResetError):
                return "lost", self.units.retry(lease)
            if hold == Hold.LOST:  # for a whole beat, so not by the child's own commit
                return "withdrawn", []
            if child.has_stopped and not pipe.poll():
                return "lost", self.units.retry(lease)
            if self.is_stopping():
                return "handed back", self.units.release(lease, lease.lane)
            in_the_way = self.reserved and hold == Hold.SMALL_UNITS_WAIT
            if in_the_way and time.monotonic() - start > _SMALL_UNIT_SECONDS:
                return "handed back", self.units.release(lease, "large")
            with suppress(RedisError):  # the fence keeps a late commit safe, so carry on
                hold = self.units.renew(lease, done, _BEAT_SECONDS)
