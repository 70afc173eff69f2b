"""The one Celery task, and the sweeper that runs beside it."""

import gc
import logging
from typing import Any

from celery import Celery, bootsteps, signals
from redis.exceptions import RedisError

from sublod.settings import Settings
from sublod.store.connection import connect
from sublod.store.jobs import Jobs
from sublod.store.pulse import show_worker
from sublod.store.queue import TASK, make_celery, send
from sublod.store.units import Units
from worker.supervision import Supervisor

_log = logging.getLogger(__name__)


def make_worker(settings: Settings) -> Celery:
    celery, redis = make_celery(settings.redis_url), connect(settings.redis_url)
    units = Units(redis, settings.lease_seconds)
    supervisor = Supervisor(units, Jobs(redis, settings.retention_seconds))

    def run_unit(message: str) -> None:
        if lease := units.claim(message):
            send(celery, supervisor.run(lease))

    def sweep() -> None:
        try:
            show_worker(redis, settings.lease_seconds / 2)
            send(celery, units.sweep())
        except RedisError as error:
            _log.warning("The sweep failed: %s", error)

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
    return celery


def _freeze_heap(**_: object) -> None:
    """A collection in a forked child would touch, and so copy, every page of the parent's heap."""
    gc.freeze()
