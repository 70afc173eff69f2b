"""Each column's own increasing map from its working values y to normal scores z.

The map is straight between the points of a fixed grid. The log of its slope is a constant, plus a
skew times a sigmoid, which bends it as sinh-arcsinh does, plus a few small local steps.
So the likelihood needs only a few sums for each piece, however many rows there are.
"""

import math
from typing import NamedTuple

import numpy as np

from sublod.stats.arrays import Floats
from sublod.stats.kernel import kernel, scalar_kernel
from sublod.stats.linalg import assign, cholesky, dot, log_proposal, moved, solve_lower, solve_upper
from sublod.stats.normal import density_over_mass, draw_normals, log_ndtr

START, WIDTH, PIECES = -8.0, 0.25, 64
LEVEL, SCALE, SKEW = range(3)  # a margin's parameters: z at its first piece, then those of `BASIS`


def _basis(centre: float) -> Floats:
    y = START + WIDTH * (np.arange(PIECES) + 0.5)
    steps = [np.tanh(2 * (y - at)) for at in (-1.0, 0.0, 1.0, 2.0)]
    return np.column_stack([0 * y, 1 + 0 * y, (y - centre) / np.hypot(0.6, y - centre), *steps])


# Sinh-arcsinh bends most near its mode, which lies to the short side of the mean: so one basis
# for a negative SKEW, which is a long upper tail, and one for a positive.
BASIS = np.array([_basis(-0.4), _basis(0.4)])
_PULL = 0.7  # of a Newton step: a whole one is seldom accepted where there are few rows
_SPREAD = math.sqrt(1 - (1 - _PULL) ** 2)


@scalar_kernel
def piece_of(y: float) -> int:
    return int(min(max((y - START) / WIDTH, 0.0), PIECES - 1.0))


@kernel
def curve(theta: Floats, first: int) -> Floats:
    """For each piece, z at its start and its slope: (2, pieces)."""
    line, basis = np.zeros((2, PIECES)), BASIS[int(theta[SKEW] > 0)]
    for k in range(PIECES):
        line[1, k] = math.exp(dot(basis[k], theta))
        line[0, k] = line[0, k - 1] + WIDTH * line[1, k - 1] if k else 0.0
    shift = theta[LEVEL] - line[0, first]
    for k in range(PIECES):
        line[0, k] += shift
    return line


@scalar_kernel
def to_score(y: float, line: Floats) -> float:
    k = piece_of(y)
    return float(line[0, np.uint64(k)] + line[1, np.uint64(k)] * (y - START - WIDTH * k))


@scalar_kernel
def from_score(z: float, line: Floats, near: float) -> float:
    """The inverse of `to_score`. The search starts `near` some y."""
    k = piece_of(near)
    while k > 0 and z < line[0, k]:
        k -= 1
    while k < PIECES - 1 and z >= line[0, k + 1]:
        k += 1
    return float(START + WIDTH * k + (z - line[0, k]) / line[1, k])


@kernel
def to_scores(y: Floats, line: Floats) -> Floats:
    z = np.empty(y.shape)
    for k in range(y.shape[0]):
        for i in range(y.shape[1]):
            z[k, i] = to_score(y[k, i], line)
    return z


@kernel
def from_scores(z: Floats, line: Floats) -> Floats:
    y = np.empty(z.shape)
    for k in range(z.shape[0]):
        for i in range(z.shape[1]):
            y[k, i] = from_score(z[k, i], line, z[k, i])
    return y


@scalar_kernel
def add_to_sums(sums: Floats, y: float, count: float, w: float, wm: float) -> None:
    """`sums` (pieces, 6) are of the count, w, wd, wdd, wm and wmd, where y lies d into its piece.

    The score of y is normal with mean m, and precision w.
    """
    piece = piece_of(y)
    k, d = np.uint64(piece), y - START - WIDTH * piece
    sums[k, 0] += count
    sums[k, 1] += w
    sums[k, 2] += w * d
    sums[k, 3] += w * d * d
    sums[k, 4] += wm
    sums[k, 5] += wm * d


