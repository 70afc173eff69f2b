"""A censored multivariate normal regression, as a function to be maximised."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from sublod.stats.arrays import Bools, Floats
from sublod.stats.likelihood.marginal import NARROWEST
from sublod.stats.likelihood.rows import Rows, joint_likelihood
from sublod.stats.likelihood.tobit import Tobit, expand

_NO_RESIDUAL = 3e-5  # of a variable's own SD
_DIFFERENCE = 1e-6  # relative step for differences of the exact gradient


@dataclass(frozen=True)
class Point:
    """The likelihood at `free`, the entries of theta that are not zero by construction."""

    free: Floats
    value: float
    gradient: Floats
    gram: Floats


@cache
def _sobol(count: int, dimensions: int) -> Floats:
    from scipy.stats import qmc  # slow to import, and few fits need it

    points: Floats = qmc.Sobol(dimensions, scramble=False).random(count)
    return points


class JointLikelihood:
    """Each of d variables is regressed on q covariates and the variables before it.

    All are standardised: working z = `transform` @ z. If the first covariate is constant, they are
    centred too.
    """

    def __init__(self, covariates: Floats, lower: Floats, upper: Floats) -> None:
        """`covariates` is (q, n) and complete. `lower` and `upper` are (d, n)."""
        (self.d, self.n), self.q = lower.shape, len(covariates)
        self.size = self.q + self.d
        self.is_free: Bools = np.tri(self.d, self.size, self.q, dtype=bool)
        self._diagonal = np.cumsum(self.is_free.sum(axis=1)) - 1
        unknown = lower < upper
        missing = np.isinf(lower) & np.isinf(upper)

        z = np.concatenate([covariates, np.where(np.isinf(lower), upper, lower)])
        z[self.q :][missing] = 0.0
        counts = np.concatenate([np.full(self.q, self.n), self.n - missing.sum(axis=1)])
        centre = z.sum(axis=1) / counts * (np.ptp(covariates[0]) == 0)
        centre[0] = 0.0
        z -= centre[:, None]
        z[self.q :][missing] = 0.0
        spread = np.sqrt(np.einsum("kn,kn->k", z, z) / counts)
        z /= spread[:, None]
        self.transform = np.diag(1 / spread)
        self.transform[:, 0] -= centre / spread / (covariates[0, 0] or 1.0)
        self.log_jacobian = -float((~unknown).sum(axis=1) @ np.log(spread[self.q :]))

        self._crude_gram = z @ z.T
        partial = np.flatnonzero(unknown.any(axis=0))
        z = z[:, partial]
        self._known_gram = self._crude_gram - z @ z.T
        self._crude_gram[self.q :, self.q :] += np.diag(0.3 * unknown.sum(axis=1))
        z[self.q :][unknown[:, partial]] = 0.0
        low, high = (
            (bounds[:, partial] - centre[self.q :, None]) / spread[self.q :, None]
            for bounds in (lower, upper)
        )
        states = unknown[:, partial] * (1 + missing[:, partial])
        self.rows = _sort_rows(z, low, np.maximum(high, low + NARROWEST), states)
        self.simulated = bool((self.rows.patterns[:, 2] > 2).any())
        self.points = self.shifts = np.empty((0, self.d))

    def simulate(self, count: int, rng: np.random.Generator) -> None:
        """Use `count` new quasi-random points for each row with over two censored cells."""
        self.points = _sobol(count, self.d)
        self.shifts = rng.random((len(self.rows.repeats), self.d))

    def theta(self, free: Floats) -> Floats:
        theta = np.zeros((self.d, self.size))
        theta[self.is_free] = free
        return theta

    def at(self, free: Floats) -> Point:
        if not free[self._diagonal].min() > 0:
            return Point(free, -math.inf, free, self._known_gram)
        value, gradient, gram = joint_likelihood(
            self.theta(free), self._known_gram, self.n, self.rows, self.points, self.shifts
        )
        return Point(free, value, gradient[self.is_free], gram)

    def fits_exactly(self, point: Point) -> bool:
        """Some residual SD is vanishing, so the likelihood has no maximum."""
        return bool(point.free[self._diagonal].max() > 1 / _NO_RESIDUAL)

    def start(self) -> Floats:
        """Least squares with each censored cell at its limit."""
        root = np.linalg.cholesky(self._crude_gram / self.n + 1e-10 * np.eye(self.size))
        start: Floats = np.linalg.inv(root)[self.q :][self.is_free]
        return start

    def complete_information(self, point: Point) -> Floats:
        """What the information would be with nothing censored: cheap, and always an upper bound."""
        information = np.zeros((len(point.free), len(point.free)))
        for j, last in enumerate(self._diagonal):
            width = self.q + j + 1
            block = slice(last + 1 - width, last + 1)
            information[block, block] = point.gram[:width, :width]
            information[last, last] += self.n / point.free[last] ** 2
        return information

    def information(self, point: Point) -> Floats:
        """Minus the Hessian: in closed form for one variable, else from the exact gradient."""
        if self.d == 1:
            lower = np.tril(expand(self._as_tobit(), point.free)[2])
            return lower + np.tril(lower, -1).T
        steps = _DIFFERENCE * np.maximum(np.abs(point.free), 1.0)
        moved = [self.at(point.free + step).gradient for step in np.diag(steps)]
        slopes: Floats = (point.gradient - np.array(moved)) / steps[:, None]
        return (slopes + slopes.T) / 2

    def _as_tobit(self) -> Tobit:
        x = self.rows.values  # rows with one unknown cell are never merged, so each counts once
        bounds = self.rows.lower[0], self.rows.upper[0]
        return Tobit(self._known_gram + x @ x.T, x, *bounds, float(self.n - x.shape[1]))


def _sort_rows(values: Floats, lower: Floats, upper: Floats, states: np.ndarray) -> Rows:
    """`states` (d, r) is 0 for a known cell, 1 for a censored one and 2 for a missing one."""
    d, r = states.shape
    count = np.ones(r)
    costly = np.flatnonzero((states == 1).sum(axis=0) == 2)
    if len(costly):
        table = np.concatenate([values[:, costly], lower[:, costly], upper[:, costly]])
        order = np.lexsort(table)
        firsts = np.flatnonzero(_starts_a_run(table[:, order]))
        count[costly] = 0
        count[costly[order[firsts]]] = np.diff(firsts, append=len(costly))
    order = np.lexsort(states)
    order = order[count[order] > 0]
    firsts = np.flatnonzero(_starts_a_run(states[:, order]))
    kinds = states[:, order[firsts]].T.reshape(-1, d)
    ends = np.append(firsts[1:], len(order))[: len(firsts)]
    return Rows(
        values=values.take(order, axis=1),
        lower=lower.take(order, axis=1),
        upper=upper.take(order, axis=1),
        repeats=count[order],
        patterns=np.stack(
            [firsts, ends, (kinds == 1).sum(axis=1), (kinds > 0).sum(axis=1)], axis=1
        ),
        unknown=np.ascontiguousarray(np.argsort((kinds - 1) % 3, axis=1, kind="stable")),
    )


def _starts_a_run(columns: np.ndarray) -> Bools:
    starts = np.ones(columns.shape[1], dtype=bool)
    starts[1:] = (columns[:, 1:] != columns[:, :-1]).any(axis=0)
    return starts
