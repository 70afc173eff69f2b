"""The example lab file, sent through a service that is started for the purpose."""

import os
import tempfile
from importlib.resources import files
from pathlib import Path

from rich.console import Console
from rich.table import Column, Table

from sublod.cli.launcher import launch
from sublod.schemas.datasets import Dataset
from sublod.schemas.jobs import Job
from sublod.schemas.results import AnalysisResult, ImputeResult

_FORMULA = "log(lead) ~ log(zinc) + land_use"


def run_demo() -> None:
    os.environ.pop("SUBLOD_API_KEYS", None)  # its service is its own, on loopback
    console = Console(highlight=False, markup=False)
    example = files("sublod.examples").joinpath("wells.csv").read_bytes()
    with (
        tempfile.TemporaryDirectory() as folder,
        launch("127.0.0.1", 0, Path(folder), workers=1) as service,
        service.client() as client,
    ):
        reply = client.post("/v1/datasets", files={"file": ("wells.csv", example)})
        dataset = Dataset.model_validate(reply.raise_for_status().json())
        console.print(_as_read(dataset))
        analyses = [{"formula": _FORMULA}]
        request = {"kind": "impute", "dataset": dataset.id, "analyses": analyses, "seed": 1}
        reply = client.post("/v1/jobs", json=request, headers={"Prefer": "wait=120"})
        job = Job.model_validate(reply.raise_for_status().json())
        reply = client.get(f"/v1/jobs/{job.id}/result")
        result = ImputeResult.model_validate(reply.raise_for_status().json())
    console.print(_estimates(result.analyses[0], result.m))
    for notice in result.notices:
        console.print(notice.message)
    console.print("The file is simulated, with a true slope of 0.8 on log(zinc).")


def _table(title: str, first: str, *numeric: str) -> Table:
    columns = (Column(name, justify="right") for name in numeric)
    return Table(first, *columns, title=title, title_justify="left")


def _as_read(dataset: Dataset) -> Table:
    title = f"wells.csv: {dataset.n_rows} samples"
    table = _table(title, "column", "role", "known", "below limit", "over range", "missing")
    for column in dataset.columns:
        counts = (column.n_detected, column.n_left, column.n_right, column.n_missing)
        table.add_row(column.name, column.role, *map(str, counts))
    return table


def _estimates(analysis: AnalysisResult, m: int) -> Table:
    title = f"{analysis.formula}, pooled over {m} imputations"
    table = _table(title, "term", "estimate", "std. error", "95% interval", "p", "FMI")
    for row in analysis.pooled:
        interval = f"{row.ci_low:.3f} to {row.ci_high:.3f}"
        figures = (f"{row.estimate:.3f}", f"{row.std_error:.3f}", interval, f"{row.p_value:.2g}")
        table.add_row(row.term, *figures, f"{row.fmi:.2f}")
    return table