class Evidence(NamedTuple):
    """What a column says of its margin, given the other columns."""

    sums: Floats  # of the cells whose y is taken as known
    open_cells: Floats  # (cells, 4) the limit; 1 if the cell is below it, or -1; its mean; its 1/SD
    prior: Floats  # (2, parameters) means and SDs
    first: int  # the lowest piece that holds a value or a limit


@kernel
def _with_open_cells(theta: Floats, evidence: Evidence) -> tuple[Floats, float]:
    """Sums in which a normal stands for each open cell's chance, and the rest of that chance.

    Integrating those cells out is what lets a margin move: their last fills would hold it in place.
    """
    sums, line, rest = evidence.sums.copy(), curve(theta, evidence.first), 0.0
    for c in range(len(evidence.open_cells)):
        limit, side = evidence.open_cells[c, 0], evidence.open_cells[c, 1]
        z, root = to_score(limit, line), evidence.open_cells[c, 3]
        t = side * (z - evidence.open_cells[c, 2]) * root
        log_chance = log_ndtr(t)
        ratio = density_over_mass(t, log_chance)
        w = root * root * max(ratio * (ratio + t), 0.0)
        wm = w * z + side * ratio * root
        add_to_sums(sums, limit, 0.0, w, wm)
        rest += log_chance - z * (wm - w * z / 2)
    return sums, rest


@kernel
def _expand(theta: Floats, evidence: Evidence) -> tuple[float, Floats, Floats]:
    """The log posterior, the centre of a proposal from here, and the root of its precision."""
    sums, log_density = _with_open_cells(theta, evidence)
    size, z, first, prior = len(theta), theta[LEVEL], evidence.first, evidence.prior
    gradient, information, dz = np.zeros(size), np.zeros((size, size)), np.zeros(size)
    dz[LEVEL] = 1
    last = PIECES - 1
    while last > first and not sums[last, 1]:
        last -= 1
    for k in range(first, last + 1):
        count, basis = sums[k, 0], BASIS[int(theta[SKEW] > 0), k]
        w, wd, wdd = sums[k, 1], sums[k, 2], sums[k, 3]
        wm, wmd, log_slope = sums[k, 4], sums[k, 5], dot(basis, theta)
        s = math.exp(log_slope)
        log_density += count * log_slope + z * (wm - w * z / 2) + s * (wmd - z * wd - s * wdd / 2)
        by_level, by_slope = wm - w * z - s * wd, count + s * (wmd - z * wd - s * wdd)
        for a in range(size):
            gradient[a] += by_level * dz[a] + by_slope * basis[a]
            with_level = w * dz[a] + s * wd * basis[a]
            with_slope = s * wd * dz[a] + (s * s * wdd + count) * basis[a]
            for b in range(a + 1):
                information[a, b] += with_level * dz[b] + with_slope * basis[b]
        z += WIDTH * s
        for a in range(size):
            dz[a] += WIDTH * s * basis[a]
    for a in range(size):
        away, tightness = theta[a] - prior[0, a], prior[1, a] ** -2
        log_density -= tightness * away * away / 2
        gradient[a] -= tightness * away
        information[a, a] += tightness
    root = cholesky(information)
    return log_density, moved(theta, solve_upper(root, solve_lower(root, gradient)), _PULL), root


@kernel
def draw_margin(theta: Floats, evidence: Evidence, settled: bool, rng: np.random.Generator) -> None:
    """A Metropolis-Hastings step on `theta`, in place.

    Until the chain has `settled`, any step uphill is taken: the way back would seem too unlikely.
    """
    here, centre, root = _expand(theta, evidence)
    proposal = moved(centre, solve_upper(root, draw_normals(len(theta), rng)), _SPREAD)
    there, way_back, its_root = _expand(proposal, evidence)
    odds = log_proposal(theta, way_back, its_root, _SPREAD)
    odds -= log_proposal(proposal, centre, root, _SPREAD)
    if there - here + odds > -rng.standard_exponential() or (there > here and not settled):
        assign(theta, proposal)
