"""Submitting, following and cancelling jobs."""

import math
from collections.abc import AsyncIterable
from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.sse import EventSourceResponse
from redis.exceptions import RedisError

from app.backend import Backend, UsesBackend
from app.bodies import JsonBody, JsonBytes, describe
from app.waiting import Prefer, follow, wait_for, with_links
from sublod.analyses.inputs import pooling_inputs, table_inputs
from sublod.errors import InputError
from sublod.schemas.datasets import EXAMPLE_DATASET
from sublod.schemas.jobs import Job, JobRequest, PoolRequest, TableRequest
from sublod.store.connection import NotFoundError
from sublod.store.queue import send
from sublod.tables.build import table_from_json

router = APIRouter(prefix="/v1/jobs", tags=["jobs"])

_REQUEST = JsonBody[JobRequest](JobRequest)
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
}
_CONTENT = {
    "schema": _REQUEST.schema,
    "examples": {name: {"value": value} for name, value in _EXAMPLES.items()},
}


@router.post("", status_code=202, openapi_extra=describe({"application/json": _CONTENT}))
async def submit_job(
    body: JsonBytes, response: Response, backend: UsesBackend, prefer: Prefer = None
) -> Job:
    """Start a job. A request that cannot work is refused now, with 422."""
    job = await run_in_threadpool(_accept, body, backend)
    response.headers["Location"] = job.links["self"]
    with suppress(RedisError, NotFoundError):  # it is accepted, so its id must reach the client
        return await wait_for(backend, job.id, prefer, response)
    return job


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


def _accept(body: bytes, backend: Backend) -> Job:
    request = _REQUEST.parse(body)
    try:
        inputs = (
            _pooling(request, backend) if request.kind == "pool" else _on_a_table(request, backend)
        )
    except NotFoundError as error:
        field = "imputation" if request.kind == "pool" else "dataset"
        raise InputError(f"unknown_{field}", str(error), field=field) from None
    job, units = backend.jobs.create(request.kind, inputs)
    send(backend.celery, units)
    return with_links(job)


def _on_a_table(request: TableRequest, backend: Backend) -> dict[str, bytes]:
    if isinstance(request.dataset, str):
        return table_inputs(request, backend.datasets.table(request.dataset))
    return table_inputs(request, table_from_json(request.dataset))


def _pooling(request: PoolRequest, backend: Backend) -> dict[str, bytes]:
    source = backend.jobs.get(request.imputation)
    if (source.kind, source.status) != ("impute", "successful"):
        message = (
            f"Pooling needs a successful impute job. This {source.kind} job is {source.status}."
        )
        raise InputError("no_imputations", message, field="imputation")
    return pooling_inputs(request, backend.jobs.load)
