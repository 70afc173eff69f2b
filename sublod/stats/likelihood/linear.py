"""Maximum likelihood for a linear model in which any variable may be censored or missing."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sublod.stats.arrays import Floats
from sublod.stats.likelihood.joint import JointLikelihood
from sublod.stats.likelihood.maximise import climb, maximise, restricted_inverse, subspace

_PROFILE_STEPS = 40


@dataclass(frozen=True)
class Equation:
    """One variable's regression on the covariates and the variables before it."""

    coefficients: Floats
    std_errors: Floats
    sigma: float
    numerical_errors: Floats  # of the coefficients, from simulating rows; else zero


class LinearFit:
    """The last variable is the response. The others are the predictors that need a model."""

    def __init__(
        self,
        covariates: Floats,
        lower: Floats,
        upper: Floats,
        rng: np.random.Generator,
        through_origin: bool = False,
    ) -> None:
        """`through_origin` keeps the first covariate out of the response's equation alone."""
        self.likelihood = model = JointLikelihood(covariates, lower, upper)
        self._fixed = self._entries(model.d - 1)[: int(through_origin)]
        self.best = maximise(model, self._fixed, rng)
        self.log_likelihood = self.best.point.value + model.log_jacobian
        self.n_parameters = len(self.best.point.free) - len(self._fixed)

    def _entries(self, j: int) -> Floats:
        """The linear map from the free parameters to row `j` of theta in the input's units."""
        model = self.likelihood
        width, before = model.q + j + 1, int(model.is_free[:j].sum())
        entries = np.zeros((width, int(model.is_free.sum())))
        entries[:, before : before + width] = model.transform[:width, :width].T
        return entries

    @property
    def covariance(self) -> Floats:
        if self.best.covariance is None:
            raise ValueError("A fit with a flat likelihood has no standard errors.")
        return self.best.covariance

    def equation(self, j: int) -> Equation:
        entries = self._entries(j)
        theta = entries @ self.best.point.free
        coefficients = -theta[:-1] / theta[-1]
        slopes = -(entries[:-1] + np.outer(coefficients, entries[-1])) / theta[-1]
        others = [slopes @ replicate.free for replicate in self.best.replicates]
        return Equation(
            coefficients=coefficients,
            std_errors=np.sqrt(((slopes @ self.covariance) * slopes).sum(axis=1).clip(min=0)),
            sigma=1 / theta[-1],
            numerical_errors=np.std(others, axis=0, ddof=1) if others else np.zeros(len(slopes)),
        )

    @cached_property
    def response(self) -> Equation:
        return self.equation(self.likelihood.d - 1)

    def flattest(self) -> tuple[int, int]:
        """The variable and the column of the parameter that the data say least about."""
        point = self.best.point
        scale = self.likelihood.complete_information(point).diagonal() ** -0.5
        information = np.nan_to_num(self.likelihood.information(point)) * np.outer(scale, scale)
        weakest = np.abs(np.linalg.eigh(information)[1][:, 0]).argmax()
        variable, column = np.argwhere(self.likelihood.is_free)[weakest]
        return int(variable), int(column)

    def fisher_z(self) -> float:
        """atanh of the correlation of the last two variables, given all the rest."""
        cross, own = self.best.point.free[self._correlating]
        return math.asinh(-cross / own)

    def fisher_z_error(self) -> float:
        (cross, own), where = self.best.point.free[self._correlating], self._correlating
        slope = np.array([-1, cross / own]) / math.hypot(cross, own)
        return math.sqrt(slope @ self.covariance[np.ix_(where, where)] @ slope)

    @property
    def _correlating(self) -> list[int]:
        """Where the last but one variable stands in the last equation, and in its own."""
        return [-2, -1 - self.likelihood.size]

    def signed_root(self, k: int, value: float) -> float:
        """The root of the likelihood ratio statistic for the response's coefficient `k` = `value`.

        That hypothesis is linear in theta, so its maximum is found in a subspace.
        """
        entries, top = self._entries(self.likelihood.d - 1), self.best.point
        constraint = entries[k] + value * entries[-1]
        inverse = restricted_inverse(
            self._information, subspace(np.vstack([self._fixed, constraint]))
        )
        pull = self.covariance @ constraint
        start = self.likelihood.at(top.free - pull * (constraint @ top.free) / (constraint @ pull))
        if not start.value > top.value - 50:  # so far out that the quadratic guess is of no use
            pull = entries[k] - self._fixed.T @ np.linalg.lstsq(self._fixed.T, entries[k])[0]
            pull[-1] = 0.0
            start = self.likelihood.at(
                top.free - pull * (constraint @ top.free) / (constraint @ pull)
            )
        drop = top.value - climb(self.likelihood, start, inverse, 1e-9).value
        return math.copysign(math.sqrt(2 * max(drop, 0.0)), value - self.response.coefficients[k])

    @cached_property
    def _information(self) -> Floats:
        return np.linalg.pinv(self.covariance, hermitian=True).astype(np.float64)

    def profile_interval(self, k: int, z: float) -> tuple[float, float]:
        """Where the signed root reaches -`z` and `z`. An end that it never reaches is infinite."""
        return self._profile_end(k, -z), self._profile_end(k, z)

    def _profile_end(self, k: int, z: float) -> float:
        """The secant method on the signed root, which is nearly a straight line."""
        estimate, error = self.response.coefficients[k], self.response.std_errors[k]
        before, root_before, distance = 0.0, 0.0, z
        for _ in range(_PROFILE_STEPS):
            root = self.signed_root(k, estimate + distance * error)
            if abs(root - z) < 1e-6:
                return float(estimate + distance * error)
            slope = (root - root_before) / (distance - before)
            ratio = 1 + (z - root) / slope / distance if slope > 0 else math.inf
            before, root_before, distance = distance, root, distance * min(max(ratio, 0.5), 2.0)
        return math.copysign(math.inf, z)
