"""What an outcome is regressed on: the covariates, the analysed measurements, and curved terms."""

from collections.abc import Mapping

import numpy as np

from sublod.stats.arrays import Floats, Ints
from sublod.stats.imputation.joint.structure import Roles
from sublod.stats.imputation.setting import Curves
from sublod.stats.imputation.variables import Categorical
from sublod.stats.imputation.working import WorkingTable

_ALIASED = 1e-6


class Predictors:
    """`values` (k, n) has the `straight` rows first. The curved terms follow as their departures
    from straight lines, with an SD of 1, so that a weak prior does not shrink x against x^2."""

    def __init__(self, table: WorkingTable, roles: Roles, curves: Curves | None) -> None:
        self._table, self._curves = table, curves
        variables = [*roles.covariates, *roles.analysed]
        columns = [0, *(c for v in variables for c in table.blocks[v].columns)]
        self._first = {v: columns.index(table.blocks[v].columns[0]) for v in variables}
        # Every chain and every round needs the same basis, so its fills have a seed of their own.
        self.values = table.filled(table.draw_marginals(np.random.default_rng(0)))[columns]
        self.straight, self.raw = len(columns), self._raw()
        scale = 1 / np.sqrt((self.raw**2).mean(axis=1, keepdims=True)).clip(min=1e-300)
        slopes = np.linalg.lstsq(self.values.T, (scale * self.raw).T, rcond=1e-9)[0].T
        axes, sizes, _ = np.linalg.svd(scale * self.raw - slopes @ self.values, full_matrices=False)
        sizes /= np.sqrt(table.values.shape[1])
        axes = (axes * np.sign(np.sin(1 + np.arange(len(axes))) @ axes))[:, sizes > _ALIASED]
        # From the straight rows and the terms as they are, to the departures.
        self.basis = (axes / sizes[sizes > _ALIASED]).T @ np.hstack([-slopes, np.diag(scale[:, 0])])
        self.values = np.vstack([self.values, np.zeros((len(self.basis), self.values.shape[1]))])

    def update(self, given: Floats, analysed: Floats) -> None:
        self.values[: len(given)], self.values[len(given) : self.straight] = given, analysed
        if len(self.basis):
            self.raw = self._raw()
            self.values[self.straight :] = self.basis @ np.vstack(
                [self.values[: self.straight], self.raw]
            )

    def _raw(self) -> Floats:
        if self._curves is None:
            return self.values[:0]
        raw = self.curved({}, slice(None))[:, 0]
        return raw if np.isfinite(raw).all() else np.where(np.isfinite(raw), raw, 0.0)

    def curved(self, moved: Mapping[int, Floats], rows: Ints | slice) -> Floats:
        """The terms (c, tries, rows), if some variables were `moved` to values (tries, rows)."""
        assert self._curves is not None
        working = {v: self._working(v, rows) for v in self._curves.variables}
        return self._curves.columns(working | dict(moved), rows)

    def _working(self, variable: int, rows: Ints | slice) -> Floats:
        block, first = self._table.blocks[variable], self._first[variable]
        own = self.values[first : first + len(block.columns), rows]
        return own.argmax(axis=0)[None] if isinstance(block.variable, Categorical) else own

    def bends(self, variable: int) -> bool:
        """Whether a curved term depends on a variable."""
        return bool(self._curves and len(self.basis) and variable in self._curves.variables)
