"""The one Celery task, and the sweeper that runs beside it."""

import gc
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from celery import Celery, bootsteps, signals
from redis.exceptions import RedisError

from sublod.processes import end_frozen_children
from sublod.settings import Settings
from sublod.store.connection import connect
from sublod.store.pulse import show_worker
from sublod.store.queue import TASK, make_celery, send
from sublod.store.units import Units
from worker.supervision import Supervisor

_log = logging.getLogger(__name__)


def make_worker(settings: Settings, reserved: bool, is_stopping: Callable[[], bool]) -> Celery:
    """A `reserved` one takes only small units."""
    celery, redis = make_celery(settings.redis_url), connect(settings.redis_url)
    units = Units(redis, settings.lease_seconds)
    supervisor = Supervisor(units, settings, reserved, is_stopping)

    def run_unit(message: str) -> None:
        try:
            if not is_stopping() and (lease := units.claim(message)):
                send(celery, supervisor.run(lease))
        except RedisError as error:  # the sweeper brings the unit back
            _log.warning("Redis failed: %s", type(error).__name__)

    def sweep() -> None:
        end_frozen_children()
        with suppress(RedisError):
            if not reserved:
                send(celery, units.sweep())
                show_worker(redis, settings.lease_seconds / 2)

    class Sweeper(bootsteps.StartStopStep):  # type: ignore[misc]
        """A step of the consumer, so it runs exactly while this worker takes messages."""

        requires = ("celery.worker.consumer.tasks:Tasks",)
        timer: Any = None

        def start(self, consumer: Any) -> None:
            sweep()
            self.timer = consumer.timer.call_repeatedly(settings.lease_seconds / 8, sweep)

        def stop(self, consumer: Any) -> None:
            if self.timer:
                self.timer.cancel()

    celery.task(name=TASK)(run_unit)
    celery.steps["consumer"].add(Sweeper)
    signals.worker_process_init.connect(_freeze_heap, weak=False)
    signals.setup_logging.connect(lambda **_: None, weak=False)  # so that Celery leaves ours alone
    return celery


def _freeze_heap(**_: object) -> None:
    """A collection in a forked child would touch, and so copy, every page of the parent's heap."""
    gc.freeze()
