"""Requests for work, and the job that tracks one."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Discriminator, Field, Tag

from sublod import limits
from sublod.schemas.common import ID_PATTERN, Confidence, Problem, Request
from sublod.schemas.datasets import DatasetIn
from sublod.stats.regression import Family

Status = Literal["accepted", "running", "successful", "failed", "dismissed"]
Id = Annotated[str, Field(pattern=ID_PATTERN)]
FormulaText = Annotated[
    str, Field(max_length=limits.FORMULA_LENGTH, examples=["log(lead) ~ log(zinc)"])
]
Columns = Annotated[list[str] | None, Field(min_length=1, description="Default: the analytes.")]
Seed = Annotated[int, Field(strict=True, ge=0, lt=2**64)]


class Analysis(Request):
    formula: FormulaText
    family: Family = "gaussian"
    confidence: Confidence = 0.95


class TableOptions(Request):
    """A request for work on a table, less the table."""

    kind: str
    seed: Seed | None = Field(None, description="Without one, a seed is drawn and reported.")


class ImputeOptions(TableOptions):
    kind: Literal["impute"]
    method: Literal["auto", "chained"] = "auto"
    m: int | None = Field(
        None,
        ge=1,
        le=limits.IMPUTATIONS,
        description="Imputations. By default, as many as the missing information needs.",
    )
    iterations: int | None = Field(
        None,
        ge=1,
        le=limits.ITERATIONS,
        description="Sweeps before each imputation. By default, as many as mixing needs.",
    )
    columns: list[str] | None = Field(
        None,
        min_length=1,
        description="The imputation model's columns, besides those of the analyses. Default: all.",
    )
    analyses: list[Analysis] = Field([], max_length=limits.ANALYSES)


class FitOptions(TableOptions):
    kind: Literal["fit"]
    formula: FormulaText
    confidence: Confidence = 0.95
    intervals: Literal["auto", "wald", "profile"] = Field(
        "auto", description="auto profiles the likelihood if a variable has under 100 detects."
    )


class CorrelateOptions(TableOptions):
    kind: Literal["correlate"]
    columns: Columns = None
    adjust: list[str] = Field([], description="Columns whose linear effects are taken out.")
    confidence: Confidence = 0.95


class DescribeOptions(TableOptions):
    kind: Literal["describe"]
    columns: Columns = None
    by: str | list[str] = Field([], description="Columns whose values form the groups.")
    quantiles: list[Annotated[float, Field(gt=0, lt=1)]] = Field(
        [0.05, 0.25, 0.5, 0.75, 0.95], max_length=100
    )
    ros_constant: float = Field(
        0.375, ge=0, le=0.5, description="Of the plotting positions: Blom's 0.375, or Weibull's 0."
    )
    confidence: Confidence = 0.95


class WithDataset(Request):
    dataset: Annotated[
        Annotated[Id, Tag("<id>")] | Annotated[DatasetIn, Tag("<inline>")],
        Discriminator(lambda value: "<id>" if isinstance(value, str) else "<inline>"),
    ]


class ImputeRequest(WithDataset, ImputeOptions):
    """Multiple imputation, and the pooled estimates of any analyses."""


class FitRequest(WithDataset, FitOptions):
    """A linear model by maximum likelihood, with any of its variables censored or missing."""


class CorrelateRequest(WithDataset, CorrelateOptions):
    """Censored correlations for every pair of columns."""


class DescribeRequest(WithDataset, DescribeOptions):
    """Summaries of each analyte by maximum likelihood, Kaplan-Meier and robust ROS."""


class PoolRequest(Request):
    """New analyses of a finished imputation."""

    kind: Literal["pool"]
    imputation: Id = Field(description="The id of a successful impute job.")
    analyses: list[Analysis] = Field(min_length=1, max_length=limits.ANALYSES)
    seed: Seed | None = Field(None, description="Has no effect: pooling draws nothing.")


TableRequest = ImputeRequest | FitRequest | CorrelateRequest | DescribeRequest
JobRequest = Annotated[TableRequest | PoolRequest, Field(discriminator="kind")]
KINDS = ("impute", "pool", "fit", "correlate", "describe")


class Job(BaseModel):
    id: str
    kind: str
    status: Status
    progress: float = Field(ge=0, le=1)
    error: Problem | None
    created: datetime
    finished: datetime | None
    links: dict[str, str] = {}

    @property
    def ended(self) -> bool:
        return self.status not in ("accepted", "running")
