"""What every regression checks first, and what it gives."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from sublod.stats.arrays import Floats
from sublod.stats.errors import ModelError
from sublod.stats.formula.design import Design
from sublod.stats.formula.evaluate import Factor

Family = Literal["gaussian", "binomial", "poisson", "cox"]

_BLOCK_ROWS = 1000
_ALIASED = 1e-7  # R's tolerance: the share of a column that the earlier ones leave unexplained


@dataclass(frozen=True)
class Fits:
    estimates: Floats  # (m, k)
    covariances: Floats  # (m, k, k)
    df: Floats  # (m, k) each estimate's degrees of freedom
    variances: Floats  # (m, r) of the random intercepts, then of a gaussian model's residuals


def fits_in_basis(
    back: Floats,
    coefficients: Floats,
    covariances: Floats,
    df: Floats | float,
    variances: Floats | None = None,
) -> Fits:
    """From `coefficients` (m, k, 1) of the orthonormal basis that `require_estimable` gave."""
    estimates, covariances = (back @ coefficients)[..., 0], back @ covariances @ back.mT
    diagonal = covariances.diagonal(0, 1, 2)
    if not (np.isfinite(estimates).all() and np.isfinite(diagonal).all() and (diagonal > 0).all()):
        raise ModelError("The terms fit the response exactly, or the numbers overflow.")
    variances = estimates[:, :0] if variances is None else variances
    return Fits(estimates, covariances, np.broadcast_to(df, estimates.shape), variances)


def separation(design: Design, drift: Floats) -> ModelError:
    """`drift` (m, k, 1) is the last step of a fit that did not end."""
    size = np.nan_to_num(np.abs(drift[..., 0]) * design.x.std(axis=2)).max(axis=0)
    return ModelError(
        f"{design.names[size.argmax()]} has no finite estimate: it separates the outcomes, as a "
        "group with no events does, or has extreme values. Merge rare groups, or take the term out."
    )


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
