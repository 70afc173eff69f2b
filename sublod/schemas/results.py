"""What a finished job reports."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from sublod.schemas.analyses import Derived
from sublod.schemas.common import Notice
from sublod.schemas.verdict import Verdict
from sublod.stats.derived import IntervalScale
from sublod.stats.regression.fits import Family


class Row(BaseModel):
    term: str
    estimate: float
    std_error: float
    ci_low: float
    ci_high: float
    p_value: float


class PooledRow(Row):
    df: float | None = Field(description="Barnard-Rubin degrees of freedom; null if infinite.")
    fmi: float = Field(description="Fraction of missing information.")
    riv: float = Field(description="Relative increase in variance.")
    mc_error: float = Field(description="Standard error of the estimate between seeds.")


class BareRow(BaseModel):
    """An estimate from imputations that support no inference."""

    term: str
    estimate: float
    std_error: None = None
    ci_low: None = None
    ci_high: None = None
    p_value: None = None


class MeanRow(BareRow):
    spread: float | None = Field(description="The SD between imputations; no standard error.")
    df: None = None
    fmi: None = None
    riv: None = None
    mc_error: None = None


class FactorTest(BaseModel):
    """The D1 test that all coefficients of a factor or a spline are zero."""

    term: str
    statistic: float
    df1: int
    df2: float
    p_value: float
    riv: float


class RandomIntercept(BaseModel):
    group: str
    n_groups: int
    sd: float = Field(description="The root of its variance's mean over the imputations.")


class ImputationUsed(BaseModel):
    """The imputations behind an estimate, which may be its own."""

    set: int = Field(description="Estimates with one number share them. 0 is the job's own.")
    method: str
    m: int
    compatible: bool = Field(description="Whether the analysis's likelihood was part of them.")
    converged: bool


class Fitted(BaseModel):
    random: list[RandomIntercept] = []
    sigma: float | None = Field(None, description="The residual SD of a gaussian model.")
    knots: dict[str, list[float]] = Field({}, description="Of each spline, with the boundary's.")
    imputation: ImputationUsed | None = None
    error: str | None = Field(None, description="Why there are no estimates, if there are none.")


class AnalysisResult(Fitted):
    formula: str
    family: Family
    confidence: float
    levels: dict[str, list[str]] = Field(
        {},
        description="Of each factor, the reference first. A response's second is its event.",
    )
    pooled: list[PooledRow] | list[MeanRow] = []
    tests: list[FactorTest] = []
    per_imputation: list[list[Row]] | list[list[BareRow]] = []


class PanelRow(PooledRow):
    q_value: float | None = Field(None, description="Across the panel; null for the intercept.")


class PanelTest(FactorTest):
    q_value: float | None = None


class PanelMember(Fitted):
    name: str
    pooled: list[PanelRow] = []
    tests: list[PanelTest] = []


class PanelResult(BaseModel):
    formula: str
    family: Family
    confidence: float
    analytes: list[PanelMember]


class DerivedRow(BaseModel):
    """All but the estimate is null where a group has too few rows for an interval."""

    group: dict[str, str | None]
    n: int
    scale: IntervalScale | None = Field(None, description="On which the interval was formed.")
    estimate: float | None = None
    std_error: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    p_value: float | None = Field(None, description="Of a correlation of 0, or a ratio of 1.")
    df: float | None = None
    fmi: float | None = None
    riv: float | None = None
    mc_error: float | None = None
    error: str | None = Field(None, description="Why there is no estimate, or no interval.")


class SampleRow(BaseModel):
    """The median and the central interval of one sample's value over the imputations."""

    row: int = Field(description="Counted from 1, as `.id` is.")
    estimate: float
    ci_low: float
    ci_high: float


class DerivedResult(Derived):
    pooled: list[DerivedRow] = []
    samples: list[SampleRow] = []
    imputation: ImputationUsed | None = None
    error: str | None = Field(None, description="Why there are no estimates, if there are none.")


class ColumnDiagnostics(BaseModel):
    name: str
    scale: Literal["log", "identity", "categorical"]
    n_imputed: int
    r_hat: float | None
    ess: float | None


class Diagnostics(BaseModel):
    converged: bool
    chains: int
    iterations: int = Field(description="The fewest sweeps between two imputations of a chain.")
    sweeps: int = Field(description="Over all chains, the burn-in included.")
    r_hat: float | None = Field(description="The largest; null if the chains were too short.")
    ess: float | None = Field(description="The smallest effective sample size.")
    columns: list[ColumnDiagnostics]


class Provenance(BaseModel):
    seed: int
    settings: dict[str, Any]
    input_hash: str = Field(description="SHA-256 of the table as it was read.")
    versions: dict[str, str]


class Result(BaseModel):
    notices: list[Notice]
    provenance: Provenance


class PooledResult(Result):
    method: str
    m: int
    analyses: list[AnalysisResult]
    panels: list[PanelResult] = []
    derived: list[DerivedResult] = []


class ImputeResult(PooledResult):
    kind: Literal["impute"] = "impute"
    diagnostics: Diagnostics
    verdict: Verdict | None = Field(None, description="If it was asked for.")


class PoolResult(PooledResult):
    kind: Literal["pool"] = "pool"
