"""What a successful job gives: its result and its tables."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse

from app.backend import Backend, UsesBackend
from app.problems import ProblemError
from sublod.analyses.inputs import set_name, stored_sets
from sublod.codec import unpack
from sublod.schemas.jobs import TABLES, Job
from sublod.schemas.learning import PredictResult, SelectiveResult, TrainResult
from sublod.schemas.likelihood import CorrelateResult, DescribeResult, FitResult
from sublod.schemas.results import ImputeResult, PoolResult
from sublod.tables.export import completed_csv, stacked_csv
from sublod.tables.filled import Imputations
from sublod.tables.table import Table

router = APIRouter(prefix="/v1/jobs/{id}", tags=["results"])

_CSV: dict[str, Any] = {
    "response_class": StreamingResponse,
    "responses": {200: {"content": {"text/csv": {"schema": {"type": "string"}}}}},
}
Format = Literal["csv"]


_OF_IMPUTATIONS = ImputeResult | SelectiveResult | PoolResult
_OF_LIKELIHOODS = FitResult | CorrelateResult | DescribeResult


@router.get(
    "/result", response_model=_OF_IMPUTATIONS | _OF_LIKELIHOODS | TrainResult | PredictResult
)
def get_result(id: str, backend: UsesBackend) -> Response:
    _successful(id, backend)
    return Response(backend.jobs.load(id, "result"), media_type="application/json")


@router.get("/imputations", **_CSV)
def get_imputations(
    id: str,
    backend: UsesBackend,
    format: Format = "csv",
    include_original: Annotated[
        bool, Query(description="Put the unfilled table first, as R's mice::as.mids needs.")
    ] = False,
    analysis: Annotated[
        int, Query(ge=0, description="The imputations behind this analysis, counted from 0.")
    ] = 0,
) -> Response:
    """All imputations, stacked, with `.imp` and `.id` counted from 1."""
    chunks = stacked_csv(*_imputed(id, "imputations", backend, analysis), include_original)
    return _download(f"imputations.{format}", chunks)


@router.get("/completed", **_CSV)
def get_completed(id: str, backend: UsesBackend, format: Format = "csv") -> Response:
    """One table with each cell's best single estimate. Intervals from it are too narrow."""
    return _download(f"completed.{format}", completed_csv(*_imputed(id, "completed", backend)))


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


def _download(name: str, chunks: Iterator[bytes]) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return StreamingResponse(chunks, media_type="text/csv", headers=headers)
