"""The results of selective imputation, `train` and `predict`."""

from typing import Literal

from pydantic import BaseModel, Field

from sublod.schemas.results import PooledResult, Result


class IterationDiagnostics(BaseModel):
    acceptance_rate: float | None = Field(description="Null if no cell was chosen.")
    proposals: int
    rows_at_bound: int = Field(description="Rows that used up max_proposals.")


class SelectiveDiagnostics(BaseModel):
    acceptance_rate: float | None = Field(description="Over all iterations.")
    iterations: list[IterationDiagnostics] = Field(description="The burn-in included.")


class SelectiveResult(PooledResult):
    kind: Literal["impute"] = "impute"
    chosen_share: float = Field(description="Of the covariates' unknown cells.")
    chosen: dict[str, list[int]] = Field(description="By column, the rows, counted from 1.")
    diagnostics: SelectiveDiagnostics


class CandidateResult(BaseModel):
    method: str
    held_out_mse: float | None = Field(description="Null if it would have taken too long.")
    held_out_rows: int = Field(description="Fewer than the model's if it fell clearly behind.")
    weight: float


class TrainResult(Result):
    kind: Literal["train"] = "train"
    method: str = Field(description="The one candidate used, or blend.")
    response: str
    classes: list[str] | None = Field(description="Null if the response is a number.")
    columns: list[str] = Field(description="Those that new rows must have.")
    held_out_mse: float = Field(description="From rows whose response no step of the fit saw.")
    held_out_rows: int
    baseline_mse: float = Field(description="Of predicting the same value for every row.")
    chosen_share: float = Field(description="Of the covariates' unknown cells, those it imputes.")
    candidates: list[CandidateResult]
    diagnostics: SelectiveDiagnostics | None = Field(description="Of the paper's variants.")


class PredictResult(Result):
    kind: Literal["predict"] = "predict"
    response: str
    confidence: float
    predictions: list[float] = Field(
        description="For two classes, the probability of the second; for more, of the likeliest."
    )
    lower: list[float] | None = Field(None, description="Of the prediction intervals.")
    upper: list[float] | None = None
    labels: list[str] | None = Field(None, description="Each row's likeliest class.")
    probabilities: dict[str, list[float]] | None = Field(None, description="By class.")
    sets: list[list[str]] | None = Field(None, description="In place of intervals, for classes.")
