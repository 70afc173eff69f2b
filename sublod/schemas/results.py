"""What a finished job reports."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from sublod.schemas.common import Notice
from sublod.schemas.verdict import Verdict
from sublod.stats.regression import Family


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
    """The D1 test that all coefficients of a term with a factor are zero."""

    term: str
    statistic: float
    df1: int
    df2: float
    p_value: float
    riv: float


class AnalysisResult(BaseModel):
    formula: str
    family: Family
    confidence: float
    pooled: list[PooledRow] | list[MeanRow] = []
    tests: list[FactorTest] = []
    per_imputation: list[list[Row]] | list[list[BareRow]] = []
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


class ImputeResult(PooledResult):
    kind: Literal["impute"] = "impute"
    diagnostics: Diagnostics
    verdict: Verdict | None = Field(None, description="If it was asked for.")


class PoolResult(PooledResult):
    kind: Literal["pool"] = "pool"
