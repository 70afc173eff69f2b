"""The loop of the chained sampler.

A sweep visits each incomplete variable in turn:

1. Regress it on its predictors as they are now filled: a tobit model for a measurement, a
   multinomial logit for a factor.
2. Draw the parameters from their posterior. Without this step intervals are too narrow.
3. Draw each unknown cell from that model, inside the cell's own interval. Where a normal model
   would put a gap below zero, take the value of a row that it predicts alike.

Then twins, which steps 1-3 could move only by a hair at a time, slide together.
"""

import math
from typing import NamedTuple

import numpy as np

from sublod.stats.arrays import Floats, Ints
from sublod.stats.imputation.chained.conditionals import (
    draw_complete,
    draw_levels,
    draw_multinomial,
    draw_precision,
    draw_tobit,
    draw_values,
    match_donors,
)
from sublod.stats.kernel import kernel
from sublod.stats.likelihood.tobit import Tobit
from sublod.stats.linalg import assign, dot, gather, moved

UNSETTLED_SWEEPS = 3
_RIDGE = 1e-9  # per row: keeps exact copies solvable
_NEWTON_TOLERANCE = 0.02  # per row: a last step that moves predictions by 0.14 residual SDs

# The fields of a row of `Equations.targets` and `Equations.slides`. Ranges are half-open.
COLUMN, LEVELS, CELLS, CELLS_END, TERMS, TERMS_END, STATE, MATCHES = range(8)
MEMBERS, MEMBERS_END, SHARED, SHARED_END, GIVEN, GIVEN_END = range(6)


class Equations(NamedTuple):
    """The chained equations as flat arrays, which is the form that a kernel can take."""

    targets: Ints  # (t, 8) the incomplete variables; LEVELS is 0 for a measurement
    power: Floats  # (t,) see `Tobit.power`
    terms: Ints  # working columns: the intercept, the predictors, then a measurement itself
    prior_sd: Floats  # of each term; infinite for a flat prior
    rows: Ints  # (cells,)
    lower: Floats  # (cells,)
    upper: Floats  # (cells,)
    slides: Ints  # (s, 6) groups of twins, as ranges of `slide_data`
    slide_data: Ints  # their targets; their cells in rows where all are unknown; their predictors
    completed: bool  # fit to the fills too, as something outside the equations has a say in those


class Chain(NamedTuple):
    values: Floats  # (q, n) the working table, filled
    gram: Floats  # (q, q) its cross-products
    fills: Floats  # (cells,)
    parameters: Floats  # per target, from STATE: a mode and prior precisions, or logit coefficients


@kernel
def _write(chain: Chain, column: int, rows: Ints, new: Floats, x: Floats, known: Ints) -> None:
    """Put `new` into `rows` of a column, and keep the Gram matrix in step.

    `x` holds those rows of the columns `known`, and saves gathering them again.
    """
    change, target = np.empty(len(rows)), chain.values[column]
    square = chain.gram[column, column]
    for i in range(len(rows)):
        old, target[rows[i]] = target[rows[i]], new[i]
        change[i] = new[i] - old
        square += change[i] * (new[i] + old)
    products = np.full(len(chain.gram), math.nan)
    for k in range(len(known)):
        products[known[k]] = dot(x[k], change)
    for other in range(len(products)):
        if math.isnan(products[other]):
            source, total = chain.values[other], 0.0
            for i in range(len(rows)):
                total += source[rows[i]] * change[i]
            products[other] = total
        chain.gram[column, other] += products[other]
        chain.gram[other, column] = chain.gram[column, other]
    chain.gram[column, column] = square


@kernel
def _penalised_gram(chain: Chain, terms: Ints, precision: Floats) -> Floats:
    gram = gather(chain.gram, terms, terms)
    for k in range(len(terms)):
        gram[k, k] += precision[k] + _RIDGE * chain.values.shape[1]
    return gram


@kernel
def _update_measured(
    eq: Equations, chain: Chain, t: int, settled: bool, rng: np.random.Generator
) -> float:
    """Steps 1-3 for a measurement. Returns the log of the residual SD that was drawn."""
    target = eq.targets[t]
    first, last, state = target[CELLS], target[CELLS_END], target[STATE]
    terms, rows = eq.terms[target[TERMS] : target[TERMS_END]], eq.rows[first:last]
    size = len(terms)
    mode = chain.parameters[state : state + size]
    precision = chain.parameters[state + size : state + 2 * size]

    x, lower, upper = gather(chain.values, terms, rows), eq.lower[first:last], eq.upper[first:last]
    tobit = Tobit(_penalised_gram(chain, terms, precision), x, lower, upper, eq.power[t])
    if eq.completed:
        theta = draw_complete(tobit.gram, tobit.power + len(rows), rng)
    else:
        theta = draw_tobit(tobit, mode, _NEWTON_TOLERANCE * chain.values.shape[1], settled, rng)
    for k in range(size):
        precision[k] = draw_precision(theta[k], eq.prior_sd[target[TERMS] + k], rng)

    fills = draw_values(x, theta, lower, upper, rng)
    if target[MATCHES]:
        table = gather(chain.values, terms, np.arange(chain.values.shape[1]))
        is_gap = np.zeros(table.shape[1], np.bool_)
        for i, row in enumerate(rows):
            table[-1, row], is_gap[row] = fills[i], math.isinf(lower[i]) and math.isinf(upper[i])
        match_donors(table, theta, is_gap, rng)
        for i, row in enumerate(rows):
            fills[i] = table[-1, row]
    assign(chain.fills[first:last], fills)
    _write(chain, target[COLUMN], rows, fills, x, terms)
    return -math.log(theta[-1])


