"""What a successful job gives: its result, its tables and its report."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query, Response
from fastapi.responses import HTMLResponse, StreamingResponse

from app.backend import UsesBackend
from app.problems import ProblemError
from sublod.report import page, plots
from sublod.report.finished import AnyResult, Finished
from sublod.report.story import Story
from sublod.tables.export.writers import MEDIA_TYPES, Format, write

router = APIRouter(prefix="/v1/jobs/{id}", tags=["results"])

_FILE: dict[str, Any] = {
    "response_class": StreamingResponse,
    "responses": {200: {"content": {kind: {} for kind in MEDIA_TYPES.values()}}},
}
_IMAGES = {"svg": "image/svg+xml", "png": "image/png"}
_SEALED = {"Content-Security-Policy": page.POLICY}
Layout = Annotated[
    Literal["wide", "long"],
    Query(description="`long` has a row for each result, with its status, limit and interval."),
]


def _successful(id: str, backend: UsesBackend) -> Finished:
    job = backend.jobs.get(id)
    if not job.ended:
        raise ProblemError(409, "job_not_finished", f"The job is {job.status}. Wait for it to end.")
    if job.status != "successful":
        reason = job.error.detail if job.error else "It was cancelled."
        raise ProblemError(409, f"job_{job.status}", f"The job has no result. {reason}")
    return Finished(job.kind, id, backend.jobs.load)


Successful = Annotated[Finished, Depends(_successful)]


@router.get("/result", response_model=AnyResult)
def get_result(job: Successful) -> Response:
    return Response(job.json, media_type="application/json")


@router.get("/imputations", **_FILE)
def get_imputations(
    job: Successful,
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
    table = job.stacked(layout == "long", include_original, analysis)
    return _download("imputations", format, write(format, {"imputations": table}))


@router.get("/completed", **_FILE)
def get_completed(
    job: Successful,
    format: Format = "csv",
    layout: Layout = "wide",
    confidence: Annotated[float, Query(ge=0.5, le=0.99, description="Of a cell's interval.")] = 0.9,
) -> Response:
    """One table with each cell's best single estimate. Analyses of it are too certain."""
    sheets = {"completed": job.completed(layout == "long", confidence)}
    if layout == "wide":
        sheets["cells"] = job.completed(True, confidence)
    return _download("completed", format, write(format, sheets))


@router.get("/estimates", **_FILE)
def get_estimates(job: Successful, format: Format = "csv") -> Response:
    """The estimates in the result, as one flat table."""
    return _download("estimates", format, write(format, {"estimates": job.estimates()}))


@router.get("/workbook", **_FILE)
def get_workbook(job: Successful) -> Response:
    """The estimates, the completed table, its cells and the notices, in one xlsx file."""
    return _download("results", "xlsx", write("xlsx", job.sheets()))


@router.get("/report", response_class=HTMLResponse)
def get_report(job: Successful) -> Response:
    """One HTML file that needs nothing else."""
    return HTMLResponse(page.render(job), headers=_SEALED)


@router.get("/plots")
def list_plots(job: Successful) -> list[str]:
    return list(plots.available(Story(job)))


@router.get(
    "/plots/{name}.{format}",
    response_class=Response,
    responses={200: {"content": {kind: {} for kind in _IMAGES.values()}}},
)
def get_plot(
    job: Successful,
    name: str,
    format: plots.ImageFormat,
    column: Annotated[
        list[str] | None, Query(max_length=12, description="For `values`, or two for `pair`.")
    ] = None,
) -> Response:
    image = plots.draw(Story(job, column), name, format)
    return Response(image, media_type=_IMAGES[format], headers=_SEALED)


def _download(name: str, format: Format, chunks: Iterator[bytes]) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}.{format}"'}
    return StreamingResponse(chunks, 200, headers, MEDIA_TYPES[format])
