"""Whether censored data can pin a regression down. It needs no fit, and no compiled kernel."""

from collections.abc import Sequence

import numpy as np

from sublod.stats.arrays import Bools, Floats
from sublod.stats.errors import ModelError


def require_identified(
    name: str, lower: Floats, upper: Floats, covariates: Floats, terms: Sequence[str], others: int
) -> None:
    """For a variable that is regressed on `covariates` (q, n) and on `others` more variables."""
    pinned = np.isfinite(lower) & np.isfinite(upper)
    count, needed = int(pinned.sum()), len(terms) + others
    if count <= needed:
        raise ModelError(
            f"{name} has {count} detects, and its model has {needed} terms. It needs more detects "
            "than terms. Take terms out, or use an impute job, whose prior keeps them finite."
        )
    if not lower.max() - upper.min() > 1e-12 * np.abs(lower[pinned]).max():
        raise ModelError(
            f"One value would fit all cells of {name}, so nothing shows how it varies."
        )
    free, scale = _free_directions(covariates, pinned)
    if free.size and not np.ptp(covariates[0]):  # a date such as 20270104 is nearly an intercept
        covariates = np.vstack([covariates[:1], (covariates[1:].T - covariates[1:].mean(axis=1)).T])
        free, scale = _free_directions(covariates, pinned)
    if free.size and (direction := _runaway(free.T * scale @ covariates, lower, upper)) is not None:
        term = terms[_culprit(free @ direction, terms)]
        raise ModelError(
            f"{name} is separated by {term}: that coefficient can grow without end, as for a group "
            "with no detect. Merge groups, or use an impute job, whose prior keeps it finite."
        )


def _free_directions(covariates: Floats, pinned: Bools) -> tuple[Floats, Floats]:
    """Those that move no pinned row, after a scale that gives each covariate a length of 1."""
    scale = np.einsum("kn,kn->k", covariates, covariates) ** -0.5
    x = covariates.compress(pinned, axis=1)
    sizes, directions = np.linalg.eigh(x @ x.T * np.outer(scale, scale))
    return directions[:, sizes < 1e-13], scale


def _runaway(x: Floats, lower: Floats, upper: Floats) -> Floats | None:
    """A direction that moves no censored row against its bound, if there is one."""
    from scipy.optimize import linprog  # slow to import, and rarely needed

    side = 1.0 * np.isinf(upper) - np.isinf(lower)
    pushes = (x * side)[:, side != 0].T
    sizes, directions = np.linalg.eigh(pushes.T @ pushes)
    if sizes[0] < 1e-13:  # only missing rows depend on it
        return np.asarray(directions[:, 0])
    solution = linprog(-pushes.sum(axis=0), -pushes, np.zeros(len(pushes)), bounds=(-1, 1))
    return np.asarray(solution.x) if solution.success and solution.fun < -1e-6 else None


def _culprit(direction: Floats, terms: Sequence[str]) -> int:
    weights = np.abs(direction) * [1e-3 if term == "(Intercept)" else 1 for term in terms]
    return int(weights.argmax())
