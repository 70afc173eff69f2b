"""Hide the detects nearest to a limit behind a raised one, and score their fills.

The cells that were censored already are raised too. If they kept their limits, the raised limit
would mark just the cells that lie near it, and the fills of a right model would look too low.
"""

from dataclasses import dataclass, replace

import numpy as np

from sublod.schemas.verdict import BackTest
from sublod.stats.arrays import Bools, Floats
from sublod.tables.table import NumberColumn

_HIDDEN_SHARE = 0.25  # of the detects
_FEWEST_HIDDEN, _FEWEST_LEFT = 4, 8
_LEVEL = 0.9


@dataclass(frozen=True)
class Trial:
    """Values are multiplied by `sign`, so that the hidden ones lie below the limit."""

    column: NumberColumn  # with the raised limit
    sign: float
    floor: float  # under which values are not known, even to us
    limit: float
    scored: Bools  # (n,)
    truth: Floats  # of the scored cells; `floor` for those under it


def raise_limit(column: NumberColumn) -> Trial | None:
    """None if the column has too few detects. A column that is mostly over range is mirrored."""
    over = (column.censored & np.isinf(column.upper)).sum()
    sign = -1.0 if 2 * over > column.censored.sum() else 1.0
    lower, upper = np.sort([sign * column.lower, sign * column.upper], axis=0)
    limits = upper[column.censored & np.isfinite(upper)]
    detects = np.sort(upper[~column.unknown])
    usual = limits[limits <= np.quantile(detects, _HIDDEN_SHARE)] if len(detects) else limits
    floor = float(usual.max(initial=limits.min()))  # cells under higher limits are not scored
    detects = detects[detects > floor]
    count = max(_FEWEST_HIDDEN, round(_HIDDEN_SHARE * len(detects)))
    above = detects[detects > detects[count - 1]] if len(detects) > count else detects[:0]
    if len(above) < _FEWEST_LEFT or not np.ptp(above):
        return None
    limit = float(detects[count - 1] + above[0]) / 2
    hidden = upper < limit
    scored = hidden & (~column.unknown | (upper <= floor))
    ends = np.sort(sign * np.where(hidden, [[-np.inf], [limit]], [lower, upper]), axis=0)
    raised = replace(column, lower=ends[0], upper=ends[1])
    return Trial(raised, sign, floor, limit, scored, upper[scored].clip(min=floor))


def score(trial: Trial, draws: Floats, logged: bool) -> BackTest:
    """From the fills (m, cells) of the trial's column. All that is under the floor counts as on it.

    That is a fair contest, as the truth is then known for each cell, and it tests the depth of the
    tail: a model must put the right share of its draws under the floor.
    """

    def scaled(values: Floats | float) -> Floats:
        plain = trial.sign * np.maximum(values, trial.floor)
        return np.log(plain) if logged else np.asarray(plain)

    column, truth = trial.column, scaled(trial.truth)
    whole = np.concatenate([column.detected, draws[0]])
    sd = float(np.std(np.log(whole) if logged else whole))
    draws = trial.sign * draws[:, trial.scored[column.unknown]]
    errors = (scaled(draws).mean(axis=0) - truth) / sd

    def substituted(divisor: float) -> float | None:
        error = np.sqrt(np.mean((scaled(trial.limit / divisor) - truth) ** 2)) / sd
        return float(error) if trial.sign > 0 and trial.limit > 0 else None

    return BackTest(
        raised_limit=trial.sign * trial.limit,
        n_hidden=int((trial.truth > trial.floor).sum()),
        n_scored=len(truth),
        error=np.sqrt(np.mean(errors**2)),
        error_half_lod=substituted(2),
        error_lod_root_2=substituted(2**0.5),
        bias=errors.mean(),
        coverage=_coverage(draws.clip(min=trial.floor), trial.truth),
    )


def _coverage(draws: Floats, truth: Floats) -> float:
    """The chance that the truth's rank among the draws is central, with ties broken at random."""
    low = (draws < truth).sum(axis=0) / (len(draws) + 1)
    high = ((draws <= truth).sum(axis=0) + 1) / (len(draws) + 1)
    inside = np.minimum(high, (1 + _LEVEL) / 2) - np.maximum(low, (1 - _LEVEL) / 2)
    return float(np.mean(inside.clip(min=0) / (high - low)))
