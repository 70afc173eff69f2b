"""Summaries from the censored normal or lognormal likelihood, with profile intervals.

In Olsen's parameters the likelihood region is convex, and the profile interval of any function is
its range along the region's edge. One edge therefore serves every figure.
"""

import math

import numpy as np
from scipy.special import ndtri

from sublod.stats.arrays import Floats
from sublod.stats.kernel import kernel
from sublod.stats.likelihood.marginal import Marginal
from sublod.stats.likelihood.tobit import Tobit, expand, log_posterior
from sublod.stats.linalg import dot, moved
from sublod.stats.summaries.summary import Summary

_FEWEST_RAYS, _MOST_RAYS, _REFINED = 8, 64, 512
_ERROR = 1e-6  # of the edge between its rays, relative to their length


@kernel
def _edge(tobit: Tobit, mode: Floats, rays: Floats, drop: float) -> Floats:
    """How far along each ray the log-likelihood has fallen by `drop`, by Newton's method."""
    level, lengths, length = log_posterior(tobit, mode) - drop, np.empty(len(rays)), 1.0
    for r, ray in enumerate(rays):
        wall = -mode[1] / ray[1] if ray[1] < 0 else math.inf  # where sigma becomes infinite
        length = min(length, wall / 2)
        for _ in range(60):
            value, gradient, _ = expand(tobit, moved(mode, ray, length))
            step = (level - value) / dot(gradient, ray)
            length = min(length + step, (length + wall) / 2)
            if abs(step) < 1e-5 * length:
                break
        lengths[r] = length
    return lengths


def _outline(fit: Marginal, root: Floats, z: float) -> Floats:
    """(mean, SD) around the region in which the signed root stays within `z`."""

    def rays(count: int) -> Floats:
        angles = 2 * np.pi * np.arange(count) / count
        return np.asarray(np.stack([np.cos(angles), np.sin(angles)], axis=1) @ (z * root.T))

    # The edge nears an ellipse: each of its harmonics is smaller by about z / sqrt(detects).
    decay = min(z / math.sqrt(fit.tobit.power + 1), 0.9)
    count = min(max(2 * math.ceil(math.log(_ERROR, decay)), _FEWEST_RAYS), _MOST_RAYS)
    lengths = _edge(fit.tobit, fit.theta, rays(count), z * z / 2)
    smooth = np.fft.irfft(np.fft.rfft(lengths), _REFINED) * _REFINED / count
    theta = (fit.theta + smooth[:, None] * rays(_REFINED)).T
    return fit.mean_and_sd(np.stack([theta[0], theta[1].clip(min=1e-12)]))


def _highest(values: Floats) -> Floats:
    """Of each closed curve (figures, points), by a parabola through its top three points."""
    around = (values.argmax(axis=1)[:, None] + [-1, 0, 1]) % values.shape[1]
    before, top, after = np.take_along_axis(values, around, axis=1).T
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        rise = (after - before) / (2 * top - before - after) * (after - before) / 8
    return np.asarray(np.where(np.isfinite(rise), top + rise, top))


def parametric_summary(fit: Marginal, logged: bool, levels: Floats, confidence: float) -> Summary:
    """`fit` is of the logs if `logged`. The figures are in the input's units."""

    def figures(parameters: Floats) -> Floats:
        mean, sd = parameters
        quantiles = mean + np.multiply.outer(ndtri(levels), sd)
        if not logged:
            return np.array([mean, sd, mean * np.nan, *quantiles])
        with np.errstate(over="ignore"):
            average = np.exp(mean + sd**2 / 2)
            return np.array(
                [average, average * np.sqrt(np.expm1(sd**2)), *np.exp([mean, *quantiles])]
            )

    information = expand(fit.tobit, fit.theta)[2]
    root = np.linalg.inv(np.linalg.cholesky(information)).T
    around = figures(_outline(fit, root, ndtri((1 + confidence) / 2)))
    centre = figures(fit.mean_and_sd(fit.theta))
    table = np.stack([centre, -_highest(-around), _highest(around)], axis=1)
    with np.errstate(invalid="ignore"):
        slopes = (figures(fit.mean_and_sd(fit.theta[:, None] + 1e-6 * root))[0] - centre[0]) / 1e-6
    return Summary(
        moments=table[:3],
        quantiles=table[3:],
        ucl=_highest(figures(_outline(fit, root, ndtri(0.95)))[:1])[0],
        mean_std_error=float(np.hypot(*slopes)),
        sdlog=fit.sd if logged else math.nan,
    )
