"""Complete-data regressions, fitted to all imputations in one batch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import expit

from sublod.stats.arrays import Floats
from sublod.stats.errors import ModelError
from sublod.stats.formula.design import Design
from sublod.stats.formula.evaluate import Factor

Family = Literal["gaussian", "binomial", "poisson"]

_MAX_STEPS = 30
_BLOCK_ROWS = 1000
_ALIASED = 1e-7  # R's tolerance: the share of a column that the earlier ones leave unexplained


@dataclass(frozen=True)
class Fits:
    estimates: Floats  # (m, k)
    covariances: Floats  # (m, k, k)
    df: int  # residual degrees of freedom


def response_values(design: Design, family: Family) -> Floats:
    """The response as numbers, once it is known to suit the family."""
    y = design.response
    if isinstance(y, Factor):
        if family != "binomial" or len(y.levels) != 2:
            raise ModelError(
                f"The response has {len(y.levels)} categories. "
                "Only family 'binomial' takes categories, and it takes two."
            )
        return y.codes.astype(np.float64)
    if family == "binomial" and not np.isin(y, (0, 1)).all():
        raise ModelError("Family 'binomial' needs a response of 0 and 1, or of two categories.")
    if family == "poisson" and (y < 0).any():
        raise ModelError("Family 'poisson' needs counts, and the response has negative values.")
    return y


def require_estimable(design: Design) -> Floats:
    """The inverse (m, k, k) of the design's triangular factor, if every term can be estimated."""
    _, k, n = design.x.shape
    if n <= k:
        raise ModelError(f"The formula has {k} coefficients, and needs more than the {n} rows.")
    # Factoring blocks of rows, and then their factors, keeps the work in the processor's cache.
    blocks = np.array_split(design.x.mT, max(1, n // max(_BLOCK_ROWS, 4 * k)), axis=1)
    factors = np.concatenate([np.linalg.qr(block, mode="r") for block in blocks], axis=1)
    r = np.asarray(np.linalg.qr(factors, mode="r"))
    aliased = np.abs(r.diagonal(0, 1, 2)) <= _ALIASED * np.linalg.norm(r, axis=1)
    if aliased.any():
        raise ModelError(
            f"{design.names[aliased.any(axis=0).argmax()]} cannot be estimated: it is constant, "
            "or follows from the other terms. Take it out of the formula."
        )
    return np.linalg.inv(r).astype(np.float64)


def fit_regression(design: Design, family: Family) -> Fits:
    """Maximum likelihood with the canonical link. An orthonormal basis keeps it stable."""
    y, back = response_values(design, family), require_estimable(design)
    q = (back.mT @ design.x).mT
    _, n, k = q.shape
    if family == "gaussian":
        centred = (y - design.offset)[..., None]
        coefficients = q.mT @ centred
        variance = ((centred - q @ coefficients) ** 2).sum(axis=1, keepdims=True) / (n - k)
        covariances = variance * np.eye(k)
    else:
        coefficients, covariances = _reweight(design, q, back, y, family)
    estimates, covariances = (back @ coefficients)[..., 0], back @ covariances @ back.mT
    variances = covariances.diagonal(0, 1, 2)
    if not (np.isfinite(estimates).all() and np.isfinite(variances).all() and variances.all()):
        raise ModelError("The terms fit the response exactly, or the numbers overflow.")
    return Fits(estimates, covariances, n - k)


def _reweight(
    design: Design, q: Floats, back: Floats, y: Floats, family: Family
) -> tuple[Floats, Floats]:
    """Iteratively reweighted least squares, from R's starting values."""
    mean_of: Callable[[Floats], Floats] = expit if family == "binomial" else np.exp
    predictor = np.log(3) * (2 * y - 1) if family == "binomial" else np.log(y + 0.1)
    coefficients = step = np.zeros((1, q.shape[2], 1))
    for _ in range(_MAX_STEPS):
        mean = mean_of(predictor.clip(max=600))
        weight: Floats = np.maximum(mean * (1 - mean) if family == "binomial" else mean, 1e-14)
        working = weight * (predictor - design.offset) + y - mean
        try:
            covariances = np.linalg.inv((q.mT * weight[:, None]) @ q).astype(np.float64)
        except np.linalg.LinAlgError:
            break
        step = covariances @ (q.mT @ working[..., None]) - coefficients
        coefficients = coefficients + step
        previous, predictor = predictor, (q @ coefficients)[..., 0] + design.offset
        if np.abs(predictor - previous).max() < 1e-9:
            return coefficients, covariances
    drift = np.nan_to_num(np.abs(back @ step)[..., 0] * design.x.std(axis=2)).max(axis=0)
    raise ModelError(
        f"{design.names[drift.argmax()]} has no finite estimate: it separates the outcomes, as a "
        "group with no events does. Merge rare groups, or take the term out."
    )
