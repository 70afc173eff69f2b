"""Linear models with one or two random intercepts, by REML, with Satterthwaite's df.

The parameters are the asinh of each intercept's SD over the residual SD. All else is profiled out.
"""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from sublod.stats.arrays import Floats
from sublod.stats.errors import ModelError
from sublod.stats.formula.design import Design
from sublod.stats.groups import Groups
from sublod.stats.regression.fits import Fits, fits_in_basis, require_estimable, response_values

_MAX_STEPS = 80
_LONGEST_STEP, _LARGEST, _H = 0.7, 10.0, 1e-3


class _Profile:
    """The mixed model equations, from sums that one pass over the rows gives.

    The grouping with more levels is eliminated in closed form. The other's indicators stand as
    penalised columns before the terms and the response.
    """

    def __init__(self, data: Floats, first: Groups, second: Groups | None) -> None:
        m, self.df = len(data), data.shape[2] - data.shape[1] + 1
        self.gram, sums, self.levels = data @ data.mT, first.sums(data), len(second or ())
        if second:
            cross, own = np.zeros((m, len(second), len(first))), second.sums(data)
            np.add.at(cross.T, (first.codes, second.codes), 1)
            counts = np.tile(np.diag(second.sizes), (m, 1, 1))
            self.gram = np.block([[counts, own.mT], [own, self.gram]])
            sums = np.concatenate([cross, sums], axis=1)
        self.sizes, self.repeats = np.unique(first.sizes, return_counts=True)
        parts = (sums[..., first.sizes == size] for size in self.sizes)
        self.between = np.stack([(part @ part.mT).reshape(m, -1) for part in parts], axis=1)

    def solve(self, parameters: Floats) -> tuple[Floats, Floats]:
        """The REML deviance (m,), and the root (m, k + 1, k + 1) of terms and response."""
        ratios, own = np.sinh(parameters), np.arange(self.levels)
        inflation = 1 + self.sizes * ratios[:, :1] ** 2
        taken = (ratios[:, :1] ** 2 / inflation)[:, None] @ self.between
        matrix = self.gram - taken.reshape(self.gram.shape)
        matrix[:, : self.levels] *= ratios[:, -1:, None]
        matrix[:, :, : self.levels] *= ratios[:, -1:, None]
        matrix[:, own, own] += 1
        root = np.linalg.cholesky(matrix).astype(np.float64)
        logs = 2 * np.log(root.diagonal(0, 1, 2))
        deviance = np.log(inflation) @ self.repeats + logs[:, :-1].sum(1) + self.df * logs[:, -1]
        return deviance, root[:, self.levels :, self.levels :]

    def deviance(self, parameters: Floats) -> Floats:
        return self.solve(parameters)[0]

    def estimates(self, parameters: Floats) -> tuple[Floats, Floats, Floats]:
        """The coefficients (m, k, 1), their covariances, and the residual variance (m, 1)."""
        root = self.solve(parameters)[1]
        inverse, variance = np.linalg.inv(root[:, :-1, :-1]).mT, root[:, -1:, -1] ** 2 / self.df
        return (
            inverse @ root[:, -1, :-1, None],
            variance[..., None] * inverse @ inverse.mT,
            variance,
        )


def fit_lmm(design: Design) -> Fits:
    y, back = response_values(design, "gaussian") - design.offset, require_estimable(design)
    q = back.mT @ design.x
    plain = q @ y[..., None]  # least squares first, as what it leaves loses fewer digits
    rest = y[:, None] - plain.mT @ q
    data = np.concatenate([np.broadcast_to(q, (len(rest), *q.shape[1:])), rest], axis=1)
    order = np.argsort([-codes.max() for codes in design.groups], kind="stable")
    first, *second = (Groups(design.groups[index]) for index in order)
    profile = _Profile(data, first, second[0] if second else None)
    try:
        parameters, curvature = _minimise(profile.deviance, np.full((len(data), len(order)), 0.8))
    except np.linalg.LinAlgError:
        raise ModelError("The terms and the groups fit the response exactly.") from None

    def log_variances(at: Floats) -> Floats:
        logs: Floats = np.log((back @ profile.estimates(at)[1] @ back.mT).diagonal(0, 1, 2))
        return logs

    steps = _H * np.eye(len(order))
    changes = [log_variances(parameters + h) - log_variances(parameters - h) for h in steps]
    slopes = np.stack(changes, axis=1) / (2 * _H)
    df = 1 / (1 / profile.df + (slopes * np.linalg.solve(curvature, slopes)).sum(axis=1))
    coefficients, covariances, variance = profile.estimates(parameters)
    variances = np.hstack([variance * np.sinh(parameters[:, np.argsort(order)]) ** 2, variance])
    return fits_in_basis(back, plain + coefficients, covariances, df, variances)


def _minimise(function: Callable[[Floats], Floats], at: Floats) -> tuple[Floats, Floats]:
    """Newton's method on m functions at once. Returns their minima, and the curvatures there."""
    for _ in range(_MAX_STEPS):
        value, gradient, hessian = _differences(function, at)
        scales, axes = np.linalg.eigh(hessian)
        curvature = (axes * np.abs(scales).clip(min=1e-4)[:, None]) @ axes.mT
        step = -np.linalg.solve(curvature, gradient[..., None])[..., 0]
        if np.abs(step).max() < 1e-6 and scales.min() > -1e-3:
            return at + step, curvature
        # A variance of zero is a turning point, also where it is the worst choice nearby.
        step += (
            0.05 * (scales[:, :1] < -1e-3) * axes[..., 0] * np.sign(at[:, None] @ axes)[:, 0, :1]
        )
        step /= np.abs(step / _LONGEST_STEP).max(axis=1, keepdims=True).clip(min=1)
        for _ in range(20):
            if not (lost := function(at + step) > value + 1e-10 * np.abs(value)).any():
                break
            step[lost] /= 2
        if np.abs(at := at + step).max() > _LARGEST:
            raise np.linalg.LinAlgError
    if (np.abs(gradient * step).sum(axis=1) > 1e-6).any():
        raise ModelError("The variances of the random intercepts have no clear estimate.")
    return at, curvature


def _differences(function: Callable[[Floats], Floats], at: Floats) -> tuple[Floats, Floats, Floats]:
    value, steps = function(at), _H * np.eye(at.shape[1])
    up, down = (np.stack([function(at + sign * h) for h in steps], axis=1) for sign in (1, -1))
    bends = up + down - 2 * value[:, None]
    hessian = bends[..., None] * np.eye(len(steps))
    for a, b in combinations(range(len(steps)), 2):
        both = function(at + steps[a] + steps[b]) + function(at - steps[a] - steps[b]) - 2 * value
        hessian[:, a, b] = hessian[:, b, a] = (both - bends[:, a] - bends[:, b]) / 2
    return value, (up - down) / (2 * _H), hessian / _H**2
