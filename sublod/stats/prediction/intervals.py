"""Conformal prediction: intervals, or sets of classes, from the errors on held-out rows."""

from dataclasses import dataclass

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor

from sublod.stats.arrays import Bools, Floats
from sublod.stats.forest import Forest, grow
from sublod.stats.normal import truncated_quantiles
from sublod.stats.samples import Response

_LEAST_SPREAD = 0.1  # of the usual one


@dataclass(frozen=True)
class Intervals:
    """A forest says how large a row's error is apt to be, and `scores` are errors in that unit."""

    spread: Forest
    least: float
    scores: Floats

    def around(self, predicted: Floats, x: Floats, confidence: float) -> Floats:
        """The lower and upper ends (2, n)."""
        spread = self.spread.predict(_clues(predicted, x))[:, 0] + self.least
        tails = _quantile(self.scores, [(1 - confidence) / 2, (1 + confidence) / 2])
        ends: Floats = predicted[:, 0] + np.outer([min(tails[0], 0), max(tails[1], 0)], spread)
        return ends


@dataclass(frozen=True)
class ClassSets:
    doubts: Floats  # of each held-out row: 1 less the probability that its class was given

    def members(self, predicted: Floats, confidence: float) -> Bools:
        likeliest = predicted == predicted.max(axis=1, keepdims=True)
        members: Bools = likeliest | (1 - predicted <= _quantile(self.doubts, [confidence]))
        return members


def calibrate(
    predicted: Floats, x: Floats, y: Response, rng: np.random.Generator
) -> Intervals | ClassSets:
    """From held-out predictions (n, d) for the rows `x`."""
    if y.has_classes:
        return ClassSets(1 - (predicted * y.fixed).sum(axis=1))
    errors, gaps = (y.fixed - predicted)[:, 0], y.unknown
    for _ in range(4 if gaps.any() else 1):
        sizes = np.abs(errors)
        least = _LEAST_SPREAD * float(np.median(sizes)) + 1e-9
        leaf = max(5, round(len(errors) ** 0.4))
        model = ExtraTreesRegressor(100, min_samples_leaf=leaf, max_features=0.5, bootstrap=True)
        forest = grow(model.set_params(oob_score=True), _clues(predicted, x), sizes[:, None], rng)
        spread = model.oob_prediction_ + sizes.mean() + least  # by trees that never saw the row
        sd = spread[gaps] * np.sqrt(np.mean((errors / spread) ** 2))
        a, b = ((end - predicted)[gaps, 0] / sd for end in (y.lower, y.upper))
        errors[gaps] = sd * truncated_quantiles(a, b, rng.random(len(sd)))[1]
    return Intervals(forest, least, errors / spread)


def _clues(predicted: Floats, x: Floats) -> Floats:
    return np.hstack([predicted, x])


def _quantile(scores: Floats, shares: list[float]) -> Floats:
    """Weibull's positions i/(n + 1) are the chances that a new score falls below the old."""
    return np.quantile(scores, shares, method="weibull")
