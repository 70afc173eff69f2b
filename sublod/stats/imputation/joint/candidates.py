"""Redrawing cells where the outcome's likelihood gives them no normal distribution.

Bernhardt, Wang and Zhang (2015) draw candidates from the covariate model, and accept one by the
outcome's likelihood. Rejection needs a bound on that likelihood, and may take any time. So here a
few candidates compete with the current fill, by the same weights, which has the same target.
"""

import math
from typing import NamedTuple

import numpy as np

from sublod.stats.arrays import Floats, Ints
from sublod.stats.imputation.joint.counts import Likelihood, log_likelihood
from sublod.stats.kernel import kernel
from sublod.stats.normal import draw_truncated

_NEAR_SHARE, _FINEST = 0.2, 0.005  # of the cells that look near their fill; their least step in SDs


class Quadratic(NamedTuple):
    """A change d in row i adds `weights[i]` (d' gradient[:, i] - d' curvature d / 2) to its log
    density. After those rows, both have more for the covariate model alone, in the scores."""

    gradient: Floats  # (D + a, n)
    curvature: Floats  # (D + a, D)
    weights: Floats


class Move(NamedTuple):
    """Cells that move together: those of one column, or of twins where all are unknown."""

    columns: Ints  # (size,)
    cells: Ints  # (size, count)
    rows: Ints  # (count,)


@kernel
def propose(
    move: Move,
    line: Floats,
    z: Floats,
    ends: Floats,
    normal: Quadratic,
    tries: int,
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:
    """Steps (tries, count) along `line`, and minus the log density by which each was favoured.

    Most cells get independent draws from the covariate model. Where the outcome says much more than
    that model, few of those would do, so some cells get an even grid around their fill instead.
    """
    count, first, tightness = len(move.rows), normal.curvature.shape[1], 0.0
    for t, j in enumerate(move.columns):
        for u, other in enumerate(move.columns):
            tightness += line[t] * line[u] * normal.curvature[first + j, other]
    centre, sd = np.zeros(count), np.empty(count)
    a, b = np.full(count, -math.inf), np.full(count, math.inf)
    for c, i in enumerate(move.rows):
        sd[c] = (normal.weights[i] * tightness) ** -0.5
        for t, j in enumerate(move.columns):
            centre[c] += line[t] * normal.gradient[first + j, i] / tightness
            down = (ends[0, move.cells[t, c]] - z[j, i]) / line[t]
            up = (ends[1, move.cells[t, c]] - z[j, i]) / line[t]
            a[c], b[c] = max(a[c], min(down, up)), min(b[c], max(down, up))
        a[c], b[c] = (a[c] - centre[c]) / sd[c], (b[c] - centre[c]) / sd[c]
    steps, favours = np.empty((tries, count)), np.empty((tries, count))
    for k in range(tries):
        drawn = draw_truncated(a, b, rng)
        for c in range(count):
            steps[k, c] = centre[c] + sd[c] * drawn[c]
            favours[k, c] = (drawn[c] ** 2 - (centre[c] / sd[c]) ** 2) / 2
    for c in range(count):
        if rng.random() < _NEAR_SHARE:
            pitch, place = sd[c] * _FINEST ** rng.random(), int((tries + 1) * rng.random())
            pitch = pitch if rng.random() < 0.5 else -pitch
            for k in range(tries):
                step = pitch * (k - place + (k >= place))
                inside = a[c] < (step - centre[c]) / sd[c] < b[c]
                steps[k, c], favours[k, c] = (step, 0.0) if inside else (0.0, -math.inf)
    return steps, favours


@kernel
def choose(
    rows: Ints,
    which: Ints,
    changes: Floats,
    favours: Floats,
    values: Floats,
    normal: Quadratic,
    beta: Floats,
    counts: Likelihood,
    rng: np.random.Generator,
) -> None:
    """Apply one of the `changes` (d, tries, count) to the rows `which` of `values`, or none.

    One is picked by its weight, and then has to beat the current fill (Liu 1996).
    """
    size, tries, _ = changes.shape
    gradient, curvature, logs = normal.gradient, normal.curvature, np.empty(tries)
    for c, i in enumerate(rows):
        here = top = total = 0.0
        if len(counts.y):
            here = log_likelihood(counts.y[i], counts.trials[i], counts.kappa, counts.predictor[i])
        for k in range(tries):
            gain, predictor = 0.0, counts.predictor[i]
            for d in range(size):
                pull = gradient[which[d], i] - curvature[which[d], which[d]] * changes[d, k, c] / 2
                for e in range(d):
                    pull -= curvature[which[d], which[e]] * changes[e, k, c]
                gain += pull * changes[d, k, c]
                predictor += beta[which[d]] * changes[d, k, c]
            gain = gain * normal.weights[i] + favours[k, c]
            if len(counts.y):
                gain += (
                    log_likelihood(counts.y[i], counts.trials[i], counts.kappa, predictor) - here
                )
            logs[k] = gain if abs(gain) < math.inf else -math.inf
            top = max(top, logs[k])
        for k in range(tries):
            logs[k] = math.exp(logs[k] - top)
            total += logs[k]
        pick, rest = 0, total * rng.random()
        while pick < tries - 1 and rest >= logs[pick]:
            rest, pick = rest - logs[pick], pick + 1
        if logs[pick] > 0 and rng.random() * (total - logs[pick] + math.exp(-top)) < total:
            for d in range(size):
                values[which[d], i] += changes[d, pick, c]
                counts.predictor[i] += beta[which[d]] * changes[d, pick, c]
                for r in range(len(gradient)):
                    gradient[r, i] -= curvature[r, which[d]] * changes[d, pick, c]
