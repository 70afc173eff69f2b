"""A unit computes in a forked child, while the task keeps its lease alive.

Only SIGKILL stops a compiled kernel, so this is what makes cancelling prompt. It also confines
a crash, and gives all of a unit's memory back.
"""

import json
import logging
import os
import signal
import time
from multiprocessing.connection import Connection, Pipe
from typing import NoReturn

from redis.exceptions import RedisError

from sublod.store.jobs import Jobs
from sublod.store.units import Lease, Units
from worker.compute import compute

_BEAT_SECONDS = 0.25

_log = logging.getLogger(__name__)


class Supervisor:
    def __init__(self, units: Units, jobs: Jobs) -> None:
        self.units, self.jobs = units, jobs

    def run(self, lease: Lease) -> list[bytes]:
        """Returns the units to send: those that follow, or this one again if its child died."""
        reader, writer = Pipe(duplex=False)
        child = os.fork()
        if child == 0:
            reader.close()
            self._child(lease, writer)
        writer.close()
        try:
            return self._watch(lease, reader)
        except EOFError:
            return self.units.retry(lease)
        finally:
            reader.close()
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)

    def _child(self, lease: Lease, pipe: Connection) -> NoReturn:
        """Sends numbers for progress, then a list of units. If the task is gone, a send ends it."""
        last_report = time.monotonic()

        def progress(done: float) -> None:
            nonlocal last_report
            if time.monotonic() - last_report > _BEAT_SECONDS / 2:
                last_report = time.monotonic()
                pipe.send_bytes(json.dumps(done).encode())

        try:
            ready = compute(lease, self.units, self.jobs, progress)
            pipe.send_bytes(json.dumps([unit.decode() for unit in ready]).encode())
        except Exception as error:
            _log.warning("Unit %s of job %s was interrupted: %r", lease.unit, lease.job, error)
        finally:
            os._exit(0)

    def _watch(self, lease: Lease, pipe: Connection) -> list[bytes]:
        done, held = 0.0, True
        while True:
            beat = time.monotonic() + _BEAT_SECONDS
            while pipe.poll(max(0.0, beat - time.monotonic())):
                message = json.loads(pipe.recv_bytes())
                if isinstance(message, list):
                    return [unit.encode() for unit in message]
                done = message
            if not held:  # for a whole beat, so it was not the child's own commit that ended it
                return []
            try:
                held = self.units.renew(lease, done)
            except RedisError as error:  # the fence keeps a late commit safe, so carry on
                _log.warning("A lease could not be renewed: %s", error)
