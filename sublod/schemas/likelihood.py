"""The results of `fit`, `correlate` and `describe`."""

from typing import Literal

from pydantic import BaseModel, Field

from sublod.schemas.results import Result, Row

Scale = Literal["log", "identity"]


class FitRow(BaseModel):
    term: str
    estimate: float
    std_error: float
    ci_low: float | None = Field(description="Null if the likelihood sets no bound.")
    ci_high: float | None
    p_value: float
    numerical_error: float = Field(description="From simulating the likelihood; 0 if it is exact.")


class PredictorModel(BaseModel):
    """An incomplete predictor, given the complete terms and the incomplete ones before it."""

    predictor: str
    coefficients: list[FitRow]
    sigma: float


class Shortcut(BaseModel):
    """What least squares says after a common shortcut. It is biased, and there to compare."""

    n: int
    coefficients: list[Row] = []
    error: str | None = Field(None, description="Why it has no answer, if it has none.")


class Comparison(BaseModel):
    complete_cases: Shortcut
    half_lod: Shortcut


class FitResult(Result):
    kind: Literal["fit"] = "fit"
    formula: str
    n: int
    levels: dict[str, list[str]] = Field({}, description="Of each factor, from its reference on.")
    coefficients: list[FitRow]
    sigma: float
    intervals: Literal["wald", "profile"]
    predictor_model: list[PredictorModel]
    log_likelihood: float = Field(description="Of the response and the incomplete predictors.")
    log_likelihood_error: float
    aic: float
    converged: bool
    likelihood: Literal["exact", "quasi_monte_carlo"]
    comparison: Comparison


class Pair(BaseModel):
    x: str
    y: str
    n: int = Field(description="Rows in which neither is missing.")
    estimate: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    p_value: float | None = None
    partial: float | None = Field(None, description="Given all the other columns too.")
    kendall_tau: float | None = Field(None, description="Needs no model, and is not adjusted.")
    kendall_p_value: float | None = None
    means: list[float] | None = Field(
        None, description="Of x and y on their scales, if unadjusted."
    )
    sds: list[float] | None = None
    log_likelihood: float | None = None
    error: str | None = Field(None, description="Why there is no estimate, if there is none.")


class CorrelateResult(Result):
    kind: Literal["correlate"] = "correlate"
    columns: list[str] = Field(description="The order of the matrices' rows and columns.")
    scales: dict[str, Scale]
    pairs: list[Pair]
    matrix: list[list[float]] = Field(description="Positive definite.")
    partial: list[list[float]]

    @property
    def strongest_first(self) -> list[Pair]:
        return sorted(self.pairs, key=lambda pair: -abs(pair.estimate or 0))


class Figure(BaseModel):
    """Text such as `<0.5` stands where the data give only a bound."""

    estimate: float | str | None
    ci_low: float | str | None
    ci_high: float | str | None


class Quantile(Figure):
    p: float


class MethodSummary(BaseModel):
    mean: Figure
    mean_std_error: float | None
    ucl95: float | None = Field(description="The one-sided 95% upper confidence limit of the mean.")
    sd: Figure
    geometric_mean: Figure
    meanlog: Figure
    sdlog: float | None
    median: Figure
    quantiles: list[Quantile]


class LimitCount(BaseModel):
    lower: float | None
    upper: float | None
    n: int


class ScaleFit(BaseModel):
    log_likelihood: float = Field(description="Of the values in the input's units.")
    aic: float


class AnalyteSummary(BaseModel):
    analyte: str
    unit: str | None
    group: dict[str, str | None]
    n: int = Field(description="Rows with a result, censored or not.")
    n_detected: int
    n_left: int
    n_interval: int
    n_right: int
    n_missing: int
    detection_rate: float | None = Field(description="The share of results that are no nondetect.")
    limits: list[LimitCount] = Field(description="The commonest 50 intervals of censored cells.")
    scale: Scale = Field(description="The scale that mle and ros use, the same for every group.")
    scale_fits: dict[Scale, ScaleFit]
    best_scale: Scale | None = Field(description="The one with the lower AIC, in this group.")
    mle: MethodSummary | None
    kaplan_meier: MethodSummary | None
    ros: MethodSummary | None


class DescribeResult(Result):
    kind: Literal["describe"] = "describe"
    summaries: list[AnalyteSummary]
