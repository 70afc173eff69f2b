"""What may be asked of imputations: regressions, panels of them, and derived quantities."""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from sublod import limits
from sublod.schemas.common import Confidence, Number, Request
from sublod.stats.regression.fits import Family

FormulaText = Annotated[
    str, Field(max_length=limits.FORMULA_LENGTH, examples=["log(lead) ~ log(zinc)"])
]
Expression = Annotated[str, Field(max_length=limits.FORMULA_LENGTH, examples=["lead / zinc"])]
Operand = (
    Expression
    | Annotated[list[str], Field(min_length=1, max_length=limits.COLUMNS)]
    | Annotated[dict[str, Number], Field(min_length=1, max_length=limits.COLUMNS)]
)
Statistic = Literal[
    "mean",
    "geometric_mean",
    "quantile",
    "exceedance",
    "ratio_of_means",
    "correlation",
    "rank_correlation",
    "per_sample",
]
_NEEDED_BY = {
    "probability": ("quantile",),
    "threshold": ("exceedance",),
    "against": ("ratio_of_means", "correlation", "rank_correlation"),
}


class Analysis(Request):
    formula: FormulaText
    family: Family = Field("gaussian", description="Default for a response of Surv(): cox.")
    confidence: Confidence = 0.95

    @model_validator(mode="after")
    def _survival_means_cox(self) -> Self:
        if "family" not in self.model_fields_set and re.match(r"\s*Surv\s*\(", self.formula):
            self.family = "cox"
        return self


class Panel(Analysis):
    """One analysis for each of many columns, for which the word `analyte` stands in its formula."""

    columns: list[str] | None = Field(
        None,
        min_length=1,
        max_length=limits.COLUMNS,
        description="Default: all measurements that the formula does not name.",
    )


class Derived(Request):
    statistic: Statistic = "mean"
    of: Operand = Field(description="A column, an expression, columns to sum, or their weights.")
    against: Operand | None = Field(None, description="The other side of a correlation or ratio.")
    probability: float | None = Field(None, gt=0, lt=1, description="Of a quantile.")
    threshold: Number | None = Field(None, description="Exceedance is the share above it.")
    by: str | list[str] = Field([], description="Columns whose values form the groups.")
    name: str | None = Field(None, max_length=200, description="A label for the result.")
    confidence: Confidence = 0.95

    @model_validator(mode="after")
    def _suits_the_statistic(self) -> Self:
        for name, statistics in _NEEDED_BY.items():
            if (needed := self.statistic in statistics) != (getattr(self, name) is not None):
                raise ValueError(f"{self.statistic} {'needs' if needed else 'takes no'} {name}")
        if self.by and self.statistic == "per_sample":
            raise ValueError("per_sample takes no by")
        return self


class Questions(Request):
    analyses: list[Analysis] = Field([], max_length=limits.ANALYSES)
    panels: list[Panel] = Field([], max_length=limits.ANALYSES)
    derived: list[Derived] = Field([], max_length=limits.ANALYSES)

    @property
    def asks_anything(self) -> bool:
        return bool(self.analyses or self.panels or self.derived)
