"""What every method reports."""

from dataclasses import dataclass

from sublod.stats.arrays import Floats


@dataclass(frozen=True)
class Summary:
    """Rows are (estimate, low, high). NaN is a figure that the method cannot give."""

    moments: Floats  # (3, 3) the mean, the SD and the geometric mean
    quantiles: Floats  # (q, 3)
    ucl: float  # the one-sided 95% upper confidence limit of the mean
    mean_std_error: float
    sdlog: float
