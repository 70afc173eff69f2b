"""Pooling of estimates that were computed elsewhere."""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from sublod import limits
from sublod.schemas.common import Confidence, Number, Request
from sublod.schemas.results import PooledRow

Variance = Annotated[Number, Field(gt=1 / limits.MAGNITUDE)]
_EXAMPLE: dict[str, Any] = {"estimates": [13, 14, 15, 16, 17], "variances": [3, 4, 5, 6, 7]}


class Estimates(Request):
    """One entry per imputation: a number, or a list with a number for each term."""

    model_config = ConfigDict(json_schema_extra={"examples": [_EXAMPLE]})

    estimates: list[Number] | list[list[Number]] = Field(min_length=2)
    variances: list[Variance] | list[list[Variance]] = Field(description="Squared standard errors.")
    terms: list[str] | None = None
    df_complete: Annotated[Number, Field(ge=1)] | None = Field(
        None, description="Residual degrees of freedom of one analysis. Default: infinite."
    )
    confidence: Confidence = 0.95

    @model_validator(mode="after")
    def _shapes_agree(self) -> Self:
        widths = {np.size(row) for row in [*self.estimates, *self.variances]}
        if len(self.estimates) != len(self.variances) or len(widths) != 1 or widths == {0}:
            raise ValueError("Give an estimate and a variance for each imputation and term")
        if self.terms is not None and {len(self.terms)} != widths:
            raise ValueError("Give one name in terms for each estimate of an imputation")
        return self


class PooledEstimates(BaseModel):
    m: int
    pooled: list[PooledRow]
