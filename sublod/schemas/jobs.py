"""Requests for work, and the job that tracks one."""

from datetime import datetime
from typing import Annotated, Literal, Self, get_args

from pydantic import BaseModel, Discriminator, Field, StrictBool, Tag, model_validator

from sublod import limits
from sublod.schemas.analyses import FormulaText, Questions
from sublod.schemas.common import ID_PATTERN, Confidence, Number, Problem, Request
from sublod.schemas.datasets import DatasetIn
from sublod.stats.selective.settings import LastColumn, Order, Settings

Status = Literal["accepted", "running", "successful", "failed", "dismissed"]
Id = Annotated[str, Field(pattern=ID_PATTERN)]
Columns = Annotated[list[str] | None, Field(min_length=1, description="Default: the analytes.")]
Seed = Annotated[int, Field(strict=True, ge=0, lt=2**64)]


class TableOptions(Request):
    """A request for work on a table, less the table."""

    kind: str
    seed: Seed | None = Field(None, description="Without one, a seed is drawn and reported.")


class SelectiveOptions(Request):
    """The settings of selective imputation, which other imputation methods refuse."""

    k: int = Field(Settings.k, ge=1, le=1000, description="Neighbours that a cell needs.")
    o_min: float = Field(
        Settings.o_min, ge=0, le=1, description="A row needs more than this share of detects."
    )
    order: Order = Field(Settings.order, description="Of the columns in the chain of forests.")
    last_column: LastColumn = Field(Settings.last_column, description="How that one is drawn.")
    fixed_value: Number | None = Field(
        None, description="Stands in for unchosen nondetects. Default: the column's lowest limit."
    )
    burn_in: int = Field(Settings.burn_in, ge=0, le=100, description="Iterations to discard.")
    trees: int = Field(Settings.trees, ge=1, le=500, description="In each covariate's forest.")
    max_proposals: int = Field(
        Settings.max_proposals, ge=1, le=10_000, description="For one row in one iteration."
    )


SELECTIVE_METHODS = ("smi_knn", "smi_ld", "nmi")


class ImputeOptions(SelectiveOptions, Questions, TableOptions):
    kind: Literal["impute"]
    method: Literal["auto", "chained", "joint", "joint_normal", "smi_knn", "smi_ld", "nmi"] = "auto"
    response: str | None = Field(None, description="Needed by smi_knn, smi_ld and nmi.")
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
    batch: str | Annotated[list[str], Field(max_length=2)] | None = Field(
        None, description="One or two columns that group the rows, such as plate and subject."
    )
    remove_batch: StrictBool | str | Annotated[list[str], Field(max_length=2)] = Field(
        False, description="Takes the effects of the batch, or of those named, out of the analytes."
    )
    protect: list[str] | None = Field(
        None, description="The covariates whose effects stay. Default: all but the analytes."
    )
    verdict: bool = Field(
        False, description="Adds a back-test, a sensitivity analysis and grades, in twice the time."
    )

    @property
    def is_selective(self) -> bool:
        return self.method in SELECTIVE_METHODS

    @model_validator(mode="after")
    def _suits_the_method(self) -> Self:
        if self.is_selective and self.response is None:
            raise ValueError(f"Method {self.method} needs a response")
        if self.is_selective and self.verdict:
            raise ValueError(f"Method {self.method} has no intervals to give a verdict on")
        if self.is_selective and (self.batch or self.panels or self.derived):
            raise ValueError(f"Method {self.method} takes no batch, panels or derived")
        if self.remove_batch and (not self.batch or self.method == "chained"):
            raise ValueError("remove_batch needs a batch, and a method other than chained")
        if self.protect is not None and not self.remove_batch:
            raise ValueError("protect is a setting of remove_batch")
        for name, field in SelectiveOptions.model_fields.items():
            if not self.is_selective and getattr(self, name) != field.default:
                raise ValueError(f"{name} is a setting of smi_knn, smi_ld and nmi alone")
        return self


class TrainOptions(SelectiveOptions, TableOptions):
    kind: Literal["train"]
    response: str
    method: Literal["auto", "smi_knn", "smi_ld", "nmi", "ni"] = "auto"
    columns: list[str] | None = Field(None, min_length=1, description="Default: all others.")
    m: int | None = Field(
        None, ge=1, le=100, description="Iterations after the burn-in. Default: 5, or 1 under auto."
    )


class PredictOptions(TableOptions):
    kind: Literal["predict"]
    model: Id = Field(description="The id of a successful train job.")
    confidence: Confidence = 0.9
    seed: Seed | None = Field(None, description="Has no effect: a model holds its own draws.")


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


class Tracking(Request):
    """The client's own marks on a job. They have no effect on its result."""

    reference: Annotated[str, Field(min_length=1, max_length=200)] | None = Field(
        None, description="Such as an order number, by which the job can be found."
    )
    labels: dict[
        Annotated[str, Field(pattern=r"^[A-Za-z0-9_./-]{1,64}$")],
        Annotated[str, Field(max_length=200)],
    ] = Field({}, max_length=32)
    webhook: Annotated[str, Field(min_length=1, max_length=2000)] | None = Field(
        None, description="A URL that is told when the job ends. The operator must allow it."
    )


class WithDataset(Tracking):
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


class TrainRequest(WithDataset, TrainOptions):
    """A stored model that predicts a response from censored covariates."""


class PredictRequest(WithDataset, PredictOptions):
    """A stored model's predictions for new rows, with intervals."""


class PoolOptions(Questions):
    kind: Literal["pool"]
    imputation: Id = Field(description="The id of a successful impute job.")
    seed: Seed | None = Field(None, description="If it imputes again. Default: that job's seed.")

    @model_validator(mode="after")
    def _asks_something(self) -> Self:
        if not self.asks_anything:
            raise ValueError("A pool job needs analyses, panels or derived")
        return self


class PoolRequest(Tracking, PoolOptions):
    """New analyses of a finished imputation."""


TableRequest = ImputeRequest | FitRequest | CorrelateRequest | DescribeRequest | TrainRequest
JobRequest = Annotated[TableRequest | PoolRequest | PredictRequest, Field(discriminator="kind")]
Kind = Literal["impute", "pool", "fit", "correlate", "describe", "train", "predict"]
KINDS = get_args(Kind)
OPTIONS: dict[str, type[TableOptions]] = {  # of the kinds that work on a table
    "impute": ImputeOptions,
    "fit": FitOptions,
    "correlate": CorrelateOptions,
    "describe": DescribeOptions,
    "train": TrainOptions,
    "predict": PredictOptions,
}
TABLES = {"impute": ("imputations", "completed"), "predict": ("completed",)}  # to download


class Delivery(BaseModel):
    """Of a job's webhook."""

    url: str
    status: Literal["pending", "delivered", "failed"] = "pending"
    attempts: int = 0
    error: str | None = Field(None, description="Of the last attempt.")


class Job(BaseModel):
    id: str
    kind: str
    status: Status
    progress: float = Field(ge=0, le=1)
    error: Problem | None
    created: datetime
    finished: datetime | None
    reference: str | None = None
    labels: dict[str, str] = {}
    webhook: Delivery | None = None
    links: dict[str, str] = {}

    @property
    def ended(self) -> bool:
        return self.status not in ("accepted", "running")
