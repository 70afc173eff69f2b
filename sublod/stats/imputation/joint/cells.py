"""Redrawing the margins and the unknown cells of one layer's columns, given their normal model."""

import math
from typing import NamedTuple

import numpy as np

from sublod.stats.arrays import Floats, Ints
from sublod.stats.imputation.joint.margins import (
    LEVEL,
    PIECES,
    SCALE,
    Evidence,
    add_to_sums,
    curve,
    draw_margin,
    from_score,
    to_score,
)
from sublod.stats.kernel import kernel, vector_kernel
from sublod.stats.linalg import cholesky, combine, dot, gather, solve_lower, solve_upper
from sublod.stats.normal import draw_truncated

# The fields of a row of `Columns.about`. Ranges are half-open.
BLOCK, BLOCK_END, CELLS, CELLS_END, FIRST, BENDS = range(6)


class Columns(NamedTuple):
    about: Ints  # (p, 6); FIRST is the lowest piece of the margin that holds a value or a limit
    slides: Ints  # (s, 3) groups of twins: a start in `slide_data`, their number, and of rows
    slide_data: Ints  # the twins, then each one's cells in the rows where all are unknown
    priors: Floats  # (p, 2, parameters) of the margins
    thetas: Floats  # (p, parameters) the margins
    y: Floats  # (p, n) what the unknown cells hold is of no account
    z: Floats  # (p, n)


class Cells(NamedTuple):
    """The unknown cells of the whole table."""

    rows: Ints
    lower: Floats
    upper: Floats
    fills: Floats
    room: Floats  # (2, cells) how far each score may move down and up


@kernel
def bend(
    columns: Columns,
    cells: Cells,
    j: int,
    mean: Floats,
    precision: float,
    weights: Floats,
    settled: bool,
    rng: np.random.Generator,
) -> None:
    """Redraw a margin, and with it the known cells' scores."""
    about, y, z, theta = columns.about[j], columns.y[j], columns.z[j], columns.thetas[j]
    line, known = curve(theta, about[FIRST]), np.ones(len(y))
    open_cells, count = np.empty((about[CELLS_END] - about[CELLS], 4)), 0
    for c in range(about[CELLS], about[CELLS_END]):
        i, below, above = cells.rows[c], math.isinf(cells.lower[c]), math.isinf(cells.upper[c])
        if below or above:
            known[i] = 0.0
        else:
            y[i] = from_score(z[i], line, y[i])
        if below != above:
            open_cells[count, 0] = cells.upper[c] if below else cells.lower[c]
            open_cells[count, 1], open_cells[count, 2] = 1.0 if below else -1.0, mean[i]
            open_cells[count, 3], count = math.sqrt(weights[i] * precision), count + 1
    sums = np.zeros((PIECES, 6))
    for i in range(len(y)):
        w = known[i] * weights[i] * precision
        add_to_sums(sums, y[i], known[i], w, w * mean[i])
    evidence = Evidence(sums, open_cells[:count], columns.priors[j], about[FIRST])
    draw_margin(theta, evidence, settled, rng)
    line = curve(theta, about[FIRST])
    for i in range(len(y)):
        z[i] = to_score(y[i], line)


@kernel
def _draw_cells(
    columns: Columns,
    cells: Cells,
    j: int,
    mean: Floats,
    precision: float,
    weights: Floats,
    rng: np.random.Generator,
) -> None:
    about, z = columns.about[j], columns.z[j]
    start, bends, slides = about[CELLS], about[BENDS], len(columns.slides)
    rows, line = cells.rows[start : about[CELLS_END]], curve(columns.thetas[j], about[FIRST])
    root, a, b = np.empty(len(rows)), np.empty(len(rows)), np.empty(len(rows))
    lower, upper = cells.lower[start:], cells.upper[start:]
    for c in range(len(rows)):
        i, low, high = np.uint64(rows[c]), lower[c], upper[c]
        if bends:
            low, high = to_score(low, line), to_score(high, line)
        root[c] = math.sqrt(weights[i] * precision)
        a[c], b[c] = (low - mean[i]) * root[c], (high - mean[i]) * root[c]
    drawn = draw_truncated(a, b, rng)
    for c in range(len(rows)):
        z[np.uint64(rows[c])] = mean[np.uint64(rows[c])] + drawn[c] / root[c]
    for c in range(len(rows) if slides else 0):
        cells.room[0, start + c] = (a[c] - drawn[c]) / root[c]
        cells.room[1, start + c] = (b[c] - drawn[c]) / root[c]


