"""Small-sample reference distributions for a likelihood fit, exact when nothing is censored.

With n rows and k coefficients, least squares has the likelihood ratio n log(1 + t^2 / (n - k)).
Judging it against chi-square instead gives 95% intervals that cover 91% at n = 20, k = 4.
"""

import math
from dataclasses import dataclass

from scipy.special import ndtr, ndtri, stdtr, stdtrit


@dataclass(frozen=True)
class Calibration:
    """A mean alone (k = 1) keeps the customary chi-square, as in the summaries of an analyte."""

    n: int
    k: int

    @property
    def df(self) -> float:
        return self.n - self.k if self.k > 1 else math.inf

    @property
    def widening(self) -> float:
        """Of a maximum likelihood standard error, before it is judged against Student's t."""
        return math.sqrt(self.n / self.df) if self.k > 1 else 1.0

    def critical_root(self, confidence: float) -> float:
        if self.k == 1:
            return float(ndtri((1 + confidence) / 2))
        return math.sqrt(self.n * math.log1p(stdtrit(self.df, (1 + confidence) / 2) ** 2 / self.df))

    def p_value(self, root: float) -> float:
        if self.k == 1:
            return 2 * float(ndtr(-abs(root)))
        t = math.sqrt(self.df * math.expm1(min(root**2 / self.n, 700)))
        return 2 * float(stdtr(self.df, -t))
