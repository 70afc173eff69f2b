"""Probes for supervisors and load balancers, and metrics for Prometheus."""

from collections.abc import Iterator
from dataclasses import dataclass

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.metrics_core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from redis.exceptions import RedisError

from app.backend import Shared
from app.problems import ProblemError
from sublod.store.pulse import have_workers
from sublod.store.upkeep import totals

router = APIRouter(tags=["health"])

_COUNTS = {
    "jobs": ("sublod_jobs", "Jobs that have ended.", ["kind", "status"], 1),
    "job_milliseconds": ("sublod_job_seconds", "From acceptance to end.", ["kind", "status"], 1000),
    "units": ("sublod_units", "Attempts at units of work.", ["outcome"], 1),
}


@router.get("/healthz")
async def alive() -> dict[str, str]:
    """The API process answers."""
    return {"status": "ok"}


@router.get("/readyz")
def ready(request: Request) -> dict[str, str]:
    """A job would run: Redis answers, and a worker with compiled kernels takes messages."""
    shared: Shared = request.app.state.shared
    if shared.redis_is_away:
        raise RedisError
    if not have_workers(shared.redis):
        raise ProblemError(503, "no_worker", "No worker is ready yet.")
    return {"status": "ok"}


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(request: Request) -> Response:
    """Totals over all keys. Those of requests are this API process's own."""
    text = generate_latest() + generate_latest(_Store(request.app.state.shared))
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


@dataclass
class _Store(Collector):
    shared: Shared

    def collect(self) -> Iterator[Metric]:
        try:
            found, has_workers = totals(self.shared.redis), have_workers(self.shared.redis)
        except RedisError:
            yield GaugeMetricFamily("sublod_store_up", "Whether Redis answers.", 0)
            return
        for name, text, value in (
            ("store_up", "Whether Redis answers.", 1),
            ("workers_ready", "Whether any worker takes units.", has_workers),
            ("units_running", "Units that a worker holds.", found.running),
            ("webhooks_pending", "Webhooks that are still to be delivered.", found.webhooks),
            ("store_used_bytes", "The memory that Redis uses.", found.used_bytes),
            ("store_max_bytes", "Its maxmemory; 0 if it has none.", found.most_bytes),
        ):
            yield GaugeMetricFamily(f"sublod_{name}", text, value)
        queued = GaugeMetricFamily("sublod_units_queued", "Units that wait.", labels=["lane"])
        for lane, count in found.queued.items():
            queued.add_metric([lane], count)
        yield queued
        for key, (name, text, labels, per) in _COUNTS.items():
            family = CounterMetricFamily(name, text, labels=labels)
            for (own, *values), count in found.counts.items():
                if own == key:
                    family.add_metric(values, count / per)
            yield family
