"""Submitting, following and cancelling jobs."""

import math
from collections.abc import AsyncIterable, Iterator
from contextlib import contextmanager, suppress
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.sse import EventSourceResponse
from redis.exceptions import RedisError

from app.backend import Backend, UsesBackend
from app.bodies import JsonBody, JsonBytes, describe, in_turn
from app.idempotency import REPLAYED, IdempotencyKey, once_for
from app.listing import JobFilters
from app.uploads import with_saved
from app.waiting import Prefer, follow, wait_for, with_links
from app.webhooks import require_allowed
from sublod.analyses.inputs import pooling_inputs, table_inputs
from sublod.analyses.prediction_inputs import prediction_inputs
from sublod.errors import InputError, NotFoundError
from sublod.schemas.common import Page
from sublod.schemas.datasets import EXAMPLE_DATASET
from sublod.schemas.jobs import Job, JobRequest
from sublod.store.queue import Lane, send
from sublod.tables.reading import table_from_json
from sublod.tables.table import Table

router = APIRouter(prefix="/v1/jobs", tags=["jobs"])

_REQUEST = JsonBody[JobRequest](JobRequest)
_SMALL_TABLE = 2**20  # bytes
_EXAMPLES: dict[str, Any] = {
    "Impute and pool": {
        "kind": "impute",
        "dataset": EXAMPLE_DATASET,
        "analyses": [{"formula": "log(lead) ~ log(zinc) + site"}],
        "seed": 1,
    },
    "Five imputations": {"kind": "impute", "dataset": EXAMPLE_DATASET, "m": 5},
    "Fit": {"kind": "fit", "dataset": EXAMPLE_DATASET, "formula": "log(lead) ~ log(zinc)"},
    "Correlate": {"kind": "correlate", "dataset": EXAMPLE_DATASET},
    "Describe": {"kind": "describe", "dataset": EXAMPLE_DATASET, "by": "site"},
    "Selective imputation": {
        "kind": "impute",
        "dataset": EXAMPLE_DATASET,
        "method": "smi_knn",
        "response": "zinc",
        "k": 2,
    },
}
_CONTENT = {
    "schema": _REQUEST.schema,
    "examples": {name: {"value": value} for name, value in _EXAMPLES.items()},
}


@router.post("", status_code=202, openapi_extra=describe({"application/json": _CONTENT}))
async def submit_job(
    body: JsonBytes,
    response: Response,
    backend: UsesBackend,
    prefer: Prefer = None,
    key: IdempotencyKey = None,
) -> Job:
    """Start a job. A request that cannot work is refused now, with 422."""
    job = await run_in_threadpool(_accept, body, key, response, backend)
    response.headers["Location"] = job.links["self"]
    with suppress(RedisError, NotFoundError):  # it is accepted, so its id must reach the client
        return await wait_for(backend, job.id, prefer, response)
    return job


@router.get("")
def list_jobs(filters: Annotated[JobFilters, Query()], backend: UsesBackend) -> Page[Job]:
    found = backend.jobs.newest_first(filters.cursor, filters.reference)
    return filters.page((own, with_links(job)) for own, job in found)


@router.get("/{id}")
async def get_job(id: str, response: Response, backend: UsesBackend, prefer: Prefer = None) -> Job:
    return await wait_for(backend, id, prefer, response)


def existing_job(id: str, backend: UsesBackend) -> Job:
    return backend.jobs.get(id)


# The lookup is a dependency because, inside the generator, its 404 would be an empty 200.
@router.get("/{id}/events", response_class=EventSourceResponse)
async def job_events(
    job: Annotated[Job, Depends(existing_job)], backend: UsesBackend
) -> AsyncIterable[Job]:
    """The job at each change, until it ends."""
    last = None
    with suppress(RedisError, NotFoundError):
        async for state in follow(backend, job.id, math.inf):
            if state != last:
                yield (last := state)


@router.delete("/{id}", response_model=Job, responses={204: {"description": "Removed."}})
def delete_job(id: str, backend: UsesBackend) -> Job | Response:
    """Cancel a job that has not ended. Remove one that has, with all its data."""
    if backend.jobs.dismiss(id):
        return with_links(backend.jobs.get(id))
    backend.jobs.remove(id)
    return Response(status_code=204)


def _accept(body: bytes, key: str | None, response: Response, backend: Backend) -> Job:
    once = once_for(backend.owner, key, body)
    if job := backend.jobs.earlier(once):
        response.headers.update(REPLAYED)
        return with_links(job)
    backend.jobs.require_place()
    with in_turn(len(body)):
        request = _REQUEST.parse(body)
        if request.webhook:
            require_allowed(request.webhook, backend.settings)
        inputs = _inputs(request, backend)
    job, units = backend.jobs.create(request.kind, inputs, request, once, _lane(request, inputs))
    send(backend.shared.celery, units)
    return with_links(job)


def _lane(request: JobRequest, inputs: dict[str, bytes]) -> Lane:
    """A first guess. A job that proves larger moves to the other lane."""
    grows_forests = request.kind == "train" or getattr(request, "is_selective", False)
    return "large" if grows_forests or len(inputs.get("table", b"")) > _SMALL_TABLE else "small"


def _inputs(request: JobRequest, backend: Backend) -> dict[str, bytes]:
    if request.kind == "pool":
        with _named_in("imputation"):
            _require(backend.jobs.get(request.imputation), "impute", "imputation", "no_imputations")
            return pooling_inputs(request, backend.jobs.load)
    with _named_in("dataset"):
        given = request.dataset
        dataset = backend.datasets.table(given) if isinstance(given, str) else given
    if not isinstance(dataset, Table):
        dataset = with_saved(dataset, backend)
    if request.kind == "predict":
        with _named_in("model"):
            _require(backend.jobs.get(request.model), "train", "model", "no_model")
            return prediction_inputs(request, dataset, backend.jobs.load)
    return table_inputs(
        request, dataset if isinstance(dataset, Table) else table_from_json(dataset)
    )


@contextmanager
def _named_in(field: str) -> Iterator[None]:
    """An id in the body that leads nowhere is a fault of that field, and no 404."""
    try:
        yield
    except NotFoundError as error:
        raise InputError(f"unknown_{field}", str(error), field=field) from None


def _require(source: Job, kind: str, field: str, code: str) -> None:
    if (source.kind, source.status) != (kind, "successful"):
        message = f"This needs a successful {kind} job. That {source.kind} job is {source.status}."
        raise InputError(code, message, field=field)
