"""How far an imputation can be trusted on the user's own table."""

from typing import Literal

from pydantic import BaseModel, Field

Grade = Literal["good", "fair", "poor", "untested"]


class BackTest(BaseModel):
    """Errors are root mean squares on the column's scale, in its SDs."""

    raised_limit: float
    n_hidden: int = Field(description="Detects that were hidden behind it.")
    n_scored: int = Field(description="Those, and the cells that were censored already.")
    error: float
    error_half_lod: float | None = Field(description="Null where there is no such substitute.")
    error_lod_root_2: float | None
    bias: float = Field(description="Positive if the fills were too high.")
    coverage: float = Field(description="Of the cells' 90% intervals.")


class AnalyteVerdict(BaseModel):
    name: str
    grade: Grade
    reason: str
    censored_share: float
    back_test: BackTest | None


class Shifted(BaseModel):
    estimate: float
    ci_low: float
    ci_high: float


class SensitivityRow(BaseModel):
    formula: str
    term: str
    estimate: float
    tail_lower: Shifted
    tail_higher: Shifted
    largest_shift: float = Field(description="In standard errors of the estimate.")
    conclusion_changes: bool = Field(description="Whether the interval excludes zero, or its side.")


class Verdict(BaseModel):
    analytes: list[AnalyteVerdict]
    tail_factor: float = Field(
        description="By which the fills' distances from their limits change."
    )
    sensitivity: list[SensitivityRow]
