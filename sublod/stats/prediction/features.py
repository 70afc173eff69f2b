"""The ways in which a row with unknown cells is shown to a learner."""

from functools import cached_property
from typing import Literal

import numpy as np

from sublod.stats.arrays import Floats
from sublod.stats.prediction.normal_fills import NormalFills
from sublod.stats.samples import Covariates

View = Literal["fixed", "limits", "filled", "unlogged", "both"]


class Features:
    """A property for each view, (n, features). Each row depends on that row alone."""

    def __init__(self, x: Covariates, fills: NormalFills) -> None:
        self.x, self.fills = x, fills

    def view(self, name: View) -> Floats:
        features: Floats = getattr(self, name)
        return features

    @property
    def fixed(self) -> Floats:
        """No imputation."""
        return self.x.fixed

    @cached_property
    def limits(self) -> Floats:
        """Also how far the row's limits are raised, and what is left of each value above that."""
        x = self.x
        raised = (x.at_limit - x.fixed).max(axis=1, keepdims=True)
        margins = np.where(x.unknown, x.fixed, x.fixed - raised)[:, : x.measurements]
        return np.hstack([x.fixed, margins, raised, x.at_limit.max(axis=1, keepdims=True)])

    @cached_property
    def filled(self) -> Floats:
        return self.fills.fill(self.x)

    @property
    def unlogged(self) -> Floats:
        """The fills, with logged columns back on the input's scale."""
        values, logged = self.filled.copy(), np.flatnonzero(self.x.growth)
        growth = self.x.growth[logged]
        values[:, logged] = np.expm1((growth * values[:, logged]).clip(max=30)) / growth
        return values

    @property
    def both(self) -> Floats:
        return np.hstack([self.fixed, self.filled[:, : self.x.measurements]])
