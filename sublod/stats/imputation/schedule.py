"""How long the chains run, and how many imputations they give."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sublod.stats.arrays import Floats
from sublod.stats.imputation.mixing import Mixing
from sublod.stats.imputation.variables import Stretch

CHAINS = 4
FEWEST_IMPUTATIONS = 20
MOST_IMPUTATIONS = 200
R_HAT_BELOW = 1.05
ESS_ABOVE = 100.0

_MARGIN = 1.4  # on the sweeps that would just do, as their autocorrelation is only estimated
_GROWTH = 3  # at most, from round to round: short chains often overstate their autocorrelation
_FAR_APART = 1.3  # an R-hat
_MOST_SWEEPS = 10_000  # per chain, after the burn-in
_MOST_FILLS = 30_000_000  # unless the user asks for more
_BATCH_SECONDS = 0.1  # between progress reports
_SE_NOISE = 0.05  # the coefficient of variation of a standard error between seeds


@dataclass(frozen=True)
class Pace:
    """What a sampler needs. Seconds are estimated from sizes, so no result depends on a clock."""

    sweep_seconds: float
    burn_in: int = 10
    first_sweeps: int = 50  # per chain, after the burn-in
    most_seconds: float = 120.0  # of all the sweeps that are judged
    models: int = 1  # that the chains take in turn
    decisive: list[int] | None = None  # among the incomplete variables, if not all must have mixed
    imputations: int = FEWEST_IMPUTATIONS  # at least, where no analysis decides
    always_burns_in: bool = False  # also where the sweeps between imputations are given


def share_out(m: int, spacing: int, burn_in: int = 0) -> list[Stretch]:
    """Stretches that give `m` imputations between them."""
    counts = [len(range(chain, m, CHAINS)) for chain in range(min(m, CHAINS))]
    return [Stretch(burn_in, spacing, count) for count in counts]


def first_round(m: int, iterations: int | None, pace: Pace) -> list[Stretch]:
    """With `iterations` given, each imputation costs exactly that many sweeps, as in mice."""
    if iterations is not None:
        return share_out(m, iterations, pace.burn_in * pace.always_burns_in)
    return share_out(m, math.ceil(pace.first_sweeps / max(1, m // CHAINS)), pace.burn_in)


def has_mixed(mixing: Mixing, m: int, spacing: int) -> bool:
    """The chains agree, say enough, and give imputations that are nearly independent."""
    return bool(
        mixing.worst_r_hat < R_HAT_BELOW
        and mixing.least_ess > ESS_ABOVE
        and m * spacing >= _sweeps_for(m, mixing)
    )


def next_round(
    m: int, spacing: int, mixing: Mixing, pace: Pace
) -> tuple[list[Stretch], bool] | None:
    """What to run after sweeps that have not mixed, and whether those count as burn-in.

    They do if the chains are far apart, and so may still show their starts. None at the limit.
    """
    done, apart = mixing.draws, 2 * _sweeps_for(m, mixing)
    limit = min(_MOST_SWEEPS * min(m, CHAINS), pace.most_seconds / pace.sweep_seconds)
    afresh = mixing.worst_r_hat > _FAR_APART and _GROWTH * done < limit
    counted = 0 if afresh else done
    enough = max(_MARGIN * ESS_ABOVE * mixing.correlation_time, 1.5 * done)
    wanted = max(enough - counted, apart)
    sweeps = min(wanted, _GROWTH * done, limit - counted)
    if sweeps < max(done / 4, min(m * spacing, apart)):
        return None
    return share_out(m, math.ceil(sweeps / m)), afresh


def _sweeps_for(m: int, mixing: Mixing) -> float:
    """An independent draw for each imputation. Among very many, neighbours may be more alike."""
    return mixing.correlation_time * min(m, ESS_ABOVE)


def further_spacing(spacing: int, mixing: Mixing | None) -> int:
    """Sweeps between further imputations. Proving that chains mix takes more than using them."""
    return min(spacing, math.ceil(2 * mixing.correlation_time)) if mixing else spacing


def imputations_needed(missing_information: float) -> int:
    """Von Hippel's (2020) quadratic rule, rounded up to a whole number for each chain."""
    m = 1 + 0.5 * (missing_information / _SE_NOISE) ** 2
    return min(max(FEWEST_IMPUTATIONS, CHAINS * math.ceil(m / CHAINS)), MOST_IMPUTATIONS)


def affordable(m: int, cells: int) -> int:
    return max(FEWEST_IMPUTATIONS, min(m, _MOST_FILLS // cells))


def run_stretch(
    stretch: Stretch,
    pace: Pace,
    drawn: Floats,
    shape: tuple[int, int],
    advance: Callable[[int, Floats, Floats], None],
    progress: Callable[[float], None],
) -> tuple[Floats, Floats, Floats]:
    """What a `Run` keeps of a chain that changes `drawn` in place, and traces `shape` a sweep.

    `advance` takes the sweeps so far, the trace to fill, and a total to add each sweep's draws to.
    """
    trace, kept = np.empty((stretch.sweeps, *shape)), np.empty((stretch.keep, len(drawn)))
    total, batch = np.zeros(len(drawn)), max(1, int(_BATCH_SECONDS / pace.sweep_seconds))

    def run(start: int, stop: int, total: Floats) -> None:
        for first in range(start, stop, batch):
            last = min(first + batch, stop)
            advance(first, trace[first:last], total)
            progress(last / stretch.sweeps)

    run(0, stretch.burn_in, total.copy())
    for index, start in enumerate(range(stretch.burn_in, stretch.sweeps, stretch.spacing)):
        run(start, start + stretch.spacing, total)
        kept[index] = drawn
    return kept, total / (stretch.sweeps - stretch.burn_in), trace[stretch.burn_in :]
