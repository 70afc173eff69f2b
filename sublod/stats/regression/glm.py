"""Linear, logistic and Poisson regression."""

import numpy as np
from scipy.special import expit

from sublod.stats.arrays import Floats
from sublod.stats.formula.design import Design
from sublod.stats.regression.fits import (
    Family,
    Fits,
    fits_in_basis,
    require_estimable,
    response_values,
    separation,
)

_MAX_STEPS = 30


def fit_glm(design: Design, family: Family) -> Fits:
    """Maximum likelihood with the canonical link. An orthonormal basis keeps it stable."""
    y, back = response_values(design, family), require_estimable(design)
    q = (back.mT @ design.x).mT
    _, n, k = q.shape
    if family != "gaussian":
        return fits_in_basis(back, *reweight(design, q, back, y, family), n - k)
    centred = (y - design.offset)[..., None]
    coefficients = q.mT @ centred
    variance = ((centred - q @ coefficients) ** 2).sum(axis=1, keepdims=True) / (n - k)
    return fits_in_basis(back, coefficients, variance * np.eye(k), n - k, variance[:, 0])


def mean_and_variance(predictor: Floats, family: Family) -> tuple[Floats, Floats]:
    mean = expit(predictor) if family == "binomial" else np.exp(predictor.clip(max=600))
    return mean, np.maximum(mean * (1 - mean) if family == "binomial" else mean, 1e-14)


def reweight(
    design: Design, q: Floats, back: Floats, y: Floats, family: Family
) -> tuple[Floats, Floats]:
    """Iteratively reweighted least squares on `q` (m, n, k), from R's starting values."""
    predictor = np.log(3) * (2 * y - 1) if family == "binomial" else np.log(y + 0.1)
    coefficients = step = np.zeros((1, q.shape[2], 1))
    for _ in range(_MAX_STEPS):
        mean, weight = mean_and_variance(predictor, family)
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
    raise separation(design, back @ step)
