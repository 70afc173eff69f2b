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
Seed = Annotated[int, Field(strict=True, ge=0, lt=2**64)]


class Analysis(Request):
    formula: str = Field(max_length=limits.FORMULA_LENGTH, examples=["log(lead) ~ log(zinc)"])
    family: Family = "gaussian"
    confidence: Confidence = 0.95


class ImputeOptions(Request):
    kind: Literal["impute"]
    seed: Seed | None = Field(None, description="Without one, a seed is drawn and reported.")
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


class ImputeRequest(ImputeOptions):
    """Multiple imputation, and the pooled estimates of any analyses."""

    dataset: Annotated[
        Annotated[Id, Tag("<id>")] | Annotated[DatasetIn, Tag("<inline>")],
        Discriminator(lambda value: "<id>" if isinstance(value, str) else "<inline>"),
    ]


class PoolRequest(Request):
    """New analyses of a finished imputation."""

    kind: Literal["pool"]
    imputation: Id = Field(description="The id of a successful impute job.")
    analyses: list[Analysis] = Field(min_length=1, max_length=limits.ANALYSES)
    seed: Seed | None = Field(None, description="Has no effect: pooling draws nothing.")


JobRequest = Annotated[ImputeRequest | PoolRequest, Field(discriminator="kind")]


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
