"""Robust regression on order statistics (Helsel and Cohn 1988).

A line through the detects' normal quantile plot gives stand-ins for the nondetects, and the
figures are those of the detects and stand-ins together. Their intervals allow for the line and the
plotting positions being estimates too.
"""

import math

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from sublod.stats.arrays import Floats
from sublod.stats.summaries.influence import errors_and_skews, sd_limits, steps, through_cdf
from sublod.stats.summaries.one_sided import OneSided
from sublod.stats.summaries.summary import Summary


def _density(z: Floats) -> Floats:
    return np.exp(-z * z / 2) / math.sqrt(2 * math.pi)


class _Plot:
    """The sorted rows at Hirsch and Stedinger's plotting positions, and the line through them."""

    def __init__(self, sample: OneSided, values: Floats, constant: float) -> None:
        counts = sample.counts.astype(int)
        self.known = known = sample.detected.repeat(counts)
        self.ones, rows = np.ones(len(known)), np.arange(len(known))
        # A run is the detects between two limits, or the nondetects of one limit.
        starts = np.append(True, ~(sample.detected[1:] & sample.detected[:-1]))
        self._firsts = firsts = (counts.cumsum() - counts)[starts]
        self._sizes = sizes = np.diff(firsts, append=len(known))
        kept = np.where(known[firsts], firsts / (firsts + sizes), 1.0)
        bottoms = kept[::-1].cumprod()[::-1]
        self.tops = np.append(bottoms[1:], 1.0).repeat(sizes)
        bottoms = bottoms.repeat(sizes) * known
        ranks = rows + 1 - firsts.repeat(sizes)
        within = (ranks - constant) / (sizes.repeat(sizes) + 1 - 2 * constant)
        positions = bottoms + (self.tops - bottoms) * within
        self.scores = ndtri(positions)
        self.score_slopes = positions / _density(self.scores)  # in the log of the position

        y, m = values.repeat(counts), known.sum()
        centre, level = self.scores @ known / m, y @ known / m
        away = (self.scores - centre) * known
        self.slope = away @ (y - level) / (away @ away)
        self.intercept = level - self.slope * centre
        line = self.intercept + self.slope * self.scores
        self.filled, residuals = np.where(known, y, line), (y - line) * known

        # A detect moves the line by its own weight, and every row by shifting the detects' scores.
        by_weight = np.array([residuals / m, away * residuals / (away @ away)])
        by_score = np.array(
            [-self.slope * known / m, (residuals - self.slope * away) / (away @ away)]
        )
        self._on_line = by_weight + through_cdf(by_score * self.score_slopes, known, self.ones)
        self._on_line[0] -= centre * self._on_line[1]

    def of_mean(self, terms: Floats, slopes: Floats) -> Floats:
        """The influence (figures, n) on means of `terms`, which have `slopes` in `filled`."""
        slopes = slopes * ~self.known
        by_run = np.add.reduceat(terms, self._firsts, axis=1) / self._sizes
        own = np.where(self.known, terms, by_run.repeat(self._sizes, axis=1))
        by_line = np.column_stack([slopes @ self.ones, slopes @ self.scores])
        return self._influence(own, by_line, slopes * (self.slope * self.score_slopes))

    def of_share(self, ends: Floats) -> Floats:
        """The influence (figures, n) on the shares of the rows that lie under some `ends`."""
        z = (ends - self.intercept) / self.slope
        chances = ndtr(z)[:, None] / self.tops
        moves = (chances < 1) & ~self.known
        own = np.where(self.known, self.filled <= ends[:, None], chances.clip(max=1))
        by_intercept = -_density(z) / self.slope * (moves @ (1 / self.tops))
        return self._influence(
            own, np.column_stack([by_intercept, by_intercept * z]), -chances * moves
        )

    def _influence(self, own: Floats, by_line: Floats, by_cdf: Floats) -> Floats:
        total = own - own.mean(axis=1, keepdims=True) + by_line @ self._on_line
        influence: Floats = (total + through_cdf(by_cdf, self.known, self.ones)) / len(self.ones)
        return influence


def _quantile_limits(plot: _Plot, levels: Floats, df: float, sides: list[float]) -> Floats:
    """Woodruff's (1952): the quantiles at the limits of the share under each estimate.

    Beyond the sample's ends they follow the slope of the line.
    """
    ordered, n = np.sort(plot.filled), len(plot.filled)
    scores, centres = np.sort(plot.scores), ndtri(levels)
    influence = plot.of_share(_along(centres, scores, ordered, plot.slope))
    errors, _ = errors_and_skews(influence, plot.ones)
    errors = np.maximum(errors, np.sqrt(levels * (1 - levels) / n))
    ends = centres[:, None] + np.outer(errors / _density(centres), stdtrit(df, sides))
    return _along(ends, scores, ordered, plot.slope)


def _along(z: Floats, scores: Floats, ordered: Floats, slope: float) -> Floats:
    found: Floats = np.interp(z, scores, ordered) + slope * (z - z.clip(scores[0], scores[-1]))
    return found


def ros_summary(
    sample: OneSided, logged: bool, constant: float, floor: float, levels: Floats, confidence: float
) -> Summary:
    """The line is fitted to the logs if `logged`. The sample needs two different detects.

    The i-th of n values is plotted at (i - `constant`) / (n + 1 - 2 `constant`). No stand-in is
    under `floor`.
    """
    sign, sides = sample.sign, [(1 - confidence) / 2, (1 + confidence) / 2]
    plot = _Plot(sample, sign * np.log(sign * sample.values) if logged else sample.values, constant)
    df, working = float(plot.known.sum() - 1), sign * plot.filled

    def unscaled(values: Floats) -> Floats:
        return np.exp(values) if logged else values.clip(min=floor)

    x = unscaled(working)
    mean, sd, slopes = x.mean(), x.std(ddof=1), sign * (x if logged else x > floor)
    z = (x - mean) / x.std()
    influence = plot.of_mean(
        np.array([z, z * z, working]),
        np.array([slopes / x.std(), 2 * z * slopes / x.std(), sign * plot.ones]),
    )
    errors, skews = errors_and_skews(influence, plot.ones)
    errors[0] *= x.std()
    far = errors[:, None] * steps(skews, df, [*sides, 0.95])
    moments = np.full((3, 3), np.nan)
    moments[0] = mean, *(mean + far[0, :2])
    moments[1] = sd, *sd_limits(sd, influence[1], plot.ones, df, sides)
    if logged:  # no geometric mean lies above the mean
        moments[2] = np.exp(working.mean() + np.append(0, far[2, :2])).clip(max=moments[0, 2])

    own = np.quantile(x, levels)
    ends = unscaled(sign * _quantile_limits(plot, levels if sign > 0 else 1 - levels, df, sides))
    quantiles = np.column_stack(
        [own, np.minimum(ends.min(axis=1), own), np.maximum(ends.max(axis=1), own)]
    )
    sdlog = working.std(ddof=1) if logged else math.nan
    return Summary(moments, quantiles, mean + far[0, 2], errors[0], sdlog)
