"""What a successful job gives: its result and its tables."""

import json
from contextlib import suppress
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse

from app.backend import Backend, UsesBackend
from app.problems import ProblemError
from sublod.analyses.inputs import set_name, stored_sets
from sublod.codec import unpack
from sublod.errors import InputError
from sublod.schemas.jobs import TABLES, Job
from sublod.schemas.learning import PredictResult, SelectiveResult, TrainResult
from sublod.schemas.likelihood import CorrelateResult, DescribeResult, FitResult
from sublod.schemas.results import ImputeResult, PoolResult
from sublod.store.connection import NotFoundError
from sublod.tables.export.estimates import estimates
from sublod.tables.export.frames import Download, completed, stacked
from sublod.tables.export.writers import MEDIA_TYPES, Format, write
from sublod.tables.filled import Imputations
from sublod.tables.table import Table

router = APIRouter(prefix="/v1/jobs/{id}", tags=["results"])

_FILE: dict[str, Any] = {
    "response_class": StreamingResponse,
    "responses": {200: {"content": {kind: {} for kind in MEDIA_TYPES.values()}}},
}
Layout = Annotated[
    Literal["wide", "long"],
    Query(description="`long` has a row for each result, with its status, limit and interval."),
]

_OF_IMPUTATIONS = ImputeResult | SelectiveResult | PoolResult
_OF_LIKELIHOODS = FitResult | CorrelateResult | DescribeResult


@router.get(
    "/result", response_model=_OF_IMPUTATIONS | _OF_LIKELIHOODS | TrainResult | PredictResult
)
def get_result(id: str, backend: UsesBackend) -> Response:
    _successful(id, backend)
    return Response(backend.jobs.load(id, "result"), media_type="application/json")


@router.get("/imputations", **_FILE)
def get_imputations(
    id: str,
    backend: UsesBackend,
    format: Format = "csv",
    layout: Layout = "wide",
    include_original: Annotated[
        bool, Query(description="Put the unfilled table first, as R's mice::as.mids needs.")
    ] = False,
    analysis: Annotated[
        int, Query(ge=0, description="The imputations behind this analysis, counted from 0.")
    ] = 0,
) -> Response:
    """All imputations, stacked, with `.imp` and `.id` counted from 1."""
    if include_original and layout == "long":
        message = "A long table holds the original in lower and upper."
        raise InputError("invalid_request", message, field="include_original")
    filled = _imputed(id, "imputations", backend, analysis)
    return _download(format, imputations=stacked(*filled, layout == "long", include_original))


@router.get("/completed", **_FILE)
def get_completed(
    id: str,
    backend: UsesBackend,
    format: Format = "csv",
    layout: Layout = "wide",
    confidence: Annotated[float, Query(ge=0.5, le=0.99, description="Of a cell's interval.")] = 0.9,
) -> Response:
    """One table with each cell's best single estimate. Analyses of it are too certain."""
    table, imputations = _imputed(id, "completed", backend)
    is_proper = "chosen_share" not in json.loads(backend.jobs.load(id, "result"))
    cells = completed(table, imputations, True, confidence if is_proper else None)
    if layout == "long":
        return _download(format, completed=cells)
    return _download(format, completed=completed(table, imputations, False, None), cells=cells)


@router.get("/estimates", **_FILE)
def get_estimates(id: str, backend: UsesBackend, format: Format = "csv") -> Response:
    """The estimates in the result, as one flat table."""
    kind, table = _successful(id, backend).kind, None
    result = json.loads(backend.jobs.load(id, "result"))
    if kind == "predict" or any(each["samples"] for each in result.get("derived", [])):
        with suppress(NotFoundError):  # a pool job may outlive its source
            source = result["provenance"]["settings"]["imputation"] if kind == "pool" else id
            table = unpack(Table, backend.jobs.load(source, "table"))
    return _download(format, estimates=estimates(result, table))


def _successful(id: str, backend: Backend) -> Job:
    job = backend.jobs.get(id)
    if not job.ended:
        raise ProblemError(409, "job_not_finished", f"The job is {job.status}. Wait for it to end.")
    if job.status != "successful":
        reason = job.error.detail if job.error else "It was cancelled."
        raise ProblemError(409, f"job_{job.status}", f"The job has no result. {reason}")
    return job


def _imputed(id: str, name: str, backend: Backend, analysis: int = 0) -> tuple[Table, Imputations]:
    kind = _successful(id, backend).kind
    if name not in TABLES.get(kind, ()):
        raise ProblemError(404, "no_imputations", f"A {kind} job has no {name} table.")
    table = unpack(Table, backend.jobs.load(id, "table"))
    sets = stored_sets(backend.jobs.load(id, "result")) if analysis else [0]
    if analysis >= len(sets):
        raise ProblemError(404, "no_imputations", f"The job has {len(sets)} analyses, from 0.")
    return table, unpack(Imputations, backend.jobs.load(id, set_name(sets[analysis])))


def _download(format: Format, **downloads: Download) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{next(iter(downloads))}.{format}"'}
    return StreamingResponse(write(format, downloads), 200, headers, MEDIA_TYPES[format])
