"""Algorithms 1 and 2: the covariates' distribution as a chain of conditionals (equation 4)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from sublod.stats.arrays import Bools, Floats, Ints
from sublod.stats.forest import Forest, random_forest
from sublod.stats.likelihood.marginal import fit_marginal
from sublod.stats.normal import truncated_quantiles
from sublod.stats.samples import Covariates
from sublod.stats.selective.settings import Order, Settings

_LEAST_SD = 1e-3  # in working units: a forest can fit a few rows exactly


@dataclass(frozen=True)
class Normal:
    """A column given those that are drawn before it. The last column has a constant mean."""

    column: int
    mean: Forest | float
    sd: float

    def quantiles(self, values: Floats, lower: Floats, upper: Floats, shares: Floats) -> Floats:
        mean = self.mean.predict(values)[:, 0] if isinstance(self.mean, Forest) else self.mean
        return normal_quantiles(mean, self.sd, lower, upper, shares)


@dataclass(frozen=True)
class Spread:
    """The last column, spread evenly from each of some points to the next."""

    column: int
    points: Floats

    def quantiles(self, values: Floats, lower: Floats, upper: Floats, shares: Floats) -> Floats:
        ranks = np.arange(len(self.points))
        low, high = (np.interp(end, self.points, ranks) for end in (lower, upper))
        drawn: Floats = np.interp(low + shares * (high - low), ranks, self.points)
        return drawn.clip(lower, upper)


Link = Normal | Spread


def normal_quantiles(
    mean: Floats | float, sd: float, lower: Floats, upper: Floats, shares: Floats
) -> Floats:
    z = truncated_quantiles((lower - mean) / sd, (upper - mean) / sd, shares)[1]
    return (mean + sd * z).clip(lower, upper)


def residual_sd(residuals: Floats) -> float:
    return max(float(np.sqrt(np.mean(residuals**2))), _LEAST_SD)


def order_columns(unknown: Bools, order: Order, rng: np.random.Generator) -> Ints:
    """x^1 to x^q. Complete columns come last, as all others are conditional on them."""
    counts = unknown.sum(axis=0)
    keys = {
        "random": rng.random(len(counts)),
        "most_censored_first": -1.0 * counts,
        "least_censored_first": 1.0 * counts,
    }[order]
    return np.lexsort([keys, counts == 0])


def fit_chain(
    x: Covariates,
    values: Floats,
    order: Ints,
    wanted: Bools,
    settings: Settings,
    rng: np.random.Generator,
    tick: Callable[[], None],
) -> list[Link]:
    """Algorithm 1 on the filled `values`, for the `wanted` columns: no other is ever drawn."""
    links: list[Link] = []
    for place, column in enumerate(map(int, order)):
        later, own = order[place + 1 :], values[:, [column]]
        if wanted[column] and len(later):
            forest = random_forest(values, own, settings.trees, rng, later)
            links.append(Normal(column, forest, residual_sd(own - forest.predict(values))))
            tick()
        elif wanted[column]:
            links.append(_last_link(x, own[:, 0], column, settings))
    return links


def _last_link(x: Covariates, own: Floats, column: int, settings: Settings) -> Link:
    if settings.last_column == "normal" and np.ptp(own):
        fit = fit_marginal(x.lower[:, column], x.upper[:, column])
        return Normal(column, fit.mean, fit.sd)
    points = {"empirical": np.sort(own), "uniform": np.array([own.min(), own.max()])}
    return Spread(column, points.get(settings.last_column, own.mean(keepdims=True)))


def draw_rows(links: Sequence[Link], x: Covariates, chosen: Bools, shares: Floats) -> Floats:
    """Algorithm 2 for all rows at once: the `chosen` cells are drawn, each inside its interval.

    `shares` (n, q) are uniform numbers, which become quantiles.
    """
    values = x.fixed.copy()
    for link in reversed(links):
        rows = np.flatnonzero(chosen[:, link.column])
        cells = rows, link.column
        values[cells] = link.quantiles(values[rows], x.lower[cells], x.upper[cells], shares[cells])
    return values