@kernel
def _update_factor(eq: Equations, chain: Chain, t: int, rng: np.random.Generator) -> float:
    """Steps 1-3 for a factor. Returns the mean square of the coefficients that were drawn."""
    target = eq.targets[t]
    terms = eq.terms[target[TERMS] : target[TERMS_END]]
    rows, levels = eq.rows[target[CELLS] : target[CELLS_END]], target[LEVELS]
    flat = chain.parameters[target[STATE] : target[STATE] + levels * len(terms)]
    betas = flat.reshape(levels, len(terms))
    ridge = np.empty(len(terms))
    for k in range(len(terms)):
        ridge[k] = max(eq.prior_sd[target[TERMS] + k] ** -2, 0.01)

    left_out = 0 if eq.completed else len(rows)
    observed, gaps = np.empty(chain.values.shape[1] - left_out, np.int64), 0
    for row in range(chain.values.shape[1]):
        if gaps < left_out and rows[gaps] == row:
            gaps += 1
        else:
            observed[row - gaps] = row
    indicators = gather(chain.values, np.arange(target[COLUMN], target[COLUMN] + levels), observed)
    draw_multinomial(gather(chain.values, terms, observed), indicators, betas, ridge, rng)

    x = gather(chain.values, terms, rows)
    codes = draw_levels(x, betas, rng)
    assign(chain.fills[target[CELLS] : target[CELLS_END]], codes)
    indicator = np.empty(len(rows))
    for level in range(levels):
        for i in range(len(rows)):
            indicator[i] = codes[i] == level
        _write(chain, target[COLUMN] + level, rows, indicator, x, terms)
    return dot(flat, flat) / len(flat)


@kernel
def _regress_complete(chain: Chain, terms: Ints, rng: np.random.Generator) -> Floats:
    gram = _penalised_gram(chain, terms, np.zeros(len(terms)))
    return draw_complete(gram, float(chain.values.shape[1] - len(terms)), rng)


@kernel
def _slide(eq: Equations, chain: Chain, slide: Ints, rng: np.random.Generator) -> None:
    """Redraw the first of some twins given the other variables alone, and take the rest along.

    This is a Gibbs step in the coordinates (first twin, residuals of the others on it), for the
    rows in which all of them are unknown.
    """
    members = eq.slide_data[slide[MEMBERS] : slide[MEMBERS_END]]
    cells = eq.slide_data[slide[SHARED] : slide[SHARED_END]].reshape(len(members), -1)
    terms = eq.slide_data[slide[GIVEN] : slide[GIVEN_END]].copy()  # ends: first twin, a free place
    rows = np.empty(cells.shape[1], np.int64)
    lower, upper, old = np.empty(len(rows)), np.empty(len(rows)), np.empty(len(rows))
    for i, cell in enumerate(cells[0]):
        rows[i], old[i] = eq.rows[cell], chain.fills[cell]
        lower[i], upper[i] = eq.lower[cell], eq.upper[cell]

    slopes = np.ones(len(members))
    for j in range(1, len(members)):
        terms[-1] = eq.targets[members[j], COLUMN]
        theta = _regress_complete(chain, terms, rng)
        slopes[j] = -theta[-2] / theta[-1]
        for i, cell in enumerate(cells[j]):
            down = old[i] + (eq.lower[cell] - chain.fills[cell]) / slopes[j]
            up = old[i] + (eq.upper[cell] - chain.fills[cell]) / slopes[j]
            lower[i], upper[i] = max(lower[i], min(down, up)), min(upper[i], max(down, up))

    x = gather(chain.values, terms[:-2], rows)
    new = draw_values(x, _regress_complete(chain, terms[:-1], rng), lower, upper, rng)
    change, fills = moved(new, old, -1.0), np.empty(len(rows))
    for j in range(len(members)):
        for i, cell in enumerate(cells[j]):
            chain.fills[cell] += slopes[j] * change[i]
            fills[i] = chain.fills[cell]
        _write(chain, eq.targets[members[j], COLUMN], rows, fills, x, terms[:-2])


@kernel
def run_sweeps(
    eq: Equations, chain: Chain, age: int, trace: Floats, total: Floats, rng: np.random.Generator
) -> None:
    """Advance a chain that has had `age` sweeps by `len(trace)` more.

    `trace` (sweeps, t, 2) takes each target's mean fill and a summary of its parameters.
    Each sweep's fills are added to `total` (cells,).
    """
    for sweep in range(len(trace)):
        settled = age + sweep >= UNSETTLED_SWEEPS
        for t in range(len(eq.targets)):
            if eq.targets[t, LEVELS]:
                trace[sweep, t, 1] = _update_factor(eq, chain, t, rng)
            else:
                trace[sweep, t, 1] = _update_measured(eq, chain, t, settled, rng)
        for s in range(len(eq.slides)):
            _slide(eq, chain, eq.slides[s], rng)
        for t in range(len(eq.targets)):
            first, last, summed = eq.targets[t, CELLS], eq.targets[t, CELLS_END], 0.0
            for cell in range(first, last):
                summed += chain.fills[cell]
                total[cell] += chain.fills[cell]
            trace[sweep, t, 0] = summed / (last - first)
