"""The forked child that computes a job's units.

Only SIGKILL stops a compiled kernel, so this is what makes cancelling prompt. It also confines
a crash, and gives all of a job's memory back.
"""

import json
import logging
import os
import resource
import signal
import time
from contextlib import suppress
from dataclasses import asdict
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import NoReturn

from sublod.processes import end_with_parent
from sublod.store.units import Lease, Units
from worker.compute import compute

_REPORT_SECONDS = 0.125
_NICENESS = 10  # of large units, so that small ones get the processor first

_log = logging.getLogger(__name__)


class Child:
    """For each lease, its `pipe` has numbers for progress, and then a list of units."""

    def __init__(self, first: Lease, units: Units, memory_mb: int | None) -> None:
        self._first = first
        self.pipe, theirs = Pipe()
        self._pid = os.fork()
        if self._pid == 0:
            self.pipe.close()
            _serve(first, units, memory_mb, theirs)
        theirs.close()

    def takes(self, lease: Lease) -> bool:
        """Hand it a further unit, if it is alive and was made for that job and lane."""
        if (lease.job, lease.lane) != (self._first.job, self._first.lane) or self.has_stopped:
            return False
        with suppress(OSError):  # its pipe then tells of its end
            self.pipe.send_bytes(json.dumps(asdict(lease)).encode())
        return True

    @property
    def has_stopped(self) -> bool:
        """It has ended, or someone has frozen it."""
        states = os.WSTOPPED | os.WEXITED | os.WNOHANG | os.WNOWAIT
        return os.waitid(os.P_PID, self._pid, states) is not None

    def end(self) -> None:
        self.pipe.close()
        os.kill(self._pid, signal.SIGKILL)
        os.waitpid(self._pid, 0)


def _serve(lease: Lease, units: Units, memory_mb: int | None, pipe: Connection) -> NoReturn:
    last_report = time.monotonic()

    def progress(done: float) -> None:
        nonlocal last_report
        if time.monotonic() - last_report > _REPORT_SECONDS:
            last_report = time.monotonic()
            pipe.send_bytes(json.dumps(done).encode())

    try:
        end_with_parent(signal.SIGKILL)
        os.nice(_NICENESS * (lease.lane == "large"))
        _limit_memory(memory_mb)
        with suppress(EOFError):
            while True:
                ready = compute(lease, units, progress)
                pipe.send_bytes(json.dumps([unit.decode() for unit in ready]).encode())
                lease = Lease(**json.loads(pipe.recv_bytes()))
    except Exception:
        _log.exception("unit interrupted", extra={"fields": {"job_id": lease.job}})
    finally:
        os._exit(0)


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
