"""The commands that run a job. Each states its own arguments, and returns them as a request."""

import inspect
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from sublod.cli.parts import ONE_THREAD

commands = typer.Typer()

Request = dict[str, Any]
File = Annotated[
    Path, Argument(exists=True, dir_okay=False, help="A lab's export: CSV, xlsx and more.")
]
Formulas = Annotated[
    list[str] | None, Option("--formula", "-f", help="As in R: 'log(lead) ~ log(zinc)'.")
]
Family = Annotated[Literal["gaussian", "binomial", "poisson", "cox"] | None, Option()]
Columns = Annotated[list[str] | None, Option("--column", "-c", help="Repeat it for each.")]
Method = Annotated[str | None, Option(help="Default: auto.")]
Earlier = Annotated[str, Argument(help="Its .sublod file or, with --server, its id.")]


@dataclass(frozen=True)
class Shared:
    """The options of every such command."""

    output: Annotated[
        list[Path] | None,
        Option(
            "--output",
            "-o",
            help=(
                "A report.html, a workbook.xlsx, result.json, a table as .csv or .parquet, or "
                "the job.sublod."
            ),
        ),
    ] = None
    table: Annotated[
        Literal["estimates", "imputations", "completed"] | None,
        Option(
            help="The table to write. Default: an imputation's imputations, or else the estimates."
        ),
    ] = None
    as_json: Annotated[bool, Option("--json", help="Print the whole result as JSON.")] = False
    seed: Annotated[int | None, Option(help="The same seed gives the same result.")] = None
    lod: Annotated[
        list[str] | None, Option(metavar="NAME=LIMIT", help="An analyte's limit of detection.")
    ] = None
    limits: Annotated[
        Path | None, Option(exists=True, dir_okay=False, help="A table of limits.")
    ] = None
    mapping: Annotated[
        str | None, Option(help="A preset, a saved mapping's name, or a JSON file of options.")
    ] = None
    settings: Annotated[
        list[str] | None,
        Option(
            "--set",
            metavar="FIELD=VALUE",
            help="Any other field of the request or option of the dataset. VALUE is JSON or text.",
        ),
    ] = None
    server: Annotated[
        str | None,
        Option(
            envvar="SUBLOD_SERVER",
            help="Run on the service at this URL, with the key in SUBLOD_API_KEY.",
        ),
    ] = None


def _command(own: Callable[..., Request]) -> None:
    shared, mine = (inspect.signature(each).parameters for each in (Shared, own))

    def command(**given: Any) -> None:
        os.environ.update(ONE_THREAD)  # before numpy loads
        from sublod.cli.running import run_command

        request = own(**{name: given.pop(name) for name in mine})
        raise typer.Exit(run_command(own.__name__, request, Shared(**given)))

    parameters = [*mine.values(), *shared.values()]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {each.name: each.annotation for each in parameters}
    commands.command(own.__name__, help=own.__doc__)(command)


@_command
def impute(
    file: File,
    formula: Formulas = None,
    family: Family = None,
    method: Method = None,
    m: Annotated[
        int | None, Option("--m", "-m", help="Imputations. Default: as many as needed.")
    ] = None,
    column: Columns = None,
    batch: Annotated[list[str] | None, Option(help="A column that groups the rows.")] = None,
    response: Annotated[str | None, Option(help="For the methods with forests.")] = None,
    verdict: Annotated[
        bool | None, Option(help="Back-test and grade. Default: for a report.")
    ] = None,
) -> Request:
    """Impute the nondetects, and pool any analyses."""
    model = {"method": method, "m": m, "columns": column, "batch": batch, "response": response}
    return {"file": file, "formula": formula, "family": family, "verdict": verdict} | model


@_command
def pool(imputation: Earlier, formula: Formulas = None, family: Family = None) -> Request:
    """Run further analyses of an earlier imputation."""
    return {"imputation": imputation, "formula": formula, "family": family}


@_command
def fit(file: File, formula: Annotated[str, Option("--formula", "-f")]) -> Request:
    """Fit a linear model by censored likelihood."""
    return {"file": file, "formula": formula}


@_command
def correlate(
    file: File,
    column: Columns = None,
    adjust: Annotated[list[str] | None, Option(help="A column to adjust for.")] = None,
) -> Request:
    """Correlate every pair of analytes."""
    return {"file": file, "columns": column, "adjust": adjust}


@_command
def describe(
    file: File,
    column: Columns = None,
    by: Annotated[list[str] | None, Option(help="A column that forms groups.")] = None,
) -> Request:
    """Summarise each analyte."""
    return {"file": file, "columns": column, "by": by}


@_command
def train(
    file: File, response: Annotated[str, Option()], method: Method = None, column: Columns = None
) -> Request:
    """Train a model that predicts a response. Keep it with -o model.sublod."""
    return {"file": file, "response": response, "method": method, "columns": column}


@_command
def predict(model: Earlier, file: File) -> Request:
    """Predict new rows with a trained model."""
    return {"model": model, "file": file}


@_command
def preview(file: File) -> Request:
    """Show how a file would be read, and the mapping that is proposed for it."""
    return {"file": file}
