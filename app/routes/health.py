"""Probes for supervisors and load balancers."""

from fastapi import APIRouter

from app.backend import UsesBackend
from app.problems import ProblemError
from sublod.store.pulse import have_workers

router = APIRouter(tags=["health"])


@router.get("/healthz")
async def alive() -> dict[str, str]:
    """The API process answers."""
    return {"status": "ok"}


@router.get("/readyz")
def ready(backend: UsesBackend) -> dict[str, str]:
    """A job would run: Redis answers, and a worker with compiled kernels takes messages."""
    if not have_workers(backend.redis):
        raise ProblemError(503, "no_worker", "No worker is ready yet.")
    return {"status": "ok"}
