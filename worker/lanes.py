"""A worker is two Celery consumers: one for all units, and one that is kept free for small ones.

Both are forks of a process that holds the kernels, so one that dies is back at once.
"""

import logging
import mmap
import os
import signal
import time
from contextlib import suppress
from typing import NoReturn

from sublod.processes import end_with_parent
from sublod.settings import Settings
from sublod.store.queue import QUEUES
from worker.tasks import make_worker

_ENDINGS = (signal.SIGTERM, signal.SIGINT)
_RESTART_SECONDS, _STOP_SECONDS = 0.5, 0.8

_log = logging.getLogger(__name__)


def run_lanes(settings: Settings, concurrency: int) -> None:
    stopping = mmap.mmap(-1, 1)  # shared with every fork
    consumers: dict[int, bool] = {}  # by process id: whether it is the reserved one

    def start(reserved: bool) -> None:
        if (child := os.fork()) == 0:
            _consume(settings, 1 if reserved else concurrency, reserved, stopping)
        consumers[child] = reserved

    def stop(*_: object) -> None:
        """Consumers take no more, and hand their units back. After that they hold nothing."""
        stopping[0] = 1
        tell(signal.SIGTERM)
        signal.setitimer(signal.ITIMER_REAL, _STOP_SECONDS)

    def tell(number: int) -> None:
        for child in consumers:
            with suppress(ProcessLookupError):
                os.kill(child, number)

    signal.signal(signal.SIGALRM, lambda *_: tell(signal.SIGKILL))
    for number in _ENDINGS:
        signal.signal(number, stop)
    start(reserved=False)
    start(reserved=True)
    while consumers:
        child, status = os.waitpid(-1, os.WUNTRACED)
        if os.WIFSTOPPED(status):
            os.kill(child, signal.SIGKILL)
            continue
        reserved = consumers.pop(child, None)
        if reserved is not None and not stopping[0]:
            _log.warning("A consumer ended, and is being restarted.")
            time.sleep(_RESTART_SECONDS)
            if not stopping[0]:
                start(reserved)


def _consume(settings: Settings, concurrency: int, reserved: bool, stopping: mmap.mmap) -> NoReturn:
    try:
        for number in (*_ENDINGS, signal.SIGALRM):
            signal.signal(number, signal.SIG_DFL)
        end_with_parent(signal.SIGKILL)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Celery prints lines there that are no JSON
        queues = QUEUES["small"] if reserved else ",".join(QUEUES.values())
        make_worker(settings, reserved, lambda: bool(stopping[0])).worker_main(
            [
                "--quiet",
                "worker",
                f"--concurrency={concurrency}",
                f"--queues={queues}",
                "--without-gossip",
                "--without-mingle",
                "--without-heartbeat",
            ]
        )
    except Exception:
        _log.exception("A consumer failed.")
    finally:
        os._exit(0)
