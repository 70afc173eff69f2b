"""Rows that belong together: a plate, a subject, a stratum."""

from functools import cached_property
from typing import Any, Self

import numpy as np

from sublod.stats.arrays import Floats, Ints


class Groups:
    def __init__(self, codes: Ints) -> None:
        """`codes` (n,) count from 0, and each occurs."""
        self.codes, self.sizes = codes, np.bincount(codes)

    @classmethod
    def of(cls, labels: Ints) -> Self:
        """From any whole numbers (n,)."""
        return cls(np.unique(labels, return_inverse=True)[1])

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def _sorted(self) -> tuple[Ints, Ints]:
        return np.argsort(self.codes, kind="stable"), self.sizes.cumsum() - self.sizes

    def sums(self, values: np.ndarray[Any, Any]) -> Floats:
        """From (..., n) to (..., groups)."""
        order, starts = self._sorted
        sums: Floats = np.add.reduceat(values.take(order, axis=-1), starts, -1, np.float64)
        return sums

    def centred(self, values: Floats) -> Floats:
        within: Floats = values - (self.sums(values) / self.sizes)[..., self.codes]
        return within

    def within_share(self, values: Floats) -> Floats:
        """How much of the variance of each of `values` (..., n) lies within the groups."""
        share: Floats = self.centred(values).var(axis=-1) / values.var(axis=-1).clip(min=1e-300)
        return np.where(np.ptp(values, axis=-1) > 1e-12 * np.abs(values).max(axis=-1), share, 0.0)
