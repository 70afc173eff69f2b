"""The maximum of a joint likelihood, free or under linear constraints."""

from dataclasses import dataclass, replace

import numpy as np

from sublod.stats.arrays import Floats
from sublod.stats.likelihood.joint import JointLikelihood, Point

_MAX_STEPS = 300
_CONVERGED = 1e-7  # the squared length of the last Newton step, in standard errors
_FLAT = 1e-6  # the share of the complete-data information under which a direction is unidentified
_FIRST_POINTS, _MOST_POINTS = 64, 4096
_REPLICATES = 8
_NOISE = 0.02  # the numerical error to reach, in standard errors


@dataclass(frozen=True)
class Maximum:
    point: Point
    covariance: (
        Floats | None
    )  # of `point.free`; None where the likelihood is flat in some direction
    converged: bool
    replicates: list[Point]  # with other quasi-random points, each moved to its own maximum


def subspace(constraints: Floats) -> Floats:
    """Orthonormal columns that span all x with `constraints` @ x = 0."""
    basis: Floats = np.linalg.svd(constraints)[2][len(constraints) :].T
    return basis


def restricted_inverse(information: Floats, basis: Floats) -> Floats:
    inverse: Floats = basis @ np.linalg.solve(basis.T @ information @ basis, basis.T)
    return inverse


def climb(likelihood: JointLikelihood, point: Point, inverse: Floats, tolerance: float) -> Point:
    """BFGS from a guess at the inverse information. It moves only within the span of that guess."""
    # A simulated gradient is not quite that of the simulated value, so near the top it leads.
    slack = 0.05 if likelihood.simulated else 1e-11 * likelihood.n
    for _ in range(_MAX_STEPS):
        step = inverse @ point.gradient
        if not step @ point.gradient > tolerance:
            break
        for _ in range(30):
            trial = likelihood.at(point.free + step)
            if trial.value > point.value - slack:
                break
            step = step / 2
        else:
            break
        change = point.gradient - trial.gradient
        if (bend := step @ change) > 0:
            pulled = inverse @ change
            outer = np.outer(step, (1 + change @ pulled / bend) * step / 2 - pulled) / bend
            inverse = inverse + outer + outer.T
        point = trial
    return point


def maximise(likelihood: JointLikelihood, constraints: Floats, rng: np.random.Generator) -> Maximum:
    """Where rows are simulated, their points are multiplied until the noise is small."""
    start, count = likelihood.start(), _FIRST_POINTS
    basis = subspace(constraints) if len(constraints) else np.eye(len(start))
    start = basis @ (basis.T @ start) if len(constraints) else start
    while True:
        if likelihood.simulated:
            likelihood.simulate(count, rng)
        best = _maximise(likelihood, likelihood.at(start), basis)
        if not likelihood.simulated or best.covariance is None:
            return best
        replicates = _replicate(likelihood, best.point, best.covariance, rng)
        spread = np.var([replicate.free for replicate in replicates], axis=0, ddof=1)
        noise = np.sqrt(spread / best.covariance.diagonal().clip(min=1e-20)).max()
        if noise < _NOISE or count >= _MOST_POINTS:
            return replace(best, replicates=replicates)
        start, count = (
            best.point.free,
            min(count * 2 ** int(1 + np.log2(noise / _NOISE)), _MOST_POINTS),
        )


def _maximise(likelihood: JointLikelihood, point: Point, basis: Floats) -> Maximum:
    try:
        inverse = restricted_inverse(likelihood.complete_information(point), basis)
        for _ in range(4):
            point = climb(likelihood, point, inverse, _CONVERGED / 10)
            information = likelihood.information(point)
            margin = information - _FLAT * likelihood.complete_information(point)
            np.linalg.cholesky(basis.T @ margin @ basis)  # raises where the likelihood is flat
            inverse = restricted_inverse(information, basis)
            if likelihood.fits_exactly(point) or not np.isfinite(inverse).all():
                return Maximum(point, None, False, [])
            step = inverse @ point.gradient
            if step @ point.gradient < _CONVERGED:
                return Maximum(likelihood.at(point.free + step), inverse, True, [])
    except np.linalg.LinAlgError:
        return Maximum(point, None, False, [])
    return Maximum(point, inverse, False, [])


def _replicate(
    likelihood: JointLikelihood, point: Point, covariance: Floats, rng: np.random.Generator
) -> list[Point]:
    own, replicates = likelihood.shifts, []
    for _ in range(_REPLICATES):
        likelihood.simulate(len(likelihood.points), rng)
        other = likelihood.at(point.free)
        replicates.append(replace(other, free=other.free + covariance @ other.gradient))
    likelihood.shifts = own
    return replicates
