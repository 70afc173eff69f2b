"""Rows to learn from or to predict for, in working units. Every value is an interval."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from sublod.stats.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Covariates:
    """Measurements, then an indicator for each level of each factor. Arrays are (n, q)."""

    lower: Floats
    upper: Floats
    fixed: Floats  # the known value, or else the constant S that stands in for it
    growth: Floats  # (measurements,) for a logged one, its log's change per working unit; else 0

    @cached_property
    def unknown(self) -> Bools:
        return self.lower < self.upper

    @property
    def measurements(self) -> int:
        return len(self.growth)

    @cached_property
    def at_limit(self) -> Floats:
        """As `fixed`, but a nondetect is at its own limit: L^d of equation 15."""
        return np.where(np.isfinite(self.upper), self.upper, self.fixed)

    def take(self, rows: Ints) -> Self:
        return replace(self, lower=self.lower[rows], upper=self.upper[rows], fixed=self.fixed[rows])


@dataclass(frozen=True)
class Response:
    """A number, with d = 1, or an indicator for each of d classes. Arrays are (n, d).

    Each indicator of an unknown class lies between 0 and 1.
    """

    lower: Floats
    upper: Floats
    fixed: Floats

    @property
    def has_classes(self) -> bool:
        return bool(self.fixed.shape[1] > 1)

    @cached_property
    def unknown(self) -> Bools:
        """(n,)"""
        return self.lower[:, 0] < self.upper[:, 0]

    def take(self, rows: Ints | Bools) -> Self:
        return replace(self, lower=self.lower[rows], upper=self.upper[rows], fixed=self.fixed[rows])