@kernel
def _slide(
    columns: Columns,
    cells: Cells,
    slide: Ints,
    band: Floats,
    residuals: Floats,
    weights: Floats,
    rng: np.random.Generator,
) -> None:
    """Move twins together, along the line on which the others follow the first."""
    start, size, count = slide[0], slide[1], slide[2]
    twins = columns.slide_data[start : start + size]
    shared = columns.slide_data[start + size : start + size * (1 + count)].reshape(size, count)
    block, end = columns.about[twins[0], BLOCK], columns.about[twins[0], BLOCK_END]
    own, unit, rows = np.empty((size, size)), np.zeros(size), np.empty(count, np.int64)
    for t in range(size):
        for u in range(size):
            own[t, u] = band[twins[t], twins[u] - block]
    unit[0], root = 1.0, cholesky(own)
    line, pull = solve_upper(root, solve_lower(root, unit)), np.zeros(end - block)
    for t in range(size):
        for k in range(end - block):
            pull[k] += line[t] * band[twins[t], k]
    for c in range(count):
        rows[c] = cells.rows[shared[0, c]]

    # The precision along the line is line' own line, which is line[0].
    centre = combine(gather(residuals, np.arange(block, end), rows), pull)
    sd, a, b = np.empty(count), np.full(count, -math.inf), np.full(count, math.inf)
    for c in range(count):
        centre[c], sd[c] = -centre[c] / line[0], (weights[rows[c]] * line[0]) ** -0.5
        for t in range(size):
            down, up = cells.room[0, shared[t, c]] / line[t], cells.room[1, shared[t, c]] / line[t]
            a[c] = max(a[c], (min(down, up) - centre[c]) / sd[c])
            b[c] = min(b[c], (max(down, up) - centre[c]) / sd[c])
    drawn = draw_truncated(a, b, rng)
    for t in range(size):
        for c in range(count):
            change = line[t] * (centre[c] + sd[c] * drawn[c])
            columns.z[twins[t], rows[c]] += change
            residuals[twins[t], rows[c]] += change
            cells.room[0, shared[t, c]] -= change
            cells.room[1, shared[t, c]] -= change


@kernel
def _read_off(columns: Columns, cells: Cells, j: int) -> None:
    about, z = columns.about[j], columns.z[j]
    own = slice(about[CELLS], about[CELLS_END])
    rows, fills = cells.rows[own], cells.fills[own]
    if about[BENDS]:
        line = curve(columns.thetas[j], about[FIRST])
        for c in range(len(rows)):
            fills[c] = from_score(z[rows[c]], line, fills[c])
    else:
        for c in range(len(rows)):
            fills[c] = z[np.uint64(rows[c])]


@vector_kernel
def standardise(columns: Columns) -> None:
    """Give bent scores a mean of 0 and an SD of 1, which would otherwise drift with no effect."""
    for j, z in enumerate(columns.z):
        if columns.about[j, BENDS]:
            mean = z.sum() / len(z)
            sd, theta = math.sqrt(dot(z, z) / len(z) - mean * mean), columns.thetas[j]
            for i in range(len(z)):
                z[i] = (z[i] - mean) * (1 / sd)
            theta[LEVEL], theta[SCALE] = (theta[LEVEL] - mean) / sd, theta[SCALE] - math.log(sd)


@kernel
def redraw(
    columns: Columns,
    cells: Cells,
    band: Floats,
    residuals: Floats,
    weights: Floats,
    settled: bool,
    rng: np.random.Generator,
) -> None:
    """One pass over the columns. `residuals` (p, n) are kept in step with their scores.

    In row i they are normal with `weights[i]` times a precision matrix that is zero between blocks.
    `band[j]` is that matrix's row j, within j's block.
    """
    old = np.empty(len(weights))
    for j, about in enumerate(columns.about):
        block, end, z, own = about[BLOCK], about[BLOCK_END], columns.z[j], residuals[j]
        if about[CELLS] == about[CELLS_END] and not about[BENDS]:
            continue
        mean, precision = combine(residuals[block:end], band[j, : end - block]), band[j, j - block]
        for i in range(len(z)):
            mean[i], old[i] = z[i] - mean[i] * (1 / precision), z[i]
        if about[BENDS]:
            bend(columns, cells, j, mean, precision, weights, settled, rng)
        _draw_cells(columns, cells, j, mean, precision, weights, rng)
        for i in range(len(z)):
            own[i] += z[i] - old[i]
    for slide in columns.slides:
        _slide(columns, cells, slide, band, residuals, weights, rng)
    for j in range(len(columns.about)):
        _read_off(columns, cells, j)
