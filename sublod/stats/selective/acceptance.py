"""Acceptance-rejection: a row's proposal is kept with a chance that its response decides."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import erf

from sublod.stats.arrays import Bools, Floats
from sublod.stats.forest import Forest
from sublod.stats.normal import truncated_quantiles
from sublod.stats.samples import Covariates, Response
from sublod.stats.selective.chain import Link, draw_rows, normal_quantiles

_POINT = 1e-4  # in residual SDs: a narrower interval counts as a value


@dataclass(frozen=True)
class ResponseModel:
    """p(y | x): normal about a forest or, for classes, the forest's shares."""

    forest: Forest
    sd: float

    def log_chance(self, values: Floats, y: Response) -> Floats:
        """log p(y | x) / C, where C is the most that p(y | x) can be.

        For a known number C is equation 5. For a class it is 1. For a censored number it is the
        mass of an interval of that width about the mean.
        """
        predicted = self.forest.predict(values)
        if y.has_classes:
            logs: Floats = np.log((predicted * y.upper).sum(axis=1).clip(1e-12, 1))
            return logs
        a, b = (((end - predicted) / self.sd)[:, 0] for end in (y.lower, y.upper))
        out, wide = -0.5 * a**2, b - a > _POINT
        a, b = a[wide], b[wide]
        masses = truncated_quantiles(a, b, np.full(len(a), 0.5))[0]
        out[wide] = masses - np.log(erf((b - a) / 8**0.5))
        return out

    def fill(self, values: Floats, y: Response, rng: np.random.Generator) -> Floats:
        """The response, with its unknown cells drawn."""
        filled, gaps = y.fixed.copy(), y.take(y.unknown)
        predicted = self.forest.predict(values[y.unknown])
        if y.has_classes:
            race = predicted / rng.standard_exponential(predicted.shape)
            filled[y.unknown] = race == race.max(axis=1, keepdims=True)
        else:
            ends, shares = (gaps.lower[:, 0], gaps.upper[:, 0]), rng.random(len(predicted))
            filled[y.unknown, 0] = normal_quantiles(predicted[:, 0], self.sd, *ends, shares)
        return filled


@dataclass(frozen=True)
class Acceptance:
    rows: int  # with a chosen cell
    proposals: int
    exhausted: int  # rows in which none was accepted


def accept_rows(
    links: Sequence[Link],
    model: ResponseModel,
    x: Covariates,
    y: Response,
    chosen: Bools,
    most: int,
    rng: np.random.Generator,
) -> tuple[Floats, Acceptance]:
    """The inner loop of Algorithm 4, for all rows at once.

    A row whose `most` proposals all fail takes one of them, with odds in proportion to their
    chances: importance resampling, which tends to the same distribution.
    """
    values, pending = x.fixed.copy(), np.flatnonzero(chosen.any(axis=1))
    rows, tried, proposals, best = len(pending), 0, 0, np.full(len(values), -np.inf)
    while len(pending) and tried < most:
        copies = min(most - tried, max(1, rows // len(pending)))  # more at once as fewer are left
        index = pending.repeat(copies)
        shares = rng.random((len(index), values.shape[1]))
        drawn = draw_rows(links, x.take(index), chosen[index], shares)
        chances = model.log_chance(drawn, y.take(index)).reshape(-1, copies)
        passed = chances > -rng.standard_exponential(chances.shape)

        keys = np.where(passed, np.inf, chances + rng.gumbel(size=chances.shape))
        winner, top, accepted = keys.argmax(axis=1), keys.max(axis=1), passed.any(axis=1)
        better = np.flatnonzero(top > best[pending])
        values[pending[better]] = drawn[better * copies + winner[better]]
        best[pending[better]] = top[better]
        proposals += int(np.where(accepted, winner + 1, copies).sum())
        pending, tried = pending[~accepted], tried + copies
    return values, Acceptance(rows, proposals, len(pending))
