"""What every method reports."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sublod.stats.arrays import Floats


@dataclass(frozen=True)
class Summary:
    """Rows are (estimate, low, high). NaN is a figure that the method cannot give."""

    moments: Floats  # (3, 3) the mean, the SD and the geometric mean
    quantiles: Floats  # (q, 3)
    ucl: float  # the one-sided 95% upper confidence limit of the mean
    mean_std_error: float
    sdlog: float

    def with_logs_of(self, other: Self) -> Self:
        moments = np.vstack([self.moments[:2], other.moments[2]])
        return replace(self, moments=moments, sdlog=other.sdlog)

    def at_least(self, floor: float) -> Self:
        moments, quantiles = self.moments.clip(min=floor), self.quantiles.clip(min=floor)
        return replace(self, moments=moments, quantiles=quantiles)
